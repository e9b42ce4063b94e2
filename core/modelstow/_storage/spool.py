"""A scratch copy of objects that can only be read from their start."""

import threading
import weakref
from typing import IO

from xxhash import xxh3_128

from .._errors import StorageError
from .._format.buffers import overlaps
from .reader import SLICE, Reader

IN_MEMORY = 32 << 20


class Spool:
    """One temporary file for all the objects that a call must hold.

    They share `budget`. Those that come without a length also share `unsized_budget`, since a small
    compressed body can be endless.
    """

    def __init__(self, budget: int, unsized_budget: int) -> None:
        self._budget, self._unsized_budget = budget, unsized_budget
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None

    def has_room(self, *, unsized: bool) -> bool:
        return self._budget >= 0 and (not unsized or self._unsized_budget >= 0)

    def _opened(self) -> IO[bytes]:
        if self._file is None:
            from tempfile import SpooledTemporaryFile

            self._file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        return self._file

    def append(self, data: memoryview, *, unsized: bool) -> int:
        """Store some bytes, and return their offset."""
        with self._lock:
            self._budget -= len(data)
            self._unsized_budget -= len(data) if unsized else 0
            try:
                offset = self._opened().seek(0, 2)
                self._opened().write(data)
            except OSError as error:
                cause = f"a temporary file cannot be written ({error.strerror}); TMPDIR chooses its folder"
                raise StorageError(cause) from None
            return offset

    def refund(self, size: int, *, unsized: bool) -> None:
        with self._lock:
            self._budget += size
            self._unsized_budget += size if unsized else 0

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._opened().seek(offset)
            return self._opened().read(size)

    def discard(self) -> None:
        """Free the space now. A traceback may keep the spool itself alive for long."""
        with self._lock:
            if self._file is not None:
                self._file.close()


class SpooledObject:
    """One object in the spool. It is cut off once it is longer than `longest`, or the budget is spent."""

    def __init__(self, spool: Spool, reader: Reader, longest: int) -> None:
        self._spool = spool
        self._offsets: list[int] = []
        self._starts = [0]
        self._hash = xxh3_128()
        unsized = reader.first.size is None
        try:
            self._fill(reader, longest, unsized=unsized)
        except BaseException:  # The object may be fetched again, as after a wrong guess of another's size.
            spool.refund(self.size, unsized=unsized)
            raise

    def _fill(self, reader: Reader, longest: int, *, unsized: bool) -> None:
        spool, buffer = self._spool, memoryview(bytearray(min(SLICE, (reader.first.size or longest) + 1)))
        while self.size <= longest and spool.has_room(unsized=unsized) and (count := reader.fill(buffer)):
            self._offsets.append(spool.append(buffer[:count], unsized=unsized))
            self._starts.append(self.size + count)
            self._hash.update(buffer[:count])
        self.cut_off = bool(reader.read_up_to(1))

    @property
    def size(self) -> int:
        return self._starts[-1]

    def read_into(self, start: int, view: memoryview) -> int:
        done = 0
        for part, begin, end in overlaps(self._starts, start, min(start + len(view), self.size)):
            view[done : done + end - begin] = self._spool.read(self._offsets[part] + begin, end - begin)
            done += end - begin
        return done

    def has_the_bytes_of(self, reader: Reader) -> bool:
        buffer, other, size = memoryview(bytearray(min(SLICE, self.size + 1))), xxh3_128(), 0
        while size <= self.size and (count := reader.fill(buffer)):
            other.update(buffer[:count])
            size += count
        return other.digest() == self._hash.digest()
