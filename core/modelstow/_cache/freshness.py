"""Asking the storage, cheaply, whether a cached model is still the stored one.

A version alone will not do: web servers make it from the size and the time, which two models may share.
So each stamp covers some bytes too.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress

from .._errors import ModelNotFoundError
from .._plugins.store import Download
from .._storage.reader import Reader, settled_version
from .._storage.storage import Storage
from .._stored.shard import Shard
from .._stored.source import Source
from .._workers import run_all

_TAIL = 16 << 10
"""The end of a manifest, where its checksums are. A smaller manifest is simply fetched."""
_NO_VERSION = "unknown"


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _stamp(url: str, version: str | None, sample: bytes) -> str:
    return key_of(url, version, sample.hex()) if version else _NO_VERSION


def manifest_stamp(source: Source) -> str:
    download: Download | None = source.files.download
    worth_it = download is not None and download.ranged and len(source.files.data) > _TAIL
    version = settled_version(download) if download and worth_it else None
    return _stamp(source.url, version, source.files.data[-_TAIL:])


def manifest_matches(storage: Storage, url: str, size: int, stamp: str) -> bool:
    if stamp != _NO_VERSION:
        with suppress(ModelNotFoundError), Reader(storage, url, size - _TAIL, size) as reader:
            return stamp == _stamp(url, settled_version(reader.first), reader.read_up_to(_TAIL))
    return False


def file_stamps(source: Source) -> list[str]:
    """For each file that was read and has no checksums, since the manifest says nothing of its contents."""
    return [_stamp(s.url, s.settled_version, s.head) for s in source.shards if not s.record and s.size]


def files_match(source: Source, stamps: Sequence[str]) -> bool:
    def current_stamp(shard: Shard) -> str:
        with suppress(ModelNotFoundError):
            _, head = shard.probe()
            return _stamp(shard.url, shard.settled_version, head)
        return _NO_VERSION

    if not stamps or _NO_VERSION in stamps:
        return not stamps
    return set(stamps) <= set(
        run_all(current_stamp, [s for s in source.shards if not s.record], source.workers)
    )
