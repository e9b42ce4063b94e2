"""Mapping local shards into memory."""

from __future__ import annotations

import mmap
import os
import sys
from collections.abc import Callable, Sequence

from .._errors import ModelNotFoundError
from .._format.buffers import Rope, offsets_of, steps
from .._format.group import Group, unpack
from .._native import ffi, lib
from .._workers import CPUS, run_all
from .extents import Extent
from .shard import Shard
from .stored_group import StoredGroup

_MOST_MAPPINGS = 20_000  # Linux allows a process 65,530.
_CHECK_STEP = 8 << 20


def can_map(groups: Sequence[StoredGroup]) -> bool:
    shards = [shard for group in groups for shard in group.shards]
    return len(shards) <= _MOST_MAPPINGS and all(shard.storage.can("stow_path") for shard in shards)


def map_extents(extents: Sequence[Extent], advance: Callable[[int], None]) -> list[Group]:
    """Return each extent's tensors as views of the files, after checking their blocks."""
    ropes = {group: _map_group(group) for group in {extent.group for extent in extents}}
    jobs = []
    for extent in extents:
        at = extent.start
        for shard, start, stop in extent.group.parts(extent.start, extent.stop):
            for begin, end in steps(start, stop, _CHECK_STEP):
                jobs.append((shard, begin, ropes[extent.group].chunks(at, at + end - begin)[0]))
                at += end - begin

    def check(job: tuple[Shard, int, memoryview]) -> None:
        job[0].check(job[1], job[2])
        advance(len(job[2]))

    run_all(check, jobs, CPUS)
    return [_tensors(extent, ropes[extent.group]) for extent in extents]


def _tensors(extent: Extent, rope: Rope) -> Group:
    entry, sizes = extent.group.entry, extent.group.place_tensors(rope.read)
    if extent.wanted is None and len(rope.chunks(0, rope.size)) == 1:
        return unpack(entry.specs, entry.layouts, sizes, rope.read(0, rope.size))
    offsets = dict(enumerate(offsets_of(sizes)[:-1])) if extent.wanted is None else extent.wanted
    spans = ((i, extent.start + offset) for i, offset in offsets.items())
    return Group.merge(
        unpack([entry.specs[i]], [entry.layouts[i]], [sizes[i]], rope.read(at, at + sizes[i]))
        for i, at in spans
    )


def _map_group(group: StoredGroup) -> Rope:
    """Shards of whole pages go side by side, so that a tensor which spans them needs no copy."""
    runs: list[list[Shard]] = []
    for shard in group.shards:
        if shard.size and runs and sys.platform != "win32" and not runs[-1][-1].size % mmap.PAGESIZE:
            runs[-1].append(shard)
        elif shard.size:
            runs.append([shard])
    return Rope(map(_map_run, runs))


def _map_run(shards: Sequence[Shard]) -> memoryview:
    if sys.platform == "win32":
        return memoryview(_with_file(shards[0], lambda file: mmap.mmap(file, 0, access=mmap.ACCESS_READ)))
    offsets = offsets_of(shard.size for shard in shards)
    region = mmap.mmap(-1, offsets[-1], flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ)
    for shard, offset in zip(shards, offsets, strict=False):

        def place(file: int, size: int = shard.size, offset: int = offset) -> mmap.mmap:
            if code := lib.ms_map_file(ffi.from_buffer(region) + offset, size, file):
                raise OSError(code, os.strerror(code))
            return region

        _with_file(shard, place)
    return memoryview(region)


def _with_file(shard: Shard, use: Callable[[int], mmap.mmap]) -> mmap.mmap:
    def attempt() -> mmap.mmap | None:
        with open(shard.storage.store.stow_path(shard.url), "rb", buffering=0) as file:
            # Touching a mapping beyond the end of its file kills the process.
            return use(file.fileno()) if os.fstat(file.fileno()).st_size == shard.size else None

    try:
        mapped = shard.storage.once(shard.url, attempt)
    except ModelNotFoundError as error:
        raise shard.missing(error) from None
    return shard.reject_size() if mapped is None else mapped
