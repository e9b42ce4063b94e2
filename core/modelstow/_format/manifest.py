"""Reading and writing model.json. docs/format.md describes the key that we add."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._errors import CorruptModelError
from .._text import listing, quoted
from . import jsontext, limits
from .checksums import ShardChecksums
from .jsontext import NotAModelError
from .shards import check_order
from .specs import Layout, Spec, as_tfjs_reads, check_specs, is_count

_KEY = "modelstow"
_VERSION = 1


@dataclass(frozen=True)
class ManifestGroup:
    paths: list[str]
    specs: list[Spec]
    layouts: list[Layout]
    extra: dict[str, Any]
    records: list[ShardChecksums] | None = None
    tensor_sizes: list[int] | None = None
    """Known if the sizes of the string tensors were recorded."""


@dataclass(frozen=True)
class Manifest:
    document: dict[str, Any]
    """The top-level keys, but for `weightsManifest` and ours."""
    groups: list[ManifestGroup]
    topology: tuple[str, ShardChecksums | None] | None = None
    """The file that holds a binary topology."""


def _outline(data: bytes) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    value = jsontext.parse(data)
    if isinstance(value, list) and value and all(isinstance(g, dict) and "paths" in g for g in value):
        return {}, value
    if not isinstance(value, dict) or all(
        value.get(key) is None for key in ("weightsManifest", "modelTopology")
    ):
        raise NotAModelError("it is not a TF.js model: it has no modelTopology and no weightsManifest")
    groups = value.pop("weightsManifest", None)
    if groups is not None and not (isinstance(groups, list) and all(isinstance(g, dict) for g in groups)):
        raise CorruptModelError("its weightsManifest must be a list of groups")
    return value, groups or []


def _paths(group: dict[str, Any]) -> list[str]:
    paths = group.get("paths")
    if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        raise CorruptModelError(f"the paths of a group must be a list of names, not {quoted(paths)}")
    limits.check(max(map(len, paths), default=0), limits.PATH_CHARACTERS, "characters in a path")
    return paths


def _topology_entry(ours: Any) -> dict[str, Any] | None:
    entry = ours.get("topology") if isinstance(ours, dict) else None
    if entry is not None and not (isinstance(entry, dict) and isinstance(entry.get("path"), str)):
        raise CorruptModelError("the record of its binary topology is malformed")
    return entry


def signature_in(document: dict[str, Any]) -> Any:
    """Return a graph model's signature. As in TF.js, one in the metadata wins."""
    metadata = document.get("userDefinedMetadata")
    older_form = metadata.get("signature") if isinstance(metadata, dict) else None
    return older_form if isinstance(older_form, dict) else document.get("signature")


def named_files(data: bytes) -> list[str]:
    """The paths in a manifest, even one whose weights we could not load."""
    document, groups = _outline(data)
    entry = _topology_entry(document.get(_KEY))
    return [path for group in groups for path in _paths(group)] + ([entry["path"]] if entry else [])


def parse(data: bytes, *, verify_checksums: bool = True) -> Manifest:
    document, groups = _outline(data)
    limits.check(len(groups), limits.SHARDS, "groups")
    limits.check(sum(len(_paths(group)) for group in groups), limits.SHARDS, "shards")
    weights = sum(len(specs) for group in groups if isinstance(specs := group.get("weights"), list))
    limits.check(weights, limits.WEIGHTS, "weights")
    ours, topology = document.pop(_KEY, None), None
    if entry := _topology_entry(ours):
        topology = (
            entry["path"],
            ShardChecksums.parse(entry) if verify_checksums and _is_known(ours) else None,
        )
    return Manifest(document, [_parse_group(group, verify_checksums) for group in groups], topology)


def _is_known(ours: Any) -> bool:
    if ours is not None and (not isinstance(ours, dict) or ours.get("version") != _VERSION):
        raise CorruptModelError(
            "its checksums are in a form that this release does not know; upgrade modelstow, "
            "or load with verify_checksums=False"
        )
    return ours is not None


def _parse_group(raw: dict[str, Any], verify_checksums: bool) -> ManifestGroup:
    check_order(raw["paths"])
    extra = {key: value for key, value in raw.items() if key not in ("paths", "weights", _KEY)}
    group = ManifestGroup(raw["paths"], *check_specs(raw.get("weights")), extra)
    if not verify_checksums or not _is_known(raw.get(_KEY)):
        return group
    shards, strings = raw[_KEY].get("shards"), raw[_KEY].get("stringSizes") or []
    if isinstance(shards, list) and isinstance(strings, list) and len(shards) == len(group.paths):
        records, unused = list(map(ShardChecksums.parse, shards)), iter(strings)
        sizes = [next(unused, -1) if layout.stored_as is None else layout.nbytes for layout in group.layouts]
        valid = [int(size) for size in sizes if size is not None and is_count(size)]
        if len(valid) == len(sizes) and sum(valid) == sum(record.size for record in records):
            return replace(group, records=records, tensor_sizes=valid)
    raise CorruptModelError(
        f"the weights and paths of the group with shards {listing(group.paths, 1)} disagree with its "
        "recorded sizes; if it was edited on purpose, load with verify_checksums=False"
    )


def group_json(
    paths: Sequence[str],
    records: Sequence[ShardChecksums],
    specs: Sequence[Spec],
    string_sizes: Sequence[int],
    extra: dict[str, Any],
    *,
    for_tfjs: bool = True,
) -> dict[str, Any]:
    ours: dict[str, Any] = {"version": _VERSION, "shards": [record.to_json() for record in records]}
    if string_sizes:
        ours["stringSizes"] = string_sizes
    return {
        "paths": paths,
        "weights": list(map(as_tfjs_reads, specs)) if for_tfjs else specs,
        **extra,
        _KEY: ours,
    }


def split_topology(document: dict[str, Any]) -> tuple[dict[str, Any], memoryview | None]:
    """Take out a binary topology, which needs a file of its own."""
    topology = document.get("modelTopology")
    if not isinstance(topology, bytes):
        return document, None
    return {**document, "modelTopology": None}, memoryview(topology)


def serialize(
    document: dict[str, Any],
    groups: list[dict[str, Any]],
    topology: tuple[str, ShardChecksums] | None,
    *,
    bare: bool,
) -> bytes:
    if bare and groups and not document:
        return jsontext.serialize(groups)
    whole = {**document, "weightsManifest": groups}
    if topology:
        whole[_KEY] = {"version": _VERSION, "topology": {"path": topology[0], **topology[1].to_json()}}
    return jsontext.serialize(whole)
