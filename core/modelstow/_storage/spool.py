"""A scratch copy of objects that can only be read from their start."""

import threading
import weakref
from functools import cached_property
from typing import IO

from .._format.buffers import overlaps
from .reader import SLICE, Reader

_IN_MEMORY = 32 << 20


class Spool:
    """One temporary file for all the objects that a call must hold.

    Objects that come without a length share `budget`, since a small compressed body can be endless.
    """

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._lock = threading.Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        from tempfile import SpooledTemporaryFile

        file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def append(self, data: memoryview, *, unsized: bool) -> int:
        """Store some bytes, and return their offset."""
        with self._lock:
            if unsized:
                self.budget -= len(data)
            offset = self._file.seek(0, 2)
            self._file.write(data)
            return offset

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


class SpooledObject:
    """One object in the spool. It is cut off once it is longer than `longest`, or the budget is spent."""

    def __init__(self, spool: Spool, reader: Reader, longest: int) -> None:
        self._spool = spool
        self._offsets: list[int] = []
        self._starts = [0]
        unsized = reader.first.size is None
        buffer = memoryview(bytearray(min(SLICE, (reader.first.size or longest) + 1)))
        while self.size <= longest and (not unsized or spool.budget >= 0) and (count := reader.fill(buffer)):
            self._offsets.append(spool.append(buffer[:count], unsized=unsized))
            self._starts.append(self.size + count)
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
