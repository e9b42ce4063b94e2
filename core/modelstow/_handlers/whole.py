"""A backend that moves whole models."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from .._errors import OptionError, PluginError, StorageError, UsageError
from .._format.artifacts import ModelArtifacts, contents_of, subset
from .._format.info import ModelInfo, describe_loaded
from .._format.quantization import choose_dtypes, quantized
from .._format.specs import as_tfjs_reads
from .._storage.errors import guarded
from .._storage.opening import Opened, StorageOptions
from .._storage.progress import Progress
from .._stored.model import short_hash
from .._stored.options import LoadOptions
from .._stored.pinning import require_digest
from .._stored.reading.attempt import ModelReader
from .._stored.reading.loading import load_model
from .._stored.results import SaveResult
from .._stored.save_options import CopyOptions, SaveOptions
from .._text import Url, shown
from .._workers import point_of_no_return
from .handler import Handler

if TYPE_CHECKING:
    from .._stored.luggage import Luggage
    from .._stored.view import ModelView


class WholeModelHandler(Handler):
    """An object with `load()`, `save(artifacts)` or both. `url` is None if the caller made it."""

    def __init__(
        self, backend: Any, url: str | None = None, storage_options: StorageOptions | None = None
    ) -> None:
        self.backend, self.url, self.storage_options = backend, url, storage_options or {}

    @classmethod
    def of(cls, opened: Opened) -> WholeModelHandler:
        return cls(opened.backend, opened.url, opened.options)

    @property
    def name(self) -> str:
        return shown(self.url) if self.url else type(self.backend).__name__

    def load(self, options: LoadOptions, progress: Progress) -> ModelArtifacts:
        patterns, model = options.patterns, self._load(options.digest)
        return model if patterns is None else subset(model, patterns, self._origin_ids())

    def inspect(self) -> ModelInfo:
        from .outlining import outline_of

        return describe_loaded(Url(self.url or ""), self._load(None), outline_of)

    def verify(self, digest: str | None, progress: Progress) -> ModelInfo:
        return describe_loaded(Url(self.url or ""), self._load(digest))

    def view[T](self, action: Callable[[ModelView], T]) -> T:
        from .._stored.view import ModelView

        return action(ModelView.of_loaded(self._load()))

    def copy_to(self, target: Handler, options: CopyOptions, progress: Progress) -> SaveResult:
        self._refuse_files(options)
        return target.save(_with_metadata(self._load(options.digest), options), options, progress)

    def save(
        self, model: ModelArtifacts | Mapping[str, Any], options: SaveOptions, progress: Progress
    ) -> SaveResult:
        if refused := options.only_for_stores:
            raise OptionError(
                f"{self.name}: this backend takes whole models, so it cannot obey {' or '.join(refused)}"
            )
        if not isinstance(model, ModelArtifacts):
            model = ModelArtifacts(model)  # A copy, since the backend may keep it.
        if contents_of(model).origin_ids & self._origin_ids():
            raise UsageError(
                f"{self.name}: only some weights were loaded from here; saving would lose the others"
            )
        model, reports = quantized(model, choose_dtypes(options.quantize, list(model.weights)))
        size = sum(tensor.nbytes for group in contents_of(model).groups for tensor in group.stored)
        advance = progress.start(size)
        if not getattr(self.backend, "stow_cancellable", False):
            point_of_no_return()
        response = self._call("save", model)
        advance(size)
        return SaveResult(self.url and Url(self.url), size, quantized=reports, response=response)

    def save_with_files(
        self, model: ModelArtifacts, files: Mapping[str, bytes], options: SaveOptions, progress: Progress
    ) -> SaveResult:
        return replace(self.save(model, options, progress), left=tuple(files))

    def receive_copy(
        self, source: ModelReader, luggage: Luggage, options: CopyOptions, progress: Progress
    ) -> SaveResult:
        self._refuse_files(options)
        model = _with_metadata(load_model(source, LoadOptions(), progress), options)
        return _leaving(luggage, self.save(model, options, progress))

    def receive_move(
        self, source: ModelReader, luggage: Luggage, options: CopyOptions, progress: Progress
    ) -> SaveResult:
        from .._stored.changing import kept_versions_of

        self._refuse_files(options)
        if not self._can("load"):
            raise UsageError(f"{self.name}: a copy here cannot be read back, so use copy, then remove")
        if source.model.manifest.record.label or kept_versions_of(source.model.found):
            raise UsageError(f"{self.name}: it cannot hold labels or kept versions, so use copy, then remove")
        model = load_model(source, LoadOptions(), progress)
        result = self.save(model, options, progress)
        if _comparable(self._load()) != _comparable(model):
            raise StorageError(f"{self.name}: it does not hold what was written, so the source stays")
        return _leaving(luggage, result)

    def _refuse_files(self, options: CopyOptions) -> None:
        if options.globs:
            raise OptionError(f"{self.name}: this backend takes whole models, so it has no files to include")

    def _origin_ids(self) -> frozenset[str]:
        return frozenset([short_hash(self.url.rstrip("/") if self.url else f"handler {id(self.backend)}")])

    def _load(self, digest: str | None = None) -> ModelArtifacts:
        model = self._call("load")
        if not isinstance(model, ModelArtifacts):
            raise PluginError(f"{self.name}: load() gave {type(model).__name__}, not ModelArtifacts")
        require_digest(model, digest, self.name)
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


def _with_metadata(model: ModelArtifacts, options: CopyOptions) -> ModelArtifacts:
    metadata = options.with_metadata(model.user_defined_metadata)
    return model.replace(user_defined_metadata=metadata) if options.metadata else model


def _leaving(luggage: Luggage, result: SaveResult) -> SaveResult:
    return replace(result, left=tuple(sorted([*luggage.files, *luggage.left])))


def _comparable(model: ModelArtifacts) -> tuple[object, ...]:
    document = {key: value for key, value in contents_of(model).document.items() if value is not None}
    return document, list(map(as_tfjs_reads, model.weight_specs)), model.weight_data
