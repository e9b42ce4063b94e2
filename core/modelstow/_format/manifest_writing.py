"""Writing model.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import jsontext
from .checksums import ShardChecksums
from .manifest import KEY, VERSION, specs_checksum, topology_checksum
from .specs import Spec


@dataclass(frozen=True)
class WrittenGroup:
    """A group of weights whose shards have been written."""

    shards: Mapping[str, ShardChecksums]
    """By path, in order."""
    specs: Sequence[Spec]
    string_sizes: Sequence[int]
    extra: dict[str, Any]


def split_topology(document: dict[str, Any]) -> tuple[dict[str, Any], bytes | None]:
    """Return a private copy of a document as plain JSON, and its binary topology, which needs a file."""
    topology = document.get("modelTopology")
    if not isinstance(topology, bytes):
        return jsontext.plain_copy(document), None
    return jsontext.plain_copy({**document, "modelTopology": None}), topology


def serialize(
    document: dict[str, Any],
    groups: Sequence[WrittenGroup],
    topology: tuple[str, ShardChecksums] | None,
    *,
    commit: str | None = None,
    prefer_bare: bool = False,
) -> bytes:
    """Return a manifest's text. With `prefer_bare`, a model of weights alone is only a list of groups."""
    entries = [_group_json(group, index, len(groups)) for index, group in enumerate(groups)]
    about_the_commit = {"commit": commit} if commit else {}
    if prefer_bare and entries and not document:
        entries[0][KEY] |= about_the_commit
        return jsontext.serialize(entries)
    ours: dict[str, Any] = {"version": VERSION, **about_the_commit}
    if topology:
        path, checksums = topology
        ours["topology"] = {"path": path, **checksums.to_json()}
    ours["checksum"] = topology_checksum(document, ours.get("topology"), bool(groups))
    return jsontext.serialize({**document, "weightsManifest": entries, KEY: ours})


def _group_json(group: WrittenGroup, index: int, group_count: int) -> dict[str, Any]:
    ours: dict[str, Any] = {
        "version": VERSION,
        "shards": [shard.to_json() for shard in group.shards.values()],
    }
    if group.string_sizes:
        ours["stringSizes"] = group.string_sizes
    ours["checksum"] = specs_checksum(group.specs, index, group_count)
    return {"paths": list(group.shards), "weights": group.specs, **group.extra, KEY: ours}
