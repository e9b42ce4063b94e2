"""Asking the storage, cheaply, whether the files of another tool's model are still the cached ones.

A version alone will not do: web servers make it from the size and the time, which two models may share.
So each stamp covers some bytes too.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress

from ..._errors import ModelNotFoundError
from ..._storage.archives import is_archive_name, split_at_archive
from ..._storage.files import read_head
from ..._storage.storage import Storage
from ..._storage.versions import settled_version
from ..._stored.finding import ArchiveFile
from ..._stored.reading.attempt import ModelReader
from ..._stored.reading.file import FileReader
from ..._workers import run_all

_NO_VERSION = "unknown"


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _stamp(url: str, version: str | None, sample: bytes) -> str:
    return key_of(url, version, sample.hex()) if version else _NO_VERSION


def file_stamps(reader: ModelReader) -> list[str]:
    """Return a stamp for each file that was read and has no checksums, since no manifest vouches for it."""
    return [_stamp(file.url, file.settled_version, file.head) for file in reader.files if file.head]


def archive_stamp(archive: ArchiveFile) -> str | None:
    """None if the storage could not vouch for the archive."""
    return _stamp(archive.url, archive.settled_version, archive.head) if archive.settled_version else None


def current_archive_stamp(storage: Storage, url: str) -> str | None:
    """`url` is an archive's own, or leads through one."""
    archive = url if is_archive_name(storage.split(url)[1]) else split_at_archive(url)[0]
    with suppress(ModelNotFoundError):
        head, reply = read_head(storage, archive)
        return archive_stamp(ArchiveFile(archive, settled_version(reply), head))
    return None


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
