"""Writing model.json."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import jsontext
from .checksums import ShardChecksums, checksums_of
from .manifest import KEY, VERSION, specs_checksum, topology_checksum
from .specs import Spec


class WrittenGroup(NamedTuple):
    """A group of weights whose shards have been written."""

    shards: Mapping[str, ShardChecksums]
    """By path, in order."""
    specs: Sequence[Spec]
    string_sizes: Sequence[int]
    extra: dict[str, Any]


class Head(NamedTuple):
    """All of a model but its weights, as text. It is made first, so that bad JSON fails before any upload."""

    text: bytes
    graph: bytes | None
    """A binary topology, which needs a file of its own."""
    has_topology: bool
    checksum: str

    @classmethod
    def of(cls, document: dict[str, Any], *, has_groups: bool) -> Head:
        topology = document.get("modelTopology")
        graph = topology if isinstance(topology, bytes) else None
        if graph is not None:
            document = {**document, "modelTopology": None}
        text = jsontext.serialize(document)
        graph_entry = None if graph is None else checksums_of([graph]).to_json()
        return cls(text, graph, topology is not None, topology_checksum(document, graph_entry, has_groups))


def serialize(
    head: Head,
    groups: Sequence[WrittenGroup],
    topology: tuple[str, ShardChecksums] | None,
    *,
    commit: str | None = None,
    prefer_bare: bool = False,
) -> bytes:
    """Return a manifest's text. With `prefer_bare`, a model of weights alone is only a list of groups."""
    entries = [_group_json(group, index, len(groups)) for index, group in enumerate(groups)]
    about_the_commit = {"commit": commit} if commit else {}
    if prefer_bare and entries and head.text == b"{}":
        entries[0][KEY] |= about_the_commit
        return jsontext.serialize(entries)
    ours: dict[str, Any] = {"version": VERSION, "checksum": head.checksum, **about_the_commit}
    if topology:
        path, checksums = topology
        ours["topology"] = {"path": path, **checksums.to_json()}
    return jsontext.join_objects(head.text, jsontext.serialize({"weightsManifest": entries, KEY: ours}))


def _group_json(group: WrittenGroup, index: int, group_count: int) -> dict[str, Any]:
    ours: dict[str, Any] = {
        "version": VERSION,
        "shards": [shard.to_json() for shard in group.shards.values()],
    }
    if group.string_sizes:
        ours["stringSizes"] = group.string_sizes
    ours["checksum"] = specs_checksum(group.specs, index, group_count)
    return {"paths": list(group.shards), "weights": group.specs, **group.extra, KEY: ours}
