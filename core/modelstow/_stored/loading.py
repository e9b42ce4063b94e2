"""Loading all or some of a model's weights."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from .._format.artifacts import ModelArtifacts, assemble
from .._format.buffers import offsets_of
from .._format.checksums import BLOCK
from .._format.group import Group
from .._format.selection import select
from .._storage.progress import Progress
from .._workers import run_all
from .extents import Extent, extents_for, fetch
from .mapping import can_map, map_extents
from .shard import WrongGuessError
from .source import Source, marks_of
from .stored_group import StoredGroup, measure_groups


@dataclass(frozen=True)
class Wishes:
    weights: Sequence[str] | None = None
    mmap: bool = False
    alignment: int = 1
    """For large tensors, beyond what their dtype needs."""


def load_model(source: Source, wishes: Wishes, progress: Progress) -> ModelArtifacts:
    document = source.read_document()
    if wishes.weights is None:
        return assemble(document, _load_all(source, wishes, progress))
    names = [[spec["name"] for spec in group.entry.specs] for group in source.groups]
    chosen = {
        g: found for g, found in zip(source.groups, select(wishes.weights, names), strict=True) if found
    }
    measure_groups(list(chosen), source.workers)
    sizes = run_all(StoredGroup.place_tensors, list(chosen), source.workers)
    extents = [
        extent
        for (group, indices), group_sizes in zip(chosen.items(), sizes, strict=True)
        for extent in extents_for(group, indices, offsets_of(group_sizes))
    ]
    partial = sum(map(len, chosen.values())) < len({name for group in names for name in group})
    marks = marks_of(source.storage, source.url, source.files.data) if partial else frozenset()
    return assemble(document, _read(source, extents, wishes, progress), marks)


def _load_all(source: Source, wishes: Wishes, progress: Progress) -> list[Group]:
    def read_whole() -> list[Group]:
        return _read(source, [Extent(group, 0, group.size) for group in source.groups], wishes, progress)

    measure_groups(
        [group for group in source.groups if not (group.sized or group.can_guess())], source.workers
    )
    # A size may be a false claim, which deserves a better error than a lack of memory.
    with suppress(WrongGuessError, MemoryError):
        run_all(StoredGroup.guess, [group for group in source.groups if not group.sized], source.workers)
        return read_whole()
    measure_groups(source.groups, source.workers)
    recorded = [shard for shard in source.shards if shard.record]
    run_all(lambda shard: shard.probe()[0] == shard.size or shard.reject_size(), recorded, source.workers)
    return read_whole()


def _read(source: Source, extents: Sequence[Extent], wishes: Wishes, progress: Progress) -> list[Group]:
    total = sum(extent.stop - extent.start for extent in extents)
    advance = progress.start(total)
    if wishes.mmap and can_map(source.groups):
        parts: Iterable[Group] = map_extents(extents, advance)
    else:
        if hasattr(os, "sysconf") and total > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
            raise MemoryError
        fetch(extents, advance, source.workers, _least_range(source))
        parts = (extent.tensors(wishes.alignment) for extent in extents)
    by_group: dict[StoredGroup, list[Group]] = {}
    for extent, part in zip(extents, parts, strict=True):
        by_group.setdefault(extent.group, []).append(part)
    return [Group.merge(found, group.entry.extra) for group, found in by_group.items()]


def _least_range(source: Source) -> int | None:
    """Ranges need a store that serves them, and a way to tell that they are of one version."""
    download = source.files.download
    recorded = all(group.entry.checksums is not None for group in source.groups)
    if download is None or not download.ranged or not (recorded or download.version):
        return None
    # Far away each connection is slow, so all should share the work. Nearby, each request costs CPU.
    return BLOCK if source.storage.far else 8 * BLOCK
