"""Plain paths and `file://` URLs."""

from __future__ import annotations

import errno
import io
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import modelstow
from modelstow.plugin import Download, Upload, temporary_name

from . import BUILT_IN

_BINARY = getattr(os, "O_BINARY", 0)


@modelstow.hookimpl
def modelstow_backends() -> list[modelstow.Backend]:
    return [modelstow.Backend(schemes=("file",), open=LocalStore, priority=BUILT_IN)]


def path_of(url: str, *, windows: bool = os.name == "nt") -> str:
    if not url.startswith("file://"):
        return url
    path = unquote(re.sub(r"(?i)^file://(localhost(?=/))?", "", url), errors="surrogateescape")
    if not windows:
        return path  # As in TF.js, `file://a/b` is relative.
    if re.match(r"/?[A-Za-z]:", path):
        return path.removeprefix("/")
    return path if path.startswith(("/", ".", "~")) else f"//{path}"


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))  # A pipe would wait for a writer.


class LocalStore:
    """With `scratch`, files are private to their owner and are not flushed to disk."""

    stow_remote = False

    def __init__(self, url: str, *, scratch: bool = False) -> None:
        self._scratch = scratch

    def stow_normalize(self, url: str) -> str:
        path = os.path.expanduser(path_of(url))
        absolute = str(Path(path).absolute())  # Keeps `..`, which a link may give another meaning.
        return os.path.join(absolute, "") if path.endswith(("/", os.sep)) or os.path.isdir(path) else absolute

    def stow_split(self, url: str) -> tuple[str, str]:
        folder, name = os.path.split(url)
        return os.path.join(folder, ""), name

    def stow_join(self, folder: str, path: str) -> str:
        return folder + path.replace("/", os.sep)

    def stow_identity(self, url: str) -> str:
        return os.path.normcase(os.path.realpath(url)) + os.sep * url.endswith(os.sep)

    def stow_path(self, url: str) -> str:
        return url

    def read(self, url: str) -> bytes:
        return Path(url).read_bytes()

    def stow_download(self, url: str, start: int, stop: int | None) -> Download:
        file = io.FileIO(url, opener=_open_without_waiting)
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            file.close()
            raise OSError("it is not a regular file")
        file.seek(start)
        version = f"{status.st_ino}:{status.st_mtime_ns}"
        return Download(stream=file, size=status.st_size, start=start, version=version)

    def write(self, url: str, data: bytes) -> None:
        self.stow_upload(url, Upload.of(data))

    def stow_upload(self, url: str, upload: Upload) -> None:
        folder = os.path.dirname(url)
        self._make_folder(folder)
        path = url if upload.exclusive else os.path.join(folder, temporary_name())
        descriptor = os.open(
            path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o600 if self._scratch else 0o666
        )
        try:
            with open(descriptor, "wb") as file:
                file.writelines(upload.chunks)
                file.flush()
                if not upload.flushed_later:
                    self._flush(descriptor)
                elif sys.platform == "linux" and not self._scratch:
                    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)  # Starts the disk's work now.
            os.replace(path, url)
        except BaseException:
            with suppress(OSError):
                os.unlink(path)
            raise
        if not upload.flushed_later:
            self._flush_folder(folder)

    def stow_flush(self, urls: Sequence[str]) -> None:
        """Flushing after all files are written lets one commit of the journal serve many."""
        for url in urls:
            with open(url, "r+b" if os.name == "nt" else "rb", buffering=0) as file:
                self._flush(file.fileno())
        for folder in set(map(os.path.dirname, urls)):
            self._flush_folder(folder)

    def _make_folder(self, folder: str) -> None:
        parent = os.path.dirname(folder)
        if not os.path.isdir(folder) and parent != folder:
            self._make_folder(parent)
            try:
                os.makedirs(folder, exist_ok=True)
            except FileExistsError:
                raise FileExistsError(f"{folder} is a file, not a folder") from None
            self._flush_folder(parent)

    def _flush(self, descriptor: int) -> None:
        if self._scratch:
            return
        os.fsync(descriptor)
        if sys.platform == "darwin":  # There, fsync stops at the drive's cache.
            import fcntl

            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)

    def _flush_folder(self, folder: str) -> None:
        if os.name == "nt":
            return
        try:
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                self._flush(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):  # Some mounts cannot.
                raise

    def delete(self, url: str) -> None:
        os.unlink(url)

    def stow_list_folder(self, url: str) -> Iterator[str]:
        with os.scandir(url) as entries:
            yield from (entry.path for entry in entries if entry.is_file())

    def list(self, url: str) -> Iterator[str]:
        os.scandir(url).close()  # os.walk hides errors, and one here must not pass for an empty folder.
        for folder, _, names in os.walk(url):
            yield from filter(os.path.isfile, (os.path.join(folder, name) for name in names))
