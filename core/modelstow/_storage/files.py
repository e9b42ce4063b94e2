"""Moving one whole file between a storage and this machine."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

from .._format import limits
from .._format.diagnosis import HEAD_BYTES
from .._plugins.store import Download, Upload
from .._workers import checkpoint, point_of_no_return
from .errors import guarded, naming_file
from .progress import Progress
from .reader import SLICE, Reader
from .storage import Storage


def files_below(folder: Path) -> dict[str, Path]:
    """The files in a local folder and its subfolders, in order, by their relative paths."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file for file in files}


def read_head(storage: Storage, url: str) -> tuple[bytes, Download]:
    """Return a file's first bytes, and the reply that brought them."""
    with Reader(storage, url, 0, HEAD_BYTES) as reader:
        return reader.read_up_to(HEAD_BYTES), reader.first


def download(storage: Storage, url: str, file: IO[bytes], progress: Progress) -> Download:
    """Copy a stored file into an open one, and return the reply that brought it."""
    buffer = memoryview(bytearray(SLICE))
    with Reader(storage, url) as reader, naming_file(url):
        advance = progress.start(reader.first.size or 0)
        while count := reader.fill(buffer):
            guarded("a temporary file", {}, file.write, buffer[:count])
            advance(count)
            if reader.first.size is None:
                limits.check(file.tell(), limits.SPOOLED_BYTES, "bytes in a file of unknown size")
        return reader.first


class _Chunks:
    """A local file's bytes, which can be read again for another attempt."""

    def __init__(self, path: Path, *, publishes: bool) -> None:
        self._path, self._publishes = path, publishes

    def __iter__(self) -> Iterator[memoryview]:
        with self._path.open("rb") as file:
            while chunk := file.read(SLICE):
                checkpoint()
                if self._publishes and not file.peek(1):
                    point_of_no_return()
                yield memoryview(chunk)


def upload(path: Path, storage: Storage, url: str, *, overwrite: bool = True, publishes: bool = True) -> None:
    """Store a local file, whole or not at all. It gets the readers of the file that it replaces."""
    whole = Upload(
        chunks=_Chunks(path, publishes=publishes),
        size=path.stat().st_size,
        exclusive=not overwrite,
        access=storage.access(url),
    )
    storage.write(url, whole)
