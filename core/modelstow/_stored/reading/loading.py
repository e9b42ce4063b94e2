"""Loading all or some of a model's weights."""

from collections.abc import Iterable, Sequence

from ..._format.artifacts import ModelArtifacts, assemble
from ..._format.checksums import BLOCK
from ..._format.group import Group
from ..._format.selection import select
from ..._machine import fits_in_memory
from ..._storage.progress import Progress
from ..._workers import Workers, run_all
from ..model import origin_ids_of
from ..options import LoadOptions
from .attempt import ModelReader
from .extents import Extent, extents_for, fetch, tensors_in
from .layout import GroupLayout, recorded_shards
from .mapping import can_map, map_extents
from .shard import Shard, WrongGuessError

_NO_WAIT, _WORTH_THREADS = 0.0005, 8 << 20


def load_model(reader: ModelReader, options: LoadOptions, progress: Progress) -> ModelArtifacts:
    """Read a model into memory, or map it."""
    model = _load(reader, options, progress)
    reader.confirm_unchanged()
    return model


def _load(reader: ModelReader, options: LoadOptions, progress: Progress) -> ModelArtifacts:
    document, version = reader.deferred_document(), reader.model.found.version
    if options.patterns is None:
        return assemble(document, _load_all(reader, options, progress), version=version)
    groups = reader.model.groups
    names = [[spec["name"] for spec in group.entry.specs] for group in groups]
    selection = zip(groups, select(options.patterns, names), strict=True)
    chosen = {group: indices for group, indices in selection if indices}
    indexed = zip(reader.indexed(list(chosen)), chosen.values(), strict=True)
    extents = [extent for group, indices in indexed for extent in extents_for(group, indices)]
    is_part = sum(map(len, chosen.values())) < len({name for group in names for name in group})
    origin_ids = origin_ids_of(reader.model.found) if is_part else frozenset()
    return assemble(document, _read(reader, extents, options, progress), origin_ids, version=version)


def _load_all(reader: ModelReader, options: LoadOptions, progress: Progress) -> list[Group]:
    try:
        return _read(reader, _whole(reader.guessed_layouts()), options, progress)
    except WrongGuessError, MemoryError:
        pass
    # Ask for the real sizes. A size that is a false claim deserves a better error than a lack of memory.
    layouts = reader.measured_layouts(reader.model.groups)
    run_all(Shard.confirm_size, recorded_shards(reader.files), reader.workers)
    return _read(reader, _whole(layouts), options, progress)


def _whole(layouts: Sequence[GroupLayout]) -> list[Extent]:
    return [Extent(layout, 0, layout.size) for layout in layouts]


def _read(
    reader: ModelReader, extents: Sequence[Extent], options: LoadOptions, progress: Progress
) -> list[Group]:
    total = sum(extent.size for extent in extents)
    advance = progress.start(total)
    if options.mmap and can_map(reader.model):
        parts: Iterable[Group] = map_extents(extents, advance)
    elif fits_in_memory(total):
        memories = fetch(extents, advance, _workers(reader, total), _least_range(reader))
        parts = (tensors_in(*pair, options.alignment) for pair in zip(extents, memories, strict=True))
    else:
        raise MemoryError
    by_group: dict[GroupLayout, list[Group]] = {}
    for extent, part in zip(extents, parts, strict=True):
        by_group.setdefault(extent.layout, []).append(part)
    return [Group.merge(found, layout.entry.extra) for layout, found in by_group.items()]


def _workers(reader: ModelReader, total: int) -> Workers:
    """A few megabytes from a disk that answers at once are read before threads would have started."""
    is_at_hand = reader.latency < _NO_WAIT and not any(file.storage.remote for file in reader.model.files)
    return reader.workers.at_most(1) if is_at_hand and total < _WORTH_THREADS else reader.workers


def _least_range(reader: ModelReader) -> int | None:
    """The smallest range worth a request. None if shards must be read whole."""
    manifest = reader.model.found.manifest
    checksummed = all(group.entry.checksums is not None for group in reader.model.groups)
    if manifest is None or not manifest.ranged or not (checksummed or manifest.ranges_are_safe):
        return None
    # Far away each connection is slow, so all should share the work. Nearby, each request costs CPU.
    return BLOCK if manifest.storage.is_distant(manifest.latency) else 8 * BLOCK
