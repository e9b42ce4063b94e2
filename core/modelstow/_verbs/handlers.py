"""IO handlers as objects, for code in the style of `tf.io`."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Mapping
from typing import IO, Any, cast

from .._errors import UsageError
from .._format.artifacts import ModelArtifacts
from .._format.buffers import Bytes
from .._format.shards import BARE_MANIFEST, MANIFEST
from .._stored.saving import SaveResult
from .._text import listing
from .load import load
from .places import Path, Place, StorageOptions, StoreHandler, open_place
from .save import save


class UrlHandler(StoreHandler):
    def load(self) -> ModelArtifacts:
        return load(self)

    def save(self, artifacts: ModelArtifacts, /) -> SaveResult:
        return save(artifacts, self)


def get_handler(
    url: Path,
    *,
    storage_options: StorageOptions | None = None,
    weight_path_prefix: Path | None = None,
    weight_url_converter: Callable[[str], Path] | None = None,
    **options: Any,
) -> UrlHandler:
    """Return the IO handler, with `load()` and `save(artifacts)`, that a URL's scheme selects.

    Storage options may be given as keywords too. Every verb takes the handler in place of a URL.
    """
    place = open_place(url, {**(storage_options or {}), **options})
    place = place.redirected(weight_path_prefix, weight_url_converter)
    return UrlHandler(place) if place.is_store else cast(UrlHandler, place.opened)


class _Uploaded:
    stow_remote = False

    def __init__(self, files: Mapping[str, Bytes | IO[bytes]]) -> None:
        self.files = {name: data.read() if hasattr(data, "read") else data for name, data in files.items()}

    def read(self, url: str) -> Bytes:
        # Browsers upload bare file names, without the folders that a manifest may give.
        for name in (url, posixpath.basename(url), f"./{url}"):
            if name in self.files:
                return self.files[name]
        raise FileNotFoundError(f"the uploaded files are {listing(self.files)}")


def from_files(files: Mapping[str, Bytes | IO[bytes]]) -> ModelArtifacts:
    """Return the model in some uploaded files: the receiving end of TF.js's HTTP save.

    Args:
        files: Bytes or open binary files, by file name. One must be `model.json`, or the only `.json`.
    """
    names = [name for name in files if name.lower().endswith(".json")]
    if MANIFEST not in files and len(names) != 1:
        raise UsageError(f"expected {MANIFEST}, or just one .json file, among {listing(files)}")
    name = MANIFEST if MANIFEST in files else names[0]
    legacy = [other for other in files if other.endswith(".pb")] if name == BARE_MANIFEST else []
    return load(UrlHandler(Place(_Uploaded(files), legacy[0] if len(legacy) == 1 else name)))
