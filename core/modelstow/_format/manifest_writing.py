"""Writing model.json."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import jsontext
from .checksums import ShardChecksums, checksums_of
from .manifest import (
    KEY,
    VERSION,
    document_and_groups,
    record_holder,
    specs_checksum,
    text_checksum,
    topology_checksum,
)
from .record import Record, version_of, with_history, without_nulls
from .shards import new_tag
from .specs import Spec

_NO_RECORD = Record()
_OF_THE_RECORD = ("commit", "savedAt", "label", "files", "history")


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
    checksums: dict[str, str]
    """By their keys in the manifest."""

    @classmethod
    def of(cls, document: dict[str, Any], *, has_groups: bool) -> Head:
        topology = document.get("modelTopology")
        graph = topology if isinstance(topology, bytes) else None
        if graph is not None:
            document = {**document, "modelTopology": None}
        text = jsontext.serialize(document)
        graph_entry = None if graph is None else checksums_of([graph]).to_json()
        checksum = topology_checksum(document, graph_entry, has_groups)
        of_the_text = text_checksum(jsontext.parse(text, deferring="modelTopology"), checksum, has_groups)
        checksums = without_nulls({"checksum": checksum, "textChecksum": of_the_text})
        return cls(text, graph, topology is not None, checksums)


def serialize(
    head: Head,
    groups: Sequence[WrittenGroup],
    topology: tuple[str, ShardChecksums] | None,
    *,
    record: Record = _NO_RECORD,
    prefer_bare: bool = False,
) -> bytes:
    """Return a manifest's text. With `prefer_bare`, a model of weights alone is only a list of groups."""
    entries = [_group_json(group, index, len(groups)) for index, group in enumerate(groups)]
    if prefer_bare and entries and head.text == b"{}":
        entries[-1][KEY] |= record.to_json()
        text = jsontext.serialize(entries)
    else:
        ours = {"version": VERSION, **head.checksums, **_topology_json(topology), **record.to_json()}
        text = jsontext.join_objects(head.text, jsontext.serialize({"weightsManifest": entries, KEY: ours}))
    return with_history(text, new_tag(), record.history) if record.history else text


def amend(data: bytes, record: Record, topology: tuple[str, ShardChecksums] | None = None) -> bytes:
    """Return the same version of any tool's manifest, with another record. No two results are equal.

    `topology` is the file that now holds the graph of a legacy model.
    """
    document, groups = document_and_groups(data)
    if topology:
        document = {**(document or {}), "modelTopology": None}
    if document is not None:
        document = {**jsontext.with_all_resolved(document), "weightsManifest": groups}
    holder = record_holder(document, groups)
    old = holder.pop(KEY, None)
    others = (
        {key: value for key, value in old.items() if key not in _OF_THE_RECORD}
        if isinstance(old, dict)
        else {}
    )
    holder[KEY] = {"version": VERSION, **others, **_topology_json(topology), **record.to_json()}
    text = json.dumps(groups if document is None else document, separators=(",", ":")).encode()
    return with_history(text, new_tag(), record.history, version_of(data))


def _topology_json(topology: tuple[str, ShardChecksums] | None) -> dict[str, Any]:
    return {"topology": {"path": topology[0], **topology[1].to_json()}} if topology else {}


def _group_json(group: WrittenGroup, index: int, group_count: int) -> dict[str, Any]:
    ours: dict[str, Any] = {
        "version": VERSION,
        "shards": [shard.to_json() for shard in group.shards.values()],
    }
    if group.string_sizes:
        ours["stringSizes"] = group.string_sizes
    ours["checksum"] = specs_checksum(group.specs, index, group_count)
    return {"paths": list(group.shards), "weights": group.specs, **group.extra, KEY: ours}
