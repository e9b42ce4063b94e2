"""Asking the storage, cheaply, whether a cached model is still the stored one.

A version alone will not do: web servers make it from the size and the time, which two models may share.
So each stamp covers some bytes too.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress

from ..._errors import ModelNotFoundError
from ..._storage.reader import Reader, settled_version
from ..._storage.storage import Storage
from ..._stored.finding import ManifestFile
from ..._stored.reading.attempt import ModelReader
from ..._stored.reading.file import FileReader
from ..._workers import run_all

_TAIL = 16 << 10
"""The end of a manifest, where its checksums are. A smaller manifest is simply fetched."""
_NO_VERSION = "unknown"


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _stamp(url: str, version: str | None, sample: bytes) -> str:
    return key_of(url, version, sample.hex()) if version else _NO_VERSION


def manifest_stamp(manifest: ManifestFile | None) -> str:
    if manifest is None or not manifest.ranged or len(manifest.data) <= _TAIL:
        return _NO_VERSION
    return _stamp(manifest.url, manifest.settled_version, manifest.data[-_TAIL:])


def manifest_matches(storage: Storage, url: str, size: int, stamp: str) -> bool:
    if stamp != _NO_VERSION:
        with suppress(ModelNotFoundError), Reader(storage, url, size - _TAIL, size) as reader:
            return stamp == _stamp(url, settled_version(reader.first), reader.read_up_to(_TAIL))
    return False


def file_stamps(reader: ModelReader) -> list[str]:
    """Return a stamp for each file that was read and has no checksums, since no manifest vouches for it."""
    return [_stamp(file.url, file.settled_version, file.head) for file in reader.files if file.head]


def files_match(reader: ModelReader, stamps: Sequence[str]) -> bool:
    def current_stamp(file: FileReader) -> str:
        with suppress(ModelNotFoundError):
            head = file.probe().head
            return _stamp(file.url, file.settled_version, head)
        return _NO_VERSION

    if not stamps or _NO_VERSION in stamps:
        return not stamps
    unchecked = [file for file in reader.files if not file.checksums]
    return set(stamps) <= set(run_all(current_stamp, unchecked, reader.workers))
