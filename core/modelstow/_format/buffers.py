"""Allocating and slicing the memory that holds weights."""

import mmap
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from .._native import address_of

type Array = np.ndarray[tuple[Any, ...], np.dtype[Any]]
type Bytes = bytes | bytearray | memoryview

ALIGNMENT = 64
_HUGE_PAGE, _WORTH_A_HUGE_PAGE = 2 << 20, 512 << 10


class _OwnBlock(np.ndarray[Any, Any]):
    """Memory that modelstow allocated. Callers get only read-only views of it."""


class OwnMapping(mmap.mmap):
    """Shards that modelstow mapped. It never changes a shard in place."""


def allocate(size: int) -> memoryview:
    """Return untouched, aligned memory."""
    return _aligned(size, _HUGE_PAGE if size >= 2 * _HUGE_PAGE else ALIGNMENT)


def allocate_together(sizes: Iterable[int]) -> list[memoryview]:
    """Like `allocate`, for the pieces of one model. They share a block, whose end is rounded to a huge page.

    A huge page is filled several times faster than the small pages that it stands for.
    """
    sizes = list(sizes)
    starts = offsets_of(size + -size % ALIGNMENT for size in sizes)
    total = starts[-1]
    huge_pages = (total + _HUGE_PAGE - _WORTH_A_HUGE_PAGE) // _HUGE_PAGE
    block = _aligned(max(total, huge_pages * _HUGE_PAGE), _HUGE_PAGE if huge_pages else ALIGNMENT)
    return [block[start : start + size] for start, size in zip(starts, sizes, strict=False)]


def _aligned(size: int, alignment: int) -> memoryview:
    block = _OwnBlock(size + alignment, np.uint8)  # From 4 MiB on, numpy asks for huge pages.
    start = -address_of(block) % alignment
    return block.data[start : start + size]


def is_frozen(buffer: object) -> bool:
    """Return whether no caller can change the memory behind an array or a view."""
    while isinstance(buffer, np.ndarray | memoryview) and not isinstance(buffer, _OwnBlock):
        buffer = buffer.obj if isinstance(buffer, memoryview) else buffer.base
    return isinstance(buffer, bytes | _OwnBlock | OwnMapping)


def view_as(buffer: Bytes, dtype: Any, shape: tuple[int, ...]) -> Array:
    """A read-only array on `buffer`, or on a copy if it is misaligned."""
    # np.ndarray(buffer=view) would look through the view to its writable owner.
    array: Array = np.frombuffer(memoryview(buffer).toreadonly(), dtype).reshape(shape)
    return array if array.flags.aligned else frozen_copy(array)


def frozen_copy(array: Array) -> Array:
    memory = allocate(array.nbytes)
    np.copyto(np.frombuffer(memory, array.dtype).reshape(array.shape), array)
    return view_as(memory, array.dtype, array.shape)


def bytes_of(array: Array) -> memoryview:
    return array.data.cast("B") if array.size else memoryview(b"")


def as_list(data: Bytes | Sequence[Bytes]) -> list[memoryview]:
    parts: Any = data if isinstance(data, list | tuple) else [data]
    return [view.cast("B") for part in parts if (view := memoryview(part)).nbytes]


def join(chunks: Sequence[Bytes]) -> Bytes:
    return chunks[0] if len(chunks) == 1 else b"".join(chunks)


def steps(start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    return ((at, min(at + size, stop)) for at in range(start, stop, size))


def overlaps(starts: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """Split a range over consecutive parts, as (part, start in it, stop in it).

    `starts` has each part's offset, and then the total.
    """
    part = bisect_right(starts, start) - 1
    while start < stop:
        end = min(stop, starts[part + 1])
        if end > start:
            yield part, start - starts[part], end - starts[part]
        start, part = end, part + 1


def offsets_of(sizes: Iterable[int]) -> list[int]:
    return list(accumulate(sizes, initial=0))


class Rope:
    """Several buffers read as one."""

    def __init__(self, parts: Iterable[memoryview]) -> None:
        self._parts = [part for part in parts if len(part)]
        self._starts = offsets_of(map(len, self._parts))
        self.size = self._starts[-1]

    def chunks(self, start: int, stop: int) -> list[memoryview]:
        if start >= stop:
            return []
        first, last = bisect_right(self._starts, start) - 1, bisect_right(self._starts, stop - 1) - 1
        chunks = self._parts[first : last + 1]
        chunks[-1] = chunks[-1][: stop - self._starts[last]]
        chunks[0] = chunks[0][start - self._starts[first] :]
        return chunks

    def read(self, start: int, stop: int) -> Bytes:
        return join(self.chunks(start, stop))
