"""An archive at a URL, as a Store that can be read."""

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
from ..spool import IN_MEMORY
from ..storage import Storage
from ..versions import settled_version
from .unpacking import members_of


class ArchiveStore:
    """The files in an archive. The URL of each is the archive's own, a slash, and its path."""

    stow_remote = False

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

    def stow_download(self, url: str, start: int, stop: int | None) -> Download:
        if (open_member := self._members.get(url.removeprefix(self.root))) is None:
            raise FileNotFoundError("the archive has no such file")
        return open_member(start)

    def stow_identity(self, url: str) -> str:
        return self._identity + url.removeprefix(self.root)

    def stow_list_folder(self, url: str) -> Iterator[str]:
        return (found for found in self.list(url) if "/" not in found.removeprefix(url))

    def list(self, url: str) -> Iterator[str]:
        return (self.root + path for path in self._members if (self.root + path).startswith(url))
