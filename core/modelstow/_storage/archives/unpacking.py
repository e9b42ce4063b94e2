"""Reading the members of an archive, within our limits."""

import gzip
import io
import posixpath
import tarfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple
from weakref import finalize

from xxhash import xxh3_128

from ..._errors import CorruptModelError, ModelstowError
from ..._format import limits
from ..._format.shards import inside_folder
from ..._text import printable, quoted
from ..._workers import checkpoint
from ..errors import guarded
from ..reader import SLICE
from . import GZIP_START, ZIP_START

IN_MEMORY = 32 << 20
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, OSError)


class Member(NamedTuple):
    """The unpacked bytes of one file."""

    size: int
    digest: str
    read: Callable[[int, int], bytes]
    """Gives a count of bytes from an offset."""


type Members = dict[str, Callable[[], Member]]
"""What unpacks each file, by its path."""


class _Scratch:
    """One temporary file for all the members of an archive."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        finalize(self, self._file.close)

    def add(self, stream: IO[bytes]) -> Member:
        digest = xxh3_128()
        with self._lock:
            start = self._file.seek(0, io.SEEK_END)
            while chunk := stream.read(SLICE):
                checkpoint()
                guarded("a temporary file", {}, self._file.write, chunk)
                digest.update(chunk)
            return Member(self._file.tell() - start, digest.hexdigest(), partial(self._read, start))

    def _read(self, start: int, offset: int, count: int) -> bytes:
        with self._lock:
            self._file.seek(start + offset)
            return self._file.read(count)


@contextmanager
def _blaming_the_archive() -> Iterator[None]:
    try:
        yield
    except ModelstowError:
        raise
    except (*_DAMAGE, NotImplementedError) as error:
        cause = printable(str(error), 200)
        raise CorruptModelError(f"the archive is damaged, cut short or of another kind ({cause})") from None


def members_of(file: IO[bytes]) -> Members:
    """Go by the content, since a web server may have undone the gzip of a `.tar.gz`."""
    packed_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(2)
    file.seek(0)
    with _blaming_the_archive():
        if start == ZIP_START:
            return _zip_members(zipfile.ZipFile(file), packed_size)
        stream = gzip.GzipFile(fileobj=file, mode="rb") if start == GZIP_START else file
        return _tar_members(_Metered(stream, packed_size))


def _path_of(name: str) -> str | None:
    """None for a name that leads outside, and for the notes that macOS adds."""
    path = inside_folder(name)
    return None if path is None or posixpath.basename(path).startswith("._") else path


def _zip_members(archive: zipfile.ZipFile, packed_size: int) -> Members:
    """A member is unpacked when it is first read."""
    entries, scratch = archive.infolist(), _Scratch()
    limits.check(len(entries), limits.ARCHIVE_MEMBERS, "files in an archive")
    limits.check_unpacked(sum(entry.file_size for entry in entries), packed_size)

    def unpack(entry: zipfile.ZipInfo) -> Member:
        if entry.flag_bits & 1:
            raise CorruptModelError(f"{quoted(entry.filename)} is encrypted; unpack the archive first")
        with _blaming_the_archive(), archive.open(entry) as stream:
            return scratch.add(stream)

    files = [entry for entry in entries if not entry.filename.endswith(("/", "\\"))]
    return {path: cache(partial(unpack, entry)) for entry in files if (path := _path_of(entry.filename))}


class _Metered(io.RawIOBase):
    """The unpacked stream of a tar file. It counts the headers too, which can be of any size."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, packed_size: int) -> None:
        self._stream, self.packed_size, self._count = stream, packed_size, 0

    def read(self, size: int = SLICE, /) -> bytes:
        chunk = self._stream.read(size)
        self._count += len(chunk)
        limits.check_unpacked(self._count, self.packed_size)
        return chunk


def _tar_members(stream: _Metered) -> Members:
    """A tar file has no index, so all of it is unpacked at once."""
    scratch, total = _Scratch(), 0
    files: dict[str, Member] = {}
    links: dict[str, str] = {}
    with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as archive:
        for number, entry in enumerate(archive, 1):
            total += entry.size
            limits.check(number, limits.ARCHIVE_MEMBERS, "files in an archive")
            limits.check_unpacked(total, stream.packed_size)
            if (path := _path_of(entry.name)) is None:
                continue
            if entry.isfile() and (content := archive.extractfile(entry)):
                files[path] = scratch.add(content)
            elif entry.islnk() or entry.issym():
                folder = posixpath.dirname(path) if entry.issym() else ""
                links[path] = posixpath.normpath(posixpath.join(folder, entry.linkname))
    while stream.read():  # gzip checks its checksum at the very end.
        checkpoint()
    files |= {path: files[target] for path, target in links.items() if target in files}
    return {path: partial(files.__getitem__, path) for path in files}
