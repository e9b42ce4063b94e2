"""Checking a stored model from end to end, without holding it in memory."""

from .._errors import CorruptModelError
from .._format.buffers import offsets_of
from .._format.dequantization import decode
from .._format.specs import Spec, measure
from .._storage.progress import Progress
from .._workers import run_all
from .payloads import read_tensors
from .shard import Shard
from .source import Source
from .stored_group import StoredGroup, measure_groups


def place_all(source: Source) -> None:
    """Learn where every tensor is, and check the sizes."""
    measure_groups(source.groups, source.workers)
    run_all(StoredGroup.place_tensors, source.groups, source.workers)


def check_values(group: StoredGroup) -> None:
    """Look into the only tensors whose bytes can be wrong at the right size."""
    sizes = group.place_tensors()
    offsets = offsets_of(sizes)
    entry = group.entry
    if entry.checksums is not None and measure(entry.specs, entry.layouts, group.size, group.read) != sizes:
        raise CorruptModelError("the shapes of its string tensors disagree with their recorded sizes")
    for index, (spec, layout) in enumerate(zip(entry.specs, entry.layouts, strict=True)):
        if layout.delimited or (layout.quantized and layout.dtype == "int32" and _may_overflow(spec)):
            decode(read_tensors(group, range(index, index + 1), offsets))


def _may_overflow(spec: Spec) -> bool:
    return bool(abs(spec["quantization"]["min"]) + 65535 * abs(spec["quantization"]["scale"]) >= 2**31 - 1)


def verify_model(source: Source, progress: Progress) -> None:
    source.read_document()
    place_all(source)
    shards = [shard for group in source.groups for shard in group.shards if shard.size]
    advance = progress.start(sum(shard.size for shard in shards))

    def read_through(shard: Shard) -> None:
        for chunk in shard.stream(0, shard.size):
            advance(len(chunk))

    run_all(read_through, shards, source.workers)
    for group in source.groups:
        check_values(group)
