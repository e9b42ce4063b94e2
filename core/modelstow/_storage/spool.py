"""A scratch copy of objects that can only be read from their start."""

import threading
import weakref
from functools import cached_property
from typing import IO

from .._format.buffers import overlaps
from .reader import SLICE, Reader

_IN_MEMORY = 32 << 20


class Spool:
    def __init__(self) -> None:
        self.lock = threading.Lock()

    @cached_property
    def file(self) -> IO[bytes]:
        from tempfile import SpooledTemporaryFile

        file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


class Spooled:
    """One object in the spool. It is cut off once it is longer than `most`."""

    def __init__(self, spool: Spool, reader: Reader, most: int) -> None:
        self._spool = spool
        self._places: list[int] = []
        self._starts = [0]
        buffer = memoryview(bytearray(min(SLICE, (reader.first.size or SLICE) + 1)))
        while self.size <= most and (count := reader.fill(buffer)):
            with spool.lock:
                self._places.append(spool.file.seek(0, 2))
                spool.file.write(buffer[:count])
            self._starts.append(self.size + count)
        self.cut_off = bool(reader.read_up_to(1))

    @property
    def size(self) -> int:
        return self._starts[-1]

    def read_into(self, start: int, view: memoryview) -> int:
        done = 0
        for part, begin, end in overlaps(self._starts, start, min(start + len(view), self.size)):
            with self._spool.lock:
                self._spool.file.seek(self._places[part] + begin)
                view[done : done + end - begin] = self._spool.file.read(end - begin)
            done += end - begin
        return done
