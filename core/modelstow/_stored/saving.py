"""The all-or-nothing save: new shards first, then the manifest, then the old shards go."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from .._errors import CorruptModelError, OptionError, UsageError
from .._format import limits, shards
from .._format.buffers import offsets_of
from .._format.group import Group
from .._format.manifest_writing import WrittenGroup, serialize, split_topology
from .._format.quantization import QuantizedWeight
from .._format.specs import as_tfjs_reads
from .._storage.errors import with_url
from .._storage.progress import Progress
from .._storage.storage import Storage, workers_for
from .._text import Url, quoted
from .._workers import run_all
from .payloads import InMemory, Payload
from .publishing import Publisher
from .shard_writer import BUFFERED, ShardWriter, shard_exists

_IN_FLIGHT, _IN_FLIGHT_FROM_MEMORY = 64 << 20, 256 << 20


@dataclass(frozen=True)
class SaveResult:
    """What a save wrote.

    Attributes:
        url: The manifest's URL, or the one that an IO handler was opened with. None for a handler object.
        weight_bytes: The stored size of all weights.
        shards: The shards' names. Empty if an IO handler took the model.
        quantized: The size and error of each weight that this save quantized.
        response: Whatever an IO handler's `save` returned.
    """

    url: str | None
    weight_bytes: int
    shards: tuple[str, ...] = field(default=(), repr=False)
    quantized: tuple[QuantizedWeight, ...] = field(default=(), repr=False)
    response: Any = field(default=None, repr=False)


@dataclass(frozen=True)
class Sharding:
    size: int | None = None
    names: str = "tagged"
    keep_previous: bool = False

    def __post_init__(self) -> None:
        size = self.size
        if size is not None and (isinstance(size, bool) or not hasattr(size, "__index__") or size < 1):
            raise OptionError(f"shard_size must be a positive whole number of bytes, not {quoted(size)}")
        if self.names not in ("tagged", "plain"):
            raise OptionError(f"shard_names must be 'tagged' or 'plain', not {quoted(self.names)}")

    def cuts(self, payloads: Sequence[Payload]) -> list[list[int]]:
        size = operator.index(self.size or shards.DEFAULT_SIZE)
        cuts = shards.readable_by_tfjs(
            [shards.cut(p.size, size) if self.size or p.cuts is None else p.cuts for p in payloads]
        )
        limits.check(sum(map(len, cuts)), limits.SHARDS, "shards")
        return cuts


def manifest_url(storage: Storage, target: str) -> str:
    name = storage.split(target)[1].lower()
    if name.endswith(".pb"):
        raise with_url(UsageError, target, "name a folder or a .json file; `modelstow export` writes a .pb")
    return target if name.endswith(".json") else storage.join(storage.as_folder(target), shards.MANIFEST)


def save_model(
    storage: Storage,
    url: str,
    document: dict[str, Any],
    payloads: Sequence[Payload],
    sharding: Sharding,
    progress: Progress,
    *,
    origin_ids: frozenset[str] = frozenset(),
    reading: Storage | None = None,
    for_tfjs: bool = True,
) -> tuple[SaveResult, bytes]:
    """Return the result, and the manifest that was written. `reading` is where the payloads stream from."""
    document, topology = split_topology(document)
    try:
        cuts = sharding.cuts(payloads)
        limits.check(sum(len(payload.specs) for payload in payloads), limits.WEIGHTS, "weights")
    except CorruptModelError as error:
        raise with_url(UsageError, url, f"the model could not be loaded again: {error}") from None
    tag = shards.new_tag() if sharding.names == "tagged" else None
    names = [[shards.shard_name(g, i, len(cut), tag) for i in range(len(cut))] for g, cut in enumerate(cuts)]
    jobs = {
        name: (payload, *span)
        for payload, group_names, cut in zip(payloads, names, cuts, strict=True)
        for name, span in zip(group_names, pairwise(offsets_of(cut)), strict=True)
    }
    topology_name = shards.topology_name(tag)
    if topology is not None:
        jobs[topology_name] = InMemory(Group([], [np.frombuffer(topology, np.uint8)]), {}), 0, len(topology)

    publisher = Publisher(storage, url, origin_ids)
    urls = {name: storage.join(publisher.folder, name) for name in jobs}
    if not tag and (taken := set(urls.values()).intersection(publisher.listed() or ())):
        raise shard_exists(min(taken))
    sizes = [stop - start for _, start, stop in jobs.values()]
    writer = ShardWriter(storage, tagged=bool(tag), advance=progress.start(sum(sizes)))
    room = _IN_FLIGHT if reading else _IN_FLIGHT_FROM_MEMORY
    workers = workers_for([storage, reading or storage]).at_most(room // min(max([1, *sizes]), BUFFERED))
    try:
        written = run_all(lambda name: writer.write(urls[name], *jobs[name]), list(jobs), workers)
        writer.flush()
        records = dict(zip(jobs, written, strict=True))
        groups = [
            WrittenGroup(
                {path: records[path] for path in paths},
                list(map(as_tfjs_reads, p.specs)) if for_tfjs else p.specs,
                p.string_sizes,
                p.extra,
            )
            for p, paths in zip(payloads, names, strict=True)
        ]
        recorded = None if topology is None else (topology_name, records[topology_name])
        bare = storage.split(url)[1].endswith(shards.BARE_MANIFEST)
        data = serialize(document, groups, recorded, commit=tag, prefer_bare=bare)
        durable = publisher.publish(data, urls.values())
    except BaseException:
        if not publisher.maybe_published:
            writer.take_back()
        raise
    if durable and not sharding.keep_previous:
        publisher.delete_replaced()
    result = SaveResult(
        Url(url),
        sum(payload.size for payload in payloads),
        tuple(name for group_names in names for name in group_names),
        tuple(report for payload in payloads for report in payload.reports),
    )
    return result, data
