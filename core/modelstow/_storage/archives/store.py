"""An archive at a URL, as a Store that can be read."""

import io
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO
from weakref import finalize

from ..._format.diagnosis import HEAD_BYTES
from ..._plugins.store import Download
from ..._text import redact
from ..errors import guarded, naming_file
from ..files import download
from ..progress import Progress
from ..storage import Storage
from ..versions import settled_version
from .unpacking import IN_MEMORY, Member, members_of


class _MemberStream(io.RawIOBase):
    def __init__(self, member: Member, position: int) -> None:
        self._member, self._position = member, position

    def readinto(self, buffer: memoryview, /) -> int:  # type: ignore[override]
        count = max(min(len(buffer), self._member.size - self._position), 0)
        buffer[:count] = self._member.read(self._position, count)
        self._position += count
        return count


class ArchiveStore:
    """The files in an archive. The URL of each is the archive's own, a slash, and its path."""

    stow_remote = False
    stow_concurrency = 1

    def __init__(self, storage: Storage, url: str) -> None:
        self.root = f"{redact(url)}/"
        self._identity = f"{redact(storage.identity(url))}/"
        self.settled_version: str | None = None
        file: IO[bytes]
        if storage.has_paths:
            file = guarded(url, {}, open, storage.local_path(url), "rb")
            finalize(self, file.close)
        else:
            file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
            finalize(self, file.close)
            self.settled_version = settled_version(download(storage, url, file, Progress()))
        file.seek(0)
        self.head = file.read(HEAD_BYTES)
        with naming_file(url):
            self._members = members_of(file)

    def _member(self, url: str) -> Member:
        if (unpack := self._members.get(url.removeprefix(self.root))) is None:
            raise FileNotFoundError("the archive has no such file")
        return unpack()

    def read(self, url: str) -> bytes:
        member = self._member(url)
        return member.read(0, member.size)

    def stow_download(self, url: str, start: int, stop: int | None) -> Download:
        member = self._member(url)
        stream = _MemberStream(member, start)
        return Download(stream=stream, size=member.size, start=start, version=member.digest)

    def stow_identity(self, url: str) -> str:
        return self._identity + url.removeprefix(self.root)

    def stow_list_folder(self, url: str) -> Iterator[str]:
        return (found for found in self.list(url) if "/" not in found.removeprefix(url))

    def list(self, url: str) -> Iterator[str]:
        return (self.root + path for path in self._members if (self.root + path).startswith(url))
