"""Reading runs of tensors straight into the memory that will hold them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..._format.buffers import ALIGNMENT, Bytes, allocate_together, offsets_of, steps
from ..._format.checksums import BLOCK
from ..._format.group import Group, unpack
from ..._native import address_of
from ..._workers import Workers, run_all
from .indexing import IndexedGroup, tensor_sizes
from .layout import GroupLayout
from .shard import Shard

_LARGE = 64 << 10
"""A misaligned tensor of this size is slid into place, since a copy would double its memory."""
_GAP_WORTH_A_REQUEST = 32 << 10
_LONGEST_RANGE = 32 << 20


class Extent(NamedTuple):
    """Consecutive bytes of a group, and the tensors in them that are wanted."""

    layout: GroupLayout
    start: int
    stop: int
    wanted: Mapping[int, tuple[int, int]] | None = None
    """The offset in the extent and the size of each tensor, by its index in the group. None for all."""

    @property
    def size(self) -> int:
        return self.stop - self.start


def extent_of(group: IndexedGroup, indices: Sequence[int]) -> Extent:
    """Return one extent that covers some tensors, which are in stored order."""
    layout, sizes, offsets = group
    start, stop = layout.widen(offsets[indices[0]], offsets[indices[-1] + 1]) if indices else (0, 0)
    return Extent(layout, start, stop, {index: (offsets[index] - start, sizes[index]) for index in indices})


def extents_for(group: IndexedGroup, indices: Sequence[int]) -> list[Extent]:
    """Cover some tensors with extents, leaving out the gaps that are worth another request."""
    runs: list[list[int]] = []
    covered = 0
    for index in indices:
        start, stop = group.layout.widen(group.offsets[index], group.offsets[index + 1])
        if not runs or start > covered + _GAP_WORTH_A_REQUEST:
            runs.append([])
        runs[-1].append(index)
        covered = max(covered, stop)
    return [extent_of(group, run) for run in runs]


def fetch(
    extents: Sequence[Extent], advance: Callable[[int], None], workers: Workers, least_range: int | None
) -> list[memoryview]:
    """Return each extent's bytes. With `least_range`, shards are cut into ranges to occupy the workers."""
    total = sum(extent.size for extent in extents)
    memories = _memories_for(extents)
    jobs: list[tuple[Shard, int, memoryview]] = []
    for extent, rest in zip(extents, memories, strict=True):
        for shard, start, stop in extent.layout.parts(extent.start, extent.stop):
            for begin, end in steps(start, stop, _range_size(stop - start, total, workers, least_range)):
                jobs.append((shard, begin, rest[: end - begin]))
                rest = rest[end - begin :]
    if jobs and jobs[-1][0].guessed:
        jobs.insert(0, jobs.pop())  # The last shard is the likeliest to prove a guess wrong.
    run_all(lambda job: job[0].read_into(job[1], job[2], advance), jobs, workers)
    return memories


def _memories_for(extents: Sequence[Extent]) -> list[memoryview]:
    skews = [extent.start % ALIGNMENT for extent in extents]
    sizes = [extent.size + extent.size // _LARGE * ALIGNMENT for extent in extents]  # With room to slide.
    blocks = allocate_together(skew + size for skew, size in zip(skews, sizes, strict=True))
    return [block[skew:] for block, skew in zip(blocks, skews, strict=True)]


def _range_size(size: int, total: int, workers: Workers, least_range: int | None) -> int:
    """The bytes to ask for at a time, for a part of `size` bytes in a read of `total`."""
    if least_range is None:
        return size
    share_of_workers = size * workers.first // total
    ranges = max(min(share_of_workers, size // least_range), math.ceil(size / _LONGEST_RANGE))
    return math.ceil(size / (ranges * BLOCK)) * BLOCK


def wanted_tensors(
    extent: Extent, read: Callable[[int, int], Bytes]
) -> tuple[Sequence[int], list[int], list[int]]:
    """Return the index in the group, the offset in the extent and the size of each wanted tensor."""
    if extent.wanted is None:
        sizes = tensor_sizes(extent.layout, read)
        return range(len(sizes)), offsets_of(sizes)[:-1], sizes
    spans = extent.wanted.values()
    return list(extent.wanted), [offset for offset, _ in spans], [size for _, size in spans]


def tensors_in(extent: Extent, memory: memoryview, alignment: int) -> Group:
    """View what `fetch` gave for an extent as tensors. Large ones are moved to `alignment` in place."""
    entry = extent.layout.entry
    indices, offsets, sizes = wanted_tensors(extent, lambda start, stop: memory[start:stop])
    specs, layouts = entry.specs, entry.layouts
    if extent.wanted is not None:
        specs, layouts = [specs[index] for index in indices], [layouts[index] for index in indices]
    large = [index for index, size in enumerate(sizes) if size >= _LARGE and not layouts[index].quantized]
    needs = {i: max(alignment, dtype.alignment) for i in large if (dtype := layouts[i].stored_as) is not None}
    return unpack(specs, layouts, sizes, memory, _slide(memory, extent.size, offsets, needs))


def _slide(memory: memoryview, used: int, offsets: list[int], needs: dict[int, int]) -> list[int]:
    """Move tensors towards the end until those in `needs` are aligned, and return the new offsets."""
    base, shift = address_of(memory), 0
    moves = []
    for index, alignment in needs.items():
        if (base + offsets[index] + shift) % alignment:
            shift += -(base + offsets[index] + shift) % ALIGNMENT
            moves.append((index, shift))
    moved, last, end = list(offsets), len(offsets), used
    for index, shift in reversed(moves):
        begin = offsets[index]
        memory[begin + shift : end + shift] = memory[begin:end]
        moved[index:last] = [offset + shift for offset in offsets[index:last]]
        last, end = index, begin
    return moved


def read_tensors(group: IndexedGroup, indices: range, workers: Workers) -> Group:
    """Read some neighbouring tensors."""
    extent = extent_of(group, indices)
    (memory,) = fetch([extent], lambda _: None, workers, None)
    return tensors_in(extent, memory, alignment=1)
