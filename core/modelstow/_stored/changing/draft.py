"""A model that is about to be saved, and the files into which it is cut."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..._errors import CorruptModelError, UsageError
from ..._format import jsontext, limits, shards
from ..._format.artifacts import Contents
from ..._format.buffers import offsets_of
from ..._format.checksums import ShardChecksums
from ..._format.graphdef import refuse_saved_model
from ..._format.group import Group
from ..._format.manifest_writing import Head, WrittenGroup, serialize
from ..._format.quantization import Quantize, choose_dtypes
from ..._format.record import Record
from ..._format.specs import as_tfjs_reads
from ..._storage.errors import with_url
from ..._workers import Workers
from ..reading.attempt import ModelReader
from ..reading.verifying import check_values
from .payloads import InMemory, Payload, from_storage
from .shard_writer import NewFile


@dataclass(frozen=True, repr=False)
class Draft:
    """A model to be saved, which is known to be valid JSON."""

    head: Head
    payloads: Sequence[Payload]
    origin_ids: frozenset[str] = frozenset()
    source_workers: Workers | None = None
    """The threads that the source allows, if the payloads stream from a storage."""

    def __post_init__(self) -> None:
        for payload in self.payloads:  # Unknown keys may hold anything, and must fail before any upload.
            jsontext.serialize(
                {**payload.extra, "weights": [spec for spec in payload.specs if len(spec) > 3]}
            )

    @classmethod
    def of_contents(cls, contents: Contents, quantize: Quantize | None, *, borrowed: bool) -> Draft:
        """With `borrowed`, the arrays are the caller's, who may change them meanwhile."""
        dtypes = choose_dtypes(quantize, [spec["name"] for group in contents.groups for spec in group.specs])
        head = Head.of(contents.document, has_groups=bool(contents.groups))
        try:
            refuse_saved_model(head.graph or b"")
        except CorruptModelError as error:
            raise UsageError(f"model_topology: {error}") from None
        payloads = [InMemory(group, dtypes, borrowed=borrowed) for group in contents.groups]
        return cls(head, payloads, contents.origin_ids)

    @classmethod
    def of_stored(cls, reader: ModelReader, quantize: Quantize | None) -> Draft:
        groups = reader.model.groups
        dtypes = choose_dtypes(quantize, [spec["name"] for group in groups for spec in group.entry.specs])
        whole_document, indexed = reader.document(), reader.indexed(groups)
        for group in indexed:
            check_values(group, reader.workers)
        payloads = [from_storage(group, dtypes, reader.workers) for group in indexed]
        try:
            return cls(
                Head.of(whole_document, has_groups=bool(groups)), payloads, source_workers=reader.workers
            )
        except UsageError as error:
            raise with_url(UsageError, reader.model.url, str(error)) from None


class Cutting:
    """The files of one attempt to save a draft. A `tag` of None gives plain names."""

    def __init__(self, draft: Draft, shard_size: int | None, tag: str | None) -> None:
        self._draft, self._tag = draft, tag
        self._groups: list[list[NewFile]] = []
        for group, (payload, sizes) in enumerate(
            zip(draft.payloads, _shard_sizes(draft, shard_size), strict=True)
        ):
            names = [shards.shard_name(group, index, len(sizes), tag) for index in range(len(sizes))]
            spans = pairwise(offsets_of(sizes))
            self._groups.append(
                [NewFile(name, payload, *span) for name, span in zip(names, spans, strict=True)]
            )
        self.shards = [file for files in self._groups for file in files]
        self.files = list(self.shards)
        """The shards, and then the binary topology if there is one."""
        if draft.head.graph is not None:
            payload = InMemory(Group([], [np.frombuffer(draft.head.graph, np.uint8)]), {}, borrowed=False)
            self.files.append(NewFile(shards.topology_name(tag), payload, 0, payload.size))

    def manifest(self, checksums: Mapping[str, ShardChecksums], manifest_name: str) -> bytes:
        """Return the manifest, once every file has been written."""
        groups = [
            WrittenGroup(
                {file.name: checksums[file.name] for file in files},
                list(map(as_tfjs_reads, payload.specs)),
                payload.string_sizes,
                payload.extra,
            )
            for payload, files in zip(self._draft.payloads, self._groups, strict=True)
        ]
        graph_name = shards.topology_name(self._tag)
        topology = None if self._draft.head.graph is None else (graph_name, checksums[graph_name])
        bare = manifest_name.endswith(shards.BARE_MANIFEST)
        return serialize(self._draft.head, groups, topology, record=Record(self._tag), prefer_bare=bare)


def _shard_sizes(draft: Draft, shard_size: int | None) -> list[list[int]]:
    """Raises CorruptModelError if the model would be past a limit."""
    size = operator.index(shard_size or shards.DEFAULT_SIZE)
    sizes = shards.readable_by_tfjs(
        [
            shards.cut(p.size, size) if shard_size or p.stored_sizes is None else p.stored_sizes
            for p in draft.payloads
        ]
    )
    limits.check(sum(map(len, sizes)), limits.SHARDS, "shards")
    limits.check(sum(len(payload.specs) for payload in draft.payloads), limits.WEIGHTS, "weights")
    return sizes
