"""`export`: a TF.js model into another library's format."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Unpack

from .._errors import OptionError, TargetExistsError, UsageError
from .._format.artifacts import ModelArtifacts
from .._frozen.model import naming_model
from .._frozen.preparation import as_graph, check_custom_layers, check_ops
from .._handlers.opening import Location
from .._log import timed
from .._plugins.choice import (
    broken_plugins,
    check_requirements,
    file_format_called,
    file_format_for_name,
    file_formats,
)
from .._plugins.file_format import FileFormat
from .._plugins.format import CustomLayers
from .._storage.errors import with_url
from .._storage.files import files_below, upload
from .._storage.opening import StorageOptions, UrlOrPath, open_storage
from .._storage.storage import Storage
from .._stored.options import LoadKeywords, check_load_keywords
from .._text import Url, listing, quoted, shown
from .._verbs.load import load_aligned
from .sides import open_side, options_for, refuse_the_source_as_target
from .writing import write_graph, write_weights


@dataclass(frozen=True)
class ExportResult:
    """What `export` wrote.

    Attributes:
        url: The file or the folder.
        format: The format's name.
        bytes: The size of all that was written.
        max_difference: The largest difference between the model's outputs and those of the file in its own
            runtime, on a sample input. 0 for weights. None if the outputs were not compared.
    """

    url: str
    format: str
    bytes: int
    max_difference: float | None


def export(
    source: Location | ModelArtifacts,
    target: UrlOrPath,
    *,
    format: str | None = None,
    custom_layers: CustomLayers | None = None,
    allow_ops: Iterable[str] = (),
    sample: Any = None,
    manifest: UrlOrPath | Literal[False] | None = None,
    source_options: StorageOptions | None = None,
    target_options: StorageOptions | None = None,
    **options: Unpack[LoadKeywords],
) -> ExportResult:
    """Write a TF.js model in another library's format, whole or not at all.

    The file is first opened in its own runtime, and must give the model's outputs there.

    Args:
        source: A model, as for `load_frozen_model`, or `ModelArtifacts`.
        target: The URL of a `.pb`, `.tflite`, `.onnx`, `.safetensors` or `.npz` file, or of a folder.
        format: The format's name, if the target's suffix does not give it. `"saved_model"` writes a folder.
        custom_layers: Maps a layer's class name to a function that builds it from ops.
        allow_ops: Ops to accept beyond the allow-list.
        sample: The input for the check, as for `predict`. Default: one that is made up.
        manifest: The weights manifest of a legacy `.pb`.
        source_options: For the source, in place of `storage_options`.
        target_options: For the target, in place of `storage_options`.
        **options: Those of `load`. `storage_options` are for each side that is not a local path.

    Raises:
        UnsupportedModelError: The format lacks an op or a dtype, or the file disagrees with the model.

    Example:
        ```python
        modelstow.export("docs/examples/colours", "colours.npz")
        ```
    """
    check_load_keywords(options)
    shared = options.get("storage_options")
    allow_ops, custom_layers = check_ops(allow_ops), check_custom_layers(custom_layers)
    storage, url = open_storage(target, options_for(target, target_options, shared))
    storage.require(url, "export", "write")
    kind = _format_for(storage, url, format)
    check_requirements(f"the format {kind.name!r}", kind)
    with timed(f"Exporting to {shown(url)}"), TemporaryDirectory(prefix="modelstow-") as scratch:
        if isinstance(source, ModelArtifacts):
            model = _as_it_is(source, options)
        else:
            origin = open_side(source, source_options, shared)
            refuse_the_source_as_target(origin, open_side(target, target_options, shared))
            options["storage_options"] = options_for(source, source_options, shared)
            model = load_aligned(source, manifest, **options)
        path = Path(scratch, f"model{next(iter(kind.suffixes), '')}")
        with naming_model(source):
            if kind.write_graph:
                difference = write_graph(as_graph(model, custom_layers), kind, path, allow_ops, sample)
            else:
                difference = write_weights(model, kind, path)
        size = (
            _publish_folder(path, kind, storage, url) if kind.main_file else _publish_file(path, storage, url)
        )
    return ExportResult(Url(url), kind.name, size, difference)


def _as_it_is(model: ModelArtifacts, options: LoadKeywords) -> ModelArtifacts:
    if unused := sorted(options.keys() - {"storage_options", "progress"}):
        raise OptionError(f"the model is loaded already, so {listing(unused)} cannot apply")
    return model


def _format_for(storage: Storage, url: str, name: str | None) -> FileFormat:
    writable = [one for one in file_formats() if one.is_writable]
    by_suffix = file_format_for_name(file_name := storage.split(url)[1])
    kind = by_suffix if name is None else file_format_called(name)
    if name is not None and not (kind and kind.is_writable):
        names = listing(one.name for one in writable)
        raise OptionError(f"export has no format {quoted(name)}, only {names}{broken_plugins()}")
    if not (kind and kind.is_writable):
        suffixes = ", ".join(suffix for one in writable for suffix in one.suffixes)
        cause = f"name a file that ends in {suffixes}, or a folder with the format saved_model"
        raise with_url(UsageError, url, cause + broken_plugins())
    # Swapped arguments must not overwrite a model.
    if (
        by_suffix not in (None, kind)
        or file_name.lower().endswith(".json")
        or not (file_name or kind.main_file)
    ):
        raise with_url(UsageError, url, f"this is not a name for {kind.title}")
    return kind


def _publish_file(path: Path, storage: Storage, url: str) -> int:
    upload(path, storage, url)
    return path.stat().st_size


def _publish_folder(local: Path, kind: FileFormat, storage: Storage, url: str) -> int:
    """The main file goes last. It may replace only one that stands alone, as any other would be mixed up."""
    folder = storage.as_folder(url)
    files = files_below(local)
    main = files.pop(str(kind.main_file))
    present = storage.list_tree(folder) if storage.can("list") else []
    if present and (files or present != [storage.join(folder, main.name)]):
        raise with_url(TargetExistsError, folder, "it holds other files; export to a new or an empty folder")
    for name, file in files.items():
        upload(file, storage, storage.join(folder, name), overwrite=False, publishes=False)
    upload(main, storage, storage.join(folder, main.name))
    return sum(file.stat().st_size for file in (main, *files.values()))
