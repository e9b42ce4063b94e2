"""A backend that moves whole models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from .._errors import OptionError, PluginError, StorageError, UsageError
from .._format.artifacts import ModelArtifacts, assemble, contents_of, subset
from .._format.info import ModelInfo, describe_loaded
from .._format.quantization import choose_dtypes, quantize
from .._format.specs import as_tfjs_reads
from .._storage.errors import guarded
from .._storage.opening import StorageOptions
from .._storage.progress import Progress
from .._stored.model import short_hash
from .._stored.options import LoadOptions, SaveOptions
from .._stored.reading.attempt import ModelReader
from .._stored.reading.loading import load_model
from .._stored.results import SaveResult
from .._text import Url, shown
from .handler import Handler


class WholeModelHandler(Handler):
    """An object with `load()`, `save(artifacts)` or both. `url` is None if the caller made it."""

    def __init__(
        self, backend: Any, url: str | None = None, storage_options: StorageOptions | None = None
    ) -> None:
        self.backend, self.url, self.storage_options = backend, url, storage_options or {}

    @property
    def name(self) -> str:
        return shown(self.url) if self.url else type(self.backend).__name__

    def load(self, options: LoadOptions, progress: Progress) -> ModelArtifacts:
        patterns, model = options.patterns, self._load()
        return model if patterns is None else subset(model, patterns, self._origin_ids())

    def inspect(self) -> ModelInfo:
        return describe_loaded(Url(self.url or ""), self._load())

    def verify(self, progress: Progress) -> ModelInfo:
        return self.inspect()

    def copy_to(self, target: Handler, options: SaveOptions, progress: Progress) -> SaveResult:
        return target.save(self._load(), options, progress)

    def save(
        self, model: ModelArtifacts | Mapping[str, Any], options: SaveOptions, progress: Progress
    ) -> SaveResult:
        if options.needs_files:
            raise OptionError(f"{self.name}: this backend takes whole models, so shard options do not apply")
        if not isinstance(model, ModelArtifacts):
            model = ModelArtifacts(model)  # A copy, since the backend may keep it.
        document, groups, origin_ids = contents_of(model)
        if origin_ids & self._origin_ids():
            raise UsageError(
                f"{self.name}: only some weights were loaded from here; saving would lose the others"
            )
        dtypes = choose_dtypes(options.quantize, list(model.weights))
        converted = [quantize(group, dtypes) for group in groups]
        if dtypes:
            model = assemble(document, [group for group, _ in converted], origin_ids)
        size = sum(tensor.nbytes for group, _ in converted for tensor in group.stored)
        advance = progress.start(size)
        response = self._call("save", model)
        advance(size)
        reports = tuple(report for _, found in converted for report in found)
        return SaveResult(self.url and Url(self.url), size, quantized=reports, response=response)

    def receive_copy(self, source: ModelReader, options: SaveOptions, progress: Progress) -> SaveResult:
        return self.save(load_model(source, LoadOptions(), progress), options, progress)

    def receive_move(self, source: ModelReader, options: SaveOptions, progress: Progress) -> SaveResult:
        if not self._can("load"):
            raise UsageError(f"{self.name}: a copy here cannot be read back, so use copy, then remove")
        model = load_model(source, LoadOptions(), progress)
        result = self.save(model, options, progress)
        if _comparable(self._load()) != _comparable(model):
            raise StorageError(f"{self.name}: it does not hold what was written, so the source stays")
        return result

    def _origin_ids(self) -> frozenset[str]:
        return frozenset([short_hash(self.url.rstrip("/") if self.url else f"handler {id(self.backend)}")])

    def _load(self) -> ModelArtifacts:
        model = self._call("load")
        if not isinstance(model, ModelArtifacts):
            raise PluginError(f"{self.name}: load() gave {type(model).__name__}, not ModelArtifacts")
        return model

    def _can(self, method: str) -> bool:
        return callable(getattr(self.backend, method, None))

    def _call(self, method: Literal["load", "save"], *arguments: Any) -> Any:
        if not self._can(method):
            raise UsageError(f"{self.name}: this backend cannot {method}")
        call = getattr(self.backend, method)
        if self.url is None:  # The caller's own object, whose errors are the caller's too.
            return call(*arguments)
        return guarded(self.url, self.storage_options, call, *arguments)


def _comparable(model: ModelArtifacts) -> tuple[object, ...]:
    document = {key: value for key, value in contents_of(model).document.items() if value is not None}
    return document, list(map(as_tfjs_reads, model.weight_specs)), model.weight_data
