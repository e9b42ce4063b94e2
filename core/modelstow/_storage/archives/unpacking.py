"""Reading the members of an archive, within our limits."""

import gzip
import io
import posixpath
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from xxhash import xxh3_128

from ..._errors import CorruptModelError, ModelstowError
from ..._format import limits
from ..._plugins.store import Download
from ..._text import printable
from ..._workers import checkpoint
from ..reader import SLICE
from ..spool import Spool
from . import GZIP_START, ZIP_START

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, OSError)


type Members = dict[str, Callable[[int], Download]]
"""What opens each file at an offset, by its path."""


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


def _path_of(name: str) -> str:
    """No name is ever used on a disk, so one that leads outside does no harm."""
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/")


def _zip_members(archive: zipfile.ZipFile, packed_size: int) -> Members:
    entries = archive.infolist()
    limits.check(len(entries), limits.ARCHIVE_MEMBERS, "files in an archive")
    limits.check_unpacked(sum(entry.file_size for entry in entries), packed_size)

    def open_member(entry: zipfile.ZipInfo, start: int) -> Download:
        if entry.flag_bits & 1:
            raise CorruptModelError("it is encrypted; unpack the archive first")
        with _blaming_the_archive():
            stream = _ZipStream(archive.open(entry))
        return Download(stream=stream, size=entry.file_size, ranged=False, version=str(entry.CRC))

    files = [entry for entry in entries if not entry.filename.endswith(("/", "\\"))]
    return {_path_of(entry.filename): partial(open_member, entry) for entry in files}


class _ZipStream:
    """A member that is unpacked as it is read. Its last read checks its CRC."""

    def __init__(self, member: IO[bytes]) -> None:
        self._member = member

    def readinto(self, buffer: memoryview, /) -> int:
        with _blaming_the_archive():
            chunk = self._member.read(min(len(buffer), SLICE))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def close(self) -> None:
        self._member.close()


class _Metered(io.RawIOBase):
    """The unpacked stream of a tar file. It counts the headers too, which can be of any size."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, packed_size: int) -> None:
        self._stream, self.packed_size, self._count = stream, packed_size, 0

    def read(self, size: int = SLICE, /) -> bytes:
        chunk = self._stream.read(size)
        self._count += len(chunk)
        limits.check_unpacked(self._count, self.packed_size)
        return chunk


class _Unpacked:
    """One member of a tar file, in the temporary file that holds them all."""

    def __init__(self, spool: Spool, content: IO[bytes]) -> None:
        self.spool, self.offset, self.size, digest = spool, 0, 0, xxh3_128()
        while chunk := content.read(SLICE):
            checkpoint()
            self.offset = spool.append(memoryview(chunk), unsized=False) - self.size
            self.size += len(chunk)
            digest.update(chunk)
        self._version = digest.hexdigest()

    def open(self, start: int) -> Download:
        return Download(
            stream=_UnpackedStream(self, start), size=self.size, start=start, version=self._version
        )


class _UnpackedStream:
    def __init__(self, member: _Unpacked, position: int) -> None:
        self._member, self._position = member, position

    def readinto(self, buffer: memoryview, /) -> int:
        count = max(min(len(buffer), SLICE, self._member.size - self._position), 0)
        buffer[:count] = self._member.spool.read(self._member.offset + self._position, count)
        self._position += count
        return count

    def close(self) -> None:
        pass


def _tar_members(stream: _Metered) -> Members:
    """A tar file has no index, so all of it is unpacked at once."""
    spool, total = Spool(sys.maxsize, sys.maxsize), 0
    files: Members = {}
    links: dict[str, str] = {}
    with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as archive:
        for number, entry in enumerate(archive, 1):
            total += entry.size
            limits.check(number, limits.ARCHIVE_MEMBERS, "files in an archive")
            limits.check_unpacked(total, stream.packed_size)
            path = _path_of(entry.name)
            if entry.isfile() and (content := archive.extractfile(entry)):
                files[path] = _Unpacked(spool, content).open
            elif entry.islnk() or entry.issym():
                folder = posixpath.dirname(path) if entry.issym() else ""
                links[path] = posixpath.normpath(posixpath.join(folder, entry.linkname))
    while stream.read():  # gzip checks its checksum at the very end.
        checkpoint()
    return files | {path: files[target] for path, target in links.items() if target in files}
