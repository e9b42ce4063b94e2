"""Reading model.json. docs/format.md describes the key that we add."""

from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from .._errors import CorruptModelError
from .._text import listing, quoted
from . import jsontext, limits
from .checksums import ShardChecksums, json_checksum
from .jsontext import Deferred, NotAModelError, resolved
from .record import Record
from .shards import check_distinct, check_order
from .specs import Layout, Spec, check_specs, is_count, known_sizes

KEY = "modelstow"
VERSION = 1

_ACCEPT_AN_EDIT = (
    f'if it was edited on purpose, delete each "checksum" under a "{KEY}" key in it, '
    "or load it with verify_checksums=False and save it again"
)


class ManifestGroup(NamedTuple):
    """One entry of `weightsManifest`: some weights, and the shards that hold their bytes."""

    paths: list[str]
    specs: list[Spec]
    layouts: list[Layout]
    extra: dict[str, Any]
    """The group's unknown keys."""
    checksums: list[ShardChecksums] | None = None
    """One for each path, if modelstow wrote the group."""
    tensor_sizes: list[int] | None = None
    """Known if modelstow wrote the group."""


class Manifest(NamedTuple):
    """A manifest that has been checked in full."""

    document: dict[str, Any]
    """The top-level keys, except `weightsManifest` and ours. The topology may be `Deferred`."""
    groups: list[ManifestGroup]
    topology: tuple[str, ShardChecksums | None] | None = None
    """The path and checksums of the file that holds a binary topology."""
    record: Record = Record()


class Outline(NamedTuple):
    """What can be told about a manifest even if its weights could not be loaded."""

    paths: list[str]
    """Its shards, and its binary topology."""
    has_topology: bool
    record: Record
    entries: dict[str, Any]
    """What we recorded about each of those files, by path and not yet checked."""

    @property
    def files(self) -> list[str]:
        """Every file that this version needs."""
        return [*self.paths, *(companion.path for companion in self.record.companions.values())]


def outline(data: bytes) -> Outline:
    document, groups = document_and_groups(data)
    ours = record_holder(document, groups).get(KEY)
    paths = [path for group in groups for path in _paths(group)]
    entries: dict[str, Any] = {}
    for group in groups:
        shards = group[KEY].get("shards") if isinstance(group.get(KEY), dict) else None
        if isinstance(shards, list):
            entries.update(zip(group["paths"], shards, strict=False))
    if topology := _topology_entry(ours):
        paths.append(topology["path"])
        entries[topology["path"]] = topology
    has_topology = bool(topology) or (document or {}).get("modelTopology") is not None
    return Outline(paths, has_topology, Record.parse(ours), entries)


def record_holder(document: dict[str, Any] | None, groups: list[dict[str, Any]]) -> dict[str, Any]:
    """The object under whose key the record is: the top level, or else the last group of a bare manifest."""
    return groups[-1] if document is None else document


def parse(data: bytes, *, verify_checksums: bool = True) -> Manifest:
    document, raw_groups = document_and_groups(data)
    record = Record.parse(record_holder(document, raw_groups).get(KEY))
    document = document or {}
    paths = [path for group in raw_groups for path in _paths(group)]
    weights = sum(len(specs) for group in raw_groups if isinstance(specs := group.get("weights"), list))
    limits.check(len(raw_groups), limits.SHARDS, "groups")
    limits.check(len(paths), limits.SHARDS, "shards")
    limits.check(weights, limits.WEIGHTS, "weights")
    groups = [_parse_group(group) for group in raw_groups]
    check_distinct(paths)

    ours = document.pop(KEY, None)
    topology = _topology_entry(ours)
    if not verify_checksums:
        return Manifest(document, groups, (topology["path"], None) if topology else None, record)
    _check_edits(document, ours, raw_groups)
    groups = [_with_checksums(group, raw.get(KEY)) for group, raw in zip(groups, raw_groups, strict=True)]
    return Manifest(
        document, groups, (topology["path"], ShardChecksums.parse(topology)) if topology else None, record
    )


def signature_in(document: dict[str, Any]) -> Any:
    """Return a graph model's signature. As in TF.js, one in the metadata wins."""
    metadata = document.get("userDefinedMetadata")
    older_form = metadata.get("signature") if isinstance(metadata, dict) else None
    return older_form if isinstance(older_form, dict) else document.get("signature")


