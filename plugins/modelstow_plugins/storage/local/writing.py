"""Writing files so that they appear whole, and survive a power cut."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from modelstow.plugin import Upload, temporary_name

from .._permissions import Permissions, open_like

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_WORTH_STARTING = 8 << 20


class Writer:
    """Writes files and makes folders. With `scratch`, files are private and nothing is flushed."""

    def __init__(self, *, scratch: bool) -> None:
        self._scratch = scratch

    @contextmanager
    def staged(self, folder: str, upload: Upload) -> Iterator[str]:
        """Give the path of a temporary file that holds an upload. It is deleted unless it is renamed."""
        permissions = upload.access if isinstance(upload.access, Permissions) else None
        if self.make_folder(folder) and permissions and permissions.folder:
            open_like(folder, permissions.folder)
        path = os.path.join(folder, temporary_name())
        descriptor = os.open(path, _CREATE, 0o600 if self._scratch or permissions else 0o666)
        try:
            with open(descriptor, "wb") as file:
                if permissions:
                    permissions.apply_locally(descriptor)
                self._write(file, upload)
            yield path
        finally:
            with suppress(OSError):
                os.unlink(path)

    def _write(self, file: io.BufferedWriter, upload: Upload) -> None:
        waiting = 0
        for chunk in upload.chunks:
            waiting += file.write(chunk)
            if waiting >= _WORTH_STARTING:
                self._start_flushing(file, waiting)
                waiting = 0
        if upload.flushed_later:
            self._start_flushing(file, waiting)
        else:
            file.flush()
            self._flush(file.fileno())

    def _start_flushing(self, file: io.BufferedWriter, count: int) -> None:
        """Have the disk begin on the last `count` bytes, without waiting for it."""
        file.flush()
        if sys.platform == "linux" and not self._scratch:
            os.posix_fadvise(file.fileno(), file.tell() - count, 0, os.POSIX_FADV_DONTNEED)

    def make_folder(self, folder: str) -> bool:
        """Return whether it was missing."""
        parent = os.path.dirname(folder)
        if os.path.isdir(folder) or parent == folder:
            return False
        self.make_folder(parent)
        try:
            os.makedirs(folder, exist_ok=True)
        except FileExistsError:
            raise FileExistsError(f"{folder} is a file, not a folder") from None
        self.flush_folder(parent)
        return True

    def flush_file(self, path: str) -> None:
        with open(path, "r+b" if os.name == "nt" else "rb", buffering=0) as file:
            self._flush(file.fileno())

    def flush_folder(self, folder: str) -> None:
        if os.name == "nt":
            return
        try:
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                self._flush(descriptor)
            finally:
                os.close(descriptor)
        except PermissionError:
            pass  # A folder may be written without the right to read it.

    def _flush(self, descriptor: int) -> None:
        if not self._scratch:
            flush_descriptor(descriptor)


def flush_descriptor(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):  # Some mounts cannot.
            raise
    if sys.platform == "darwin":  # There, fsync stops at the drive's cache.
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
