"""Checking a stored model from end to end, without holding it in memory."""

from ..._errors import CorruptModelError
from ..._format import limits
from ..._format.dequantization import decode
from ..._format.specs import Spec, measure
from ..._storage.progress import Progress
from ..._storage.spool import Spool
from ..._workers import Workers, run_all
from ..model import StoredFile
from .attempt import ModelReader
from .extents import read_tensors
from .file import FileReader
from .indexing import IndexedGroup
from .layout import recorded_shards
from .shard import Shard


def verify_model(reader: ModelReader, progress: Progress) -> None:
    """Read every byte, and raise what a load would raise."""
    reader.deferred_document()
    groups = reader.indexed(reader.model.groups)
    shards = [shard for group in groups for shard in group.layout.shards if shard.size]
    advance = progress.start(sum(shard.size for shard in shards))

    def read_through(shard: Shard) -> None:
        for chunk in shard.stream(0, shard.size):
            advance(len(chunk))

    run_all(read_through, shards, reader.workers)
    for group in groups:
        check_values(group, reader.workers)


def verify_file(file: StoredFile) -> None:
    """Read a file, and raise CorruptModelError unless it matches its checksums."""
    spool = Spool(limits.SPOOLED_BYTES, limits.UNSIZED_BYTES)
    for shard in recorded_shards([FileReader(file, spool, 0)]):
        for _ in shard.stream(0, shard.size):
            pass


def check_values(group: IndexedGroup, workers: Workers) -> None:
    """Look into the only tensors whose bytes can be wrong at the right size."""
    layout, entry = group.layout, group.layout.entry
    if (
        entry.checksums is not None
        and measure(entry.specs, entry.layouts, layout.size, layout.read) != group.sizes
    ):
        raise CorruptModelError("the shapes of its string tensors disagree with their recorded sizes")
    for index, (spec, tensor) in enumerate(zip(entry.specs, entry.layouts, strict=True)):
        if tensor.delimited or (tensor.quantized and tensor.dtype == "int32" and _may_overflow(spec)):
            decode(read_tensors(group, range(index, index + 1), workers))


def _may_overflow(spec: Spec) -> bool:
    return bool(abs(spec["quantization"]["min"]) + 65535 * abs(spec["quantization"]["scale"]) >= 2**31 - 1)