def specs_checksum(specs: Any, index: int, group_count: int) -> str:
    """Return the checksum of a group's weight specs, and of its place among the groups."""
    return json_checksum([specs, index, group_count])


def topology_checksum(
    document: dict[str, Any], topology_entry: dict[str, Any] | None, has_groups: bool
) -> str:
    """Return the checksum of all that decides, beside the weights, what a model computes."""
    graphs = [
        resolved(document.get(key)) for key in ("modelTopology", "modelInitializer", "initializerSignature")
    ]
    binary = topology_entry.get("xxh3") if topology_entry else None
    return json_checksum([*graphs, signature_in(document), binary, has_groups])


def text_checksum(document: dict[str, Any], checksum: Any, has_groups: bool) -> str | None:
    """Return a checksum that ties `checksum` to a topology's text, so that a load need not parse it."""
    topology = document.get("modelTopology")
    if not isinstance(topology, Deferred):
        return None
    stand_in = [xxh3_64_hexdigest(topology.utf8), checksum]
    return topology_checksum({**document, "modelTopology": stand_in}, None, has_groups)


def document_and_groups(data: bytes) -> tuple[dict[str, Any] | None, list[dict[str, Any]]]:
    """Split a manifest's JSON. The document of a bare manifest is None, and a topology may be `Deferred`."""
    value = jsontext.parse(data, deferring="modelTopology")
    if isinstance(value, list) and value and all(isinstance(g, dict) and "paths" in g for g in value):
        return None, value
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


def _parse_group(raw: dict[str, Any]) -> ManifestGroup:
    check_order(raw["paths"])
    extra = {key: value for key, value in raw.items() if key not in ("paths", "weights", KEY)}
    return ManifestGroup(raw["paths"], *check_specs(raw.get("weights")), extra)


def _recorded_checksum(ours: Any) -> Any:
    if ours is None:
        return None
    if not isinstance(ours, dict) or ours.get("version") != VERSION:
        raise CorruptModelError(
            "its checksums are in a form that this release does not know; upgrade modelstow, "
            "or load with verify_checksums=False"
        )
    return ours.get("checksum")


def _check_edits(document: dict[str, Any], ours: Any, groups: list[dict[str, Any]]) -> None:
    for index, group in enumerate(groups):
        recorded = _recorded_checksum(group.get(KEY))
        if recorded is not None and recorded != specs_checksum(group["weights"], index, len(groups)):
            raise CorruptModelError(f"its weight specs have changed since it was saved; {_ACCEPT_AN_EDIT}")
    recorded = _recorded_checksum(ours)
    if recorded is not None and not _has_its_topology(document, ours, bool(groups)):
        raise CorruptModelError(
            f"its topology or signature has changed since it was saved; {_ACCEPT_AN_EDIT}"
        )


def _has_its_topology(document: dict[str, Any], ours: dict[str, Any], has_groups: bool) -> bool:
    recorded, binary = ours["checksum"], _topology_entry(ours)
    of_the_text = None if binary else text_checksum(document, recorded, has_groups)
    is_as_written = of_the_text is not None and of_the_text == ours.get("textChecksum")
    return is_as_written or recorded == topology_checksum(document, binary, has_groups)


def _with_checksums(group: ManifestGroup, ours: dict[str, Any] | None) -> ManifestGroup:
    if ours is None or ours.keys().isdisjoint(("shards", "checksum")):
        return group
    shards, strings = ours.get("shards"), ours.get("stringSizes") or []
    if isinstance(shards, list) and isinstance(strings, list) and len(shards) == len(group.paths):
        checksums = list(map(ShardChecksums.parse, shards))
        sizes = _with_string_sizes(group.layouts, strings) if strings else known_sizes(group.layouts)
        if sizes is not None and sum(sizes) == sum(shard.size for shard in checksums):
            return group._replace(checksums=checksums, tensor_sizes=sizes)
    raise CorruptModelError(
        f"the weights and paths of the group with shards {listing(group.paths, 1)} disagree with its "
        "recorded sizes; if it was edited on purpose, load with verify_checksums=False"
    )


def _with_string_sizes(layouts: list[Layout], recorded: list[Any]) -> list[int] | None:
    """Return every tensor's size, or None if the recorded ones are too few or are not sizes."""
    if len(recorded) < sum(layout.stored_as is None for layout in layouts) or not all(
        map(is_count, recorded)
    ):
        return None
    unused = map(int, recorded)
    return [next(unused) if layout.stored_as is None else layout.nbytes or 0 for layout in layouts]
