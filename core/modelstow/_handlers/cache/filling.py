"""Writing a loaded model into a new cache entry."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ..._format.artifacts import Contents
from ..._format.buffers import Bytes, Rope, steps
from ..._format.checksums import ShardChecksums, checksums_of
from ..._format.manifest_writing import Head, WrittenGroup, serialize
from ..._format.shards import MANIFEST, shard_name, topology_name
from ..._workers import CPUS, run_all

_SHARD_SIZE = 16 << 20


def write_entry(folder: Path, contents: Contents) -> bytes:
    """Write a model into a private folder, and return its manifest.

    It needs no commit and no flush: the folder appears in one rename, and checksums find any damage.
    """

    def write(file: tuple[str, Sequence[Bytes]]) -> ShardChecksums:
        name, chunks = file
        with open(folder / name, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.writelines(chunks)
        return checksums_of(chunks)

    head = Head.of(contents.document, has_groups=bool(contents.groups))
    groups = []
    for number, group in enumerate(contents.groups):
        rope = Rope(group.chunks())
        spans = list(steps(0, rope.size, _SHARD_SIZE))
        files = {
            shard_name(number, index, len(spans), None): rope.chunks(*span)
            for index, span in enumerate(spans)
        }
        checksums = dict(zip(files, run_all(write, list(files.items()), CPUS), strict=True))
        groups.append(WrittenGroup(checksums, group.specs, group.string_sizes(), group.extra))
    topology = (
        None if head.graph is None else (topology_name(None), write((topology_name(None), [head.graph])))
    )
    manifest = serialize(head, groups, topology)
    write((MANIFEST, [manifest]))
    return manifest
