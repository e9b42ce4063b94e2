"""Reading what `convert` is given: a live model, another library's file, or a TF.js model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .._errors import CorruptModelError, OptionError, UsageError
from .._format.artifacts import ModelArtifacts
from .._format.shards import MANIFEST, inside_folder
from .._handlers.handler import Handler
from .._handlers.store import StoreHandler
from .._plugins.choice import file_format_for_object
from .._plugins.exchange import Imported, ReadRequest
from .._storage.files import download, read_head
from .._storage.progress import Progress
from .._stored.companions import label_names, read_beside
from .._stored.finding import ForeignFile, FoundModel
from .._stored.locating import locate
from .._stored.luggage import pack
from .._stored.options import LoadOptions
from .._stored.reading.attempt import ModelReader
from .._stored.reading.loading import load_model
from .._text import quoted
from .plugins import calling


class Source(NamedTuple):
    """A model that has been read, and the label files that go with it."""

    imported: Imported
    files: Mapping[str, bytes]


def adopt(model: Any, signature: str | None) -> Source | None:
    """Return None for a URL or an IO handler."""
    if isinstance(model, str | os.PathLike) or callable(getattr(model, "load", None)):
        return None
    _refuse_a_signature(signature)
    if isinstance(model, ModelArtifacts):
        return Source(Imported(model), {})
    if (kind := file_format_for_object(model)) and kind.adopt:
        with calling(kind, UsageError, "the model cannot be traced"):
            return Source(kind.adopt(model), {})
    name = f"{type(model).__module__}.{type(model).__name__}"
    raise OptionError(f"no format takes a live {name}; save it, and convert the file")


def read(
    handler: Handler, scratch: Path, progress: Progress, *, signature: str | None, has_custom_layers: bool
) -> Source:
    """Files that are not on this machine are fetched into `scratch`."""
    located = locate(handler.storage, handler.url) if isinstance(handler, StoreHandler) else None
    if not (isinstance(located, ForeignFile) and located.format.main_file):
        _refuse_a_signature(signature)
    if not isinstance(located, ForeignFile):
        return _read_own(handler, located, progress)
    if located.format.read is None:
        raise located.refusal()
    fetch = _Fetcher(located, scratch, progress)
    with calling(located.format, CorruptModelError, f"it cannot be read as {located.format.title}"):
        imported = located.format.read(ReadRequest(fetch, signature, has_custom_layers))
    return Source(imported, _labels_in_archive(located))


def _refuse_a_signature(signature: str | None) -> None:
    if signature is not None:
        raise OptionError("only a SavedModel has signatures to choose from")


def _read_own(handler: Handler, found: FoundModel | None, progress: Progress) -> Source:
    if not isinstance(handler, StoreHandler):
        return Source(Imported(handler.load(LoadOptions(), progress)), {})

    def load(reader: ModelReader) -> Source:
        files = pack(reader.model.found, ()).files
        return Source(Imported(load_model(reader, LoadOptions(), progress)), files)

    return handler.read(load, found=found)


def _labels_in_archive(file: ForeignFile) -> dict[str, bytes]:
    """In a folder, such a file may belong to any model."""
    folder = file.storage.split(file.url)[0]
    names = label_names(MANIFEST) if file.archive else []
    return {name: data for name in names if (data := read_beside(file.storage, folder + name)) is not None}


class _Fetcher:
    """Gives local paths to a foreign model's files, which keep their places beside one another."""

    def __init__(self, file: ForeignFile, scratch: Path, progress: Progress) -> None:
        self._file, self._scratch, self._progress = file, scratch, progress

    def __call__(self, name: str) -> Path:
        kind, storage, url = self._file.format, self._file.storage, self._file.url
        if name:
            if inside_folder(name) != name:
                raise CorruptModelError(f"it names the file {quoted(name)}, which is outside its folder")
            url = storage.join(storage.split(url)[0], name)
        if storage.has_paths:
            read_head(storage, url)  # A missing file gets our own error.
            return Path(storage.local_path(url))
        path = self._scratch / (name or kind.main_file or f"model{next(iter(kind.suffixes), '')}")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as local:
                download(storage, url, local, self._progress)
        return path
