"""The local file system as a Store."""

import io
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress

from modelstow.plugin import Download, Expected, SwapSupport, Upload

from .._permissions import Permissions, local_permissions
from .locking import has_locks, locked
from .renaming import put_in_place
from .writing import Writer


def path_of(url: str, *, windows: bool = os.name == "nt") -> str:
    if not url.startswith("file://"):
        return url
    from urllib.parse import unquote

    path = unquote(re.sub(r"(?i)^file://(localhost(?=/))?", "", url), errors="surrogateescape")
    if not windows:
        return path  # As in TF.js, `file://a/b` is relative.
    if re.match(r"/?[A-Za-z]:", path):
        return path.removeprefix("/")
    return path if path.startswith(("/", ".", "~")) else f"//{path}"


def _absolute(path: str) -> str:
    if ".." not in path:
        return os.path.abspath(path)
    from pathlib import Path

    return str(Path(path).absolute())  # Keeps `..`, which a link may give another meaning.


def _open_without_waiting(path: str, flags: int) -> int:
    try:
        return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))  # A pipe would wait for a writer.
    except BlockingIOError:  # Samba or nfsd has a lease on the file, which the system has now asked back.
        return os.open(path, flags)


class LocalStore:
    """Files on this machine. With `scratch`, they are private to their owner and are not flushed to disk."""

    stow_remote = False

    def __init__(self, url: str, *, scratch: bool = False) -> None:
        self._writer = Writer(scratch=scratch)

    def stow_normalize(self, url: str) -> str:
        path = os.path.expanduser(path_of(url))
        absolute = _absolute(path)
        return os.path.join(absolute, "") if path.endswith(("/", os.sep)) or os.path.isdir(path) else absolute

    def stow_split(self, url: str) -> tuple[str, str]:
        folder, name = os.path.split(url)
        return os.path.join(folder, ""), name

    def stow_join(self, folder: str, path: str) -> str:
        return folder + path.replace("/", os.sep)

    def stow_identity(self, url: str) -> str:
        real = os.path.normcase(os.path.realpath(url))
        return os.path.join(real, "") if url.endswith(os.sep) else real

    def stow_path(self, url: str) -> str:
        return url

    def read(self, url: str) -> bytes:
        with open(url, "rb") as file:
            return file.read()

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
        with self._writer.staged(folder, upload) as staged:
            if upload.exclusive:
                _rename_without_replacing(staged, url)
            else:
                put_in_place(staged, url)
        if not upload.flushed_later:
            self._writer.flush_folder(folder)

    def stow_swap_support(self, url: str) -> SwapSupport:
        folder = os.path.dirname(url)
        self._writer.make_folder(folder)
        return "full" if has_locks(folder) else "none"

    def stow_swap(self, url: str, expected: Expected | None, upload: Upload | None) -> bool:
        folder = os.path.dirname(url)
        with (
            nullcontext() if upload is None else self._writer.staged(folder, upload) as staged,
            locked(folder),
        ):
            # The bytes are compared, since a new file may get an old one's inode and time.
            if _contents(url) != (expected and expected.data):
                return False
            if staged is None:
                self.delete(url)
                return True
            put_in_place(staged, url)
        self._writer.flush_folder(folder)
        return True

    def stow_access(self, url: str) -> Permissions | None:
        return local_permissions(url)

    def stow_flush(self, urls: Sequence[str]) -> None:
        """Flushing after all files are written lets one commit of the journal serve many."""
        for url in urls:
            with suppress(FileNotFoundError):  # The core looks for its files next, and says more.
                self._writer.flush_file(url)
        for folder in set(map(os.path.dirname, urls)):
            self._writer.flush_folder(folder)

    def delete(self, url: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(url)

    def stow_list_folder(self, url: str) -> Iterator[str]:
        with os.scandir(url) as entries:
            yield from (entry.path for entry in entries if _is_listed(entry))

    def list(self, url: str) -> Iterator[str]:
        return (entry.path for entry in _walk(url))

    def stow_list_times(self, url: str) -> dict[str, float]:
        times = {}
        for entry in _walk(url):
            with suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                times[entry.path] = max(status.st_mtime, status.st_ctime)  # `rsync -a` sets an old mtime.
        return times


def _rename_without_replacing(source: str, target: str) -> None:
    folder = os.path.dirname(target)
    with locked(folder) if has_locks(folder) else nullcontext():
        if os.path.lexists(target):
            raise FileExistsError("it already exists")
        put_in_place(source, target)


def _contents(path: str) -> bytes | None:
    with suppress(FileNotFoundError), open(path, "rb", opener=_open_without_waiting) as file:
        return file.read()
    return None


def _is_listed(entry: os.DirEntry[str]) -> bool:
    """A link that leads nowhere is listed too: it may be a manifest on a disk that is not mounted."""
    if entry.is_symlink():
        return os.path.isfile(entry.path) or not os.path.exists(entry.path)
    return entry.is_file()


def _walk(root: str) -> Iterator[os.DirEntry[str]]:
    folders = [root]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif _is_listed(entry):
                        yield entry
        except (PermissionError, FileNotFoundError) as error:
            if folder == root:
                raise
            if isinstance(error, PermissionError):
                import logging

                logging.getLogger("modelstow").warning("%r cannot be read, so it was skipped", folder)
