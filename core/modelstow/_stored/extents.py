"""Reading runs of tensors straight into the memory that will hold them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .._format.buffers import ALIGNMENT, allocate, offsets_of, steps
from .._format.checksums import BLOCK
from .._format.group import Group, unpack
from .._native import address_of
from .._workers import Workers, run_all
from .shard import Shard
from .stored_group import StoredGroup

_LARGE = 64 << 10
"""A misaligned tensor of this size is slid into place, since a copy would double its memory."""
_GAP_WORTH_A_REQUEST = 32 << 10
_LONGEST_RANGE = 32 << 20


@dataclass
class Extent:
    """Consecutive bytes of a group, and the tensors in them that are wanted."""

    group: StoredGroup
    start: int
    stop: int
    wanted: dict[int, int] | None = None
    """The offset in the extent of each tensor, by its index in the group. None for all."""

    def allocate(self) -> None:
        size, skew = self.stop - self.start, self.start % ALIGNMENT
        self.memory = allocate(skew + size + size // _LARGE * ALIGNMENT)[skew:]

    def tensors(self, alignment: int) -> Group:
        entry = self.group.entry
        specs, layouts = entry.specs, entry.layouts
        sizes = self.group.place_tensors(lambda start, stop: self.memory[start:stop])
        if self.wanted is None:
            offsets = offsets_of(sizes)[:-1]
        else:
            specs, layouts = [specs[i] for i in self.wanted], [layouts[i] for i in self.wanted]
            sizes, offsets = [sizes[i] for i in self.wanted], list(self.wanted.values())
        large = [i for i, size in enumerate(sizes) if size >= _LARGE and not layouts[i].quantized]
        needs = {
            i: max(alignment, dtype.alignment) for i in large if (dtype := layouts[i].stored_as) is not None
        }
        return unpack(specs, layouts, sizes, self.memory, self._slide(offsets, needs))

    def _slide(self, offsets: list[int], needs: dict[int, int]) -> list[int]:
        base, shift = address_of(self.memory), 0
        moves = []
        for index, alignment in needs.items():
            if (base + offsets[index] + shift) % alignment:
                shift += -(base + offsets[index] + shift) % ALIGNMENT
                moves.append((index, shift))
        placed, last, end = list(offsets), len(offsets), self.stop - self.start
        for index, shift in reversed(moves):
            begin = offsets[index]
            self.memory[begin + shift : end + shift] = self.memory[begin:end]
            placed[index:last] = [offset + shift for offset in offsets[index:last]]
            last, end = index, begin
        return placed


def extents_for(group: StoredGroup, indices: Sequence[int], offsets: Sequence[int]) -> list[Extent]:
    extents: list[Extent] = []
    wanted: dict[int, int] = {}
    for index in indices:
        start, stop = group.widen(offsets[index], offsets[index + 1])
        if not extents or start > extents[-1].stop + _GAP_WORTH_A_REQUEST or start < extents[-1].start:
            extents.append(Extent(group, start, stop, wanted := {}))
        extent = extents[-1]
        extent.stop = max(extent.stop, stop)
        wanted[index] = offsets[index] - extent.start
    return extents


def fetch(
    extents: Sequence[Extent], advance: Callable[[int], None], workers: Workers, least_range: int | None
) -> None:
    """Fill the extents. With `least_range`, shards are cut into enough ranges to occupy the workers."""
    total = sum(extent.stop - extent.start for extent in extents)
    jobs: list[tuple[Shard, int, memoryview]] = []
    for extent in extents:
        extent.allocate()
        rest = extent.memory
        for shard, start, stop in extent.group.parts(extent.start, extent.stop):
            size, ranges = stop - start, 1
            if least_range:
                ranges = max(
                    min(size * workers.first // total, size // least_range), -(-size // _LONGEST_RANGE)
                )
            for begin, end in steps(start, stop, -(-size // (ranges * BLOCK)) * BLOCK):
                jobs.append((shard, begin, rest[: end - begin]))
                rest = rest[end - begin :]
    if jobs and jobs[-1][0].guessed:
        jobs.insert(0, jobs.pop())  # The tail is the likeliest to prove a guess wrong.
    run_all(lambda job: job[0].read_into(job[1], job[2], advance), jobs, workers)
