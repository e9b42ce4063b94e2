"""The bytes of a group that is to be saved: from memory, or streamed from another storage."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from .._format.buffers import Rope, offsets_of, overlaps, steps
from .._format.group import Group
from .._format.quantization import QuantizedWeight, new_dtype, quantize
from .._format.specs import Spec
from .._workers import Workers, checkpoint
from .extents import Extent, fetch
from .shard import Shard
from .stored_group import StoredGroup

_BATCH, _WINDOW = 4 << 20, 8 << 20


class Payload(Protocol):
    size: int
    extra: dict[str, Any]
    cuts: list[int] | None
    """Shard sizes to keep, unless the caller asks for another."""
    specs: list[Spec]
    """Final, like the two below, once every byte has been taken."""
    string_sizes: list[int]

    @property
    def reports(self) -> list[QuantizedWeight]: ...

    def chunks(self, start: int, stop: int) -> Iterable[memoryview]: ...

    def origin(self, start: int, stop: int) -> Shard | None:
        """The stored file that is exactly this range."""


class InMemory:
    cuts: list[int] | None = None

    def __init__(self, group: Group, dtypes: Mapping[str, str]) -> None:
        group, self.reports = quantize(group, dtypes)
        self.specs, self.extra, self.string_sizes = group.specs, group.extra, group.string_sizes()
        self._rope = Rope(group.chunks())
        self.size = self._rope.size

    def chunks(self, start: int, stop: int) -> Iterable[memoryview]:
        return self._rope.chunks(start, stop)

    def origin(self, start: int, stop: int) -> Shard | None:
        return None


class Streamed:
    """Stored bytes, passed on as they are."""

    def __init__(self, group: StoredGroup) -> None:
        self._group = group
        entry, sizes = group.entry, group.place_tensors()
        self.size, self.specs, self.extra = sum(sizes), entry.specs, entry.extra
        self.string_sizes = [
            n for n, layout in zip(sizes, entry.layouts, strict=True) if layout.stored_as is None
        ]
        self.reports: list[QuantizedWeight] = []
        self.cuts: list[int] | None = [stop - start for _, start, stop in group.parts(0, self.size)]

    def chunks(self, start: int, stop: int) -> Iterator[memoryview]:
        # A window at a time, so that no download waits half-read for a slow upload.
        for window in steps(start, stop, _WINDOW):
            yield from list(self._group.stream(*window))

    def origin(self, start: int, stop: int) -> Shard | None:
        shard, begin, end = next(self._group.parts(start, stop))
        return shard if (begin, end) == (0, shard.size) and end == stop - start else None


class _Batch:
    """Neighbouring tensors, converted when first needed and dropped when their last byte is taken."""

    def __init__(self, indices: range, size: int) -> None:
        self.indices, self.size, self.untaken = indices, size, size
        self.lock = threading.Lock()
        self.rope: Rope | None = None
        self.reports: list[QuantizedWeight] = []


class Recoded:
    """Stored tensors whose form changes on the way: they are quantized, or were delimited strings."""

    cuts: list[int] | None = None

    def __init__(self, group: StoredGroup, dtypes: Mapping[str, str]) -> None:
        self._group, self._dtypes = group, dtypes
        entry, sizes = group.entry, group.place_tensors()
        self._offsets = offsets_of(sizes)
        self.specs, self.extra = list(entry.specs), entry.extra
        new_sizes = list(sizes)
        for index, (spec, layout) in enumerate(zip(entry.specs, entry.layouts, strict=True)):
            if dtype := new_dtype(spec, dtypes):
                new_sizes[index] = layout.count * np.dtype(dtype).itemsize
            elif layout.delimited:
                new_sizes[index] = self._convert(range(index, index + 1))[0].size
        self.string_sizes = [
            n for n, layout in zip(new_sizes, entry.layouts, strict=True) if layout.stored_as is None
        ]
        self._batches = [_Batch(run, sum(new_sizes[run.start : run.stop])) for run in batches(sizes)]
        self._starts = offsets_of(batch.size for batch in self._batches)
        self.size = self._starts[-1]
        self._huge = threading.Lock()  # Memory may hold only one huge tensor's old form at a time.

    @property
    def reports(self) -> list[QuantizedWeight]:
        return [report for batch in self._batches for report in batch.reports]

    def _convert(self, indices: range) -> tuple[Rope, list[QuantizedWeight]]:
        converted, reports = quantize(read_tensors(self._group, indices, self._offsets), self._dtypes)
        self.specs[indices.start : indices.stop] = converted.specs
        return Rope(converted.chunks()), reports

    def chunks(self, start: int, stop: int) -> Iterator[memoryview]:
        for index, begin, end in overlaps(self._starts, start, stop):
            batch = self._batches[index]
            with batch.lock:
                if batch.rope is None:
                    stored = self._offsets[batch.indices.stop] - self._offsets[batch.indices.start]
                    with self._huge if stored > 2 * _BATCH else threading.Lock():
                        checkpoint()
                        batch.rope, batch.reports = self._convert(batch.indices)
                found = batch.rope.chunks(begin, end)
                batch.untaken -= end - begin
                if batch.untaken <= 0:
                    batch.rope = None
            yield from found

    def origin(self, start: int, stop: int) -> Shard | None:
        return None


def batches(sizes: Sequence[int]) -> Iterator[range]:
    first = held = 0
    for index, size in enumerate(sizes):
        if held and held + size > _BATCH:
            yield range(first, index)
            first, held = index, 0
        held += size
    yield range(first, len(sizes))


def read_tensors(group: StoredGroup, indices: range, offsets: Sequence[int]) -> Group:
    start, stop = group.widen(offsets[indices.start], offsets[indices.stop])
    extent = Extent(group, start, stop, {index: offsets[index] - start for index in indices})
    workers = group.shards[0].storage.workers if stop - start > 2 * _BATCH else Workers(1, 1)
    fetch([extent], lambda _: None, workers, None)
    return extent.tensors(alignment=1)


def from_storage(group: StoredGroup, dtypes: Mapping[str, str]) -> Payload:
    pairs = zip(group.entry.specs, group.entry.layouts, strict=True)
    if any(layout.delimited or new_dtype(spec, dtypes) for spec, layout in pairs):
        return Recoded(group, dtypes)
    return Streamed(group)
