"""An immutable snapshot of a stored model."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from xxhash import xxh3_128_hexdigest

from .._errors import UsageError
from .._format import manifest
from .._format.checksums import ShardChecksums
from .._format.manifest import Manifest, ManifestGroup
from .._format.shards import inside_folder
from .._storage.errors import corrupt, naming_file, with_url
from .._storage.storage import Storage
from .._text import Url, quoted, redact
from .finding import FoundModel

if TYPE_CHECKING:
    from .._format.info import ModelInfo, Outliner

type ShardLocator = Callable[[str], tuple[Storage, str]]
"""Maps a path in a manifest to the storage and the URL of that shard."""


class StoredFile(NamedTuple):
    """Where a shard or a binary topology is, and what it should hold if that was recorded."""

    storage: Storage
    url: str
    checksums: ShardChecksums | None


class StoredGroup:
    """A group of weights, and the files that hold them."""

    def __init__(self, entry: ManifestGroup, files: tuple[StoredFile, ...]) -> None:
        self.entry, self.files = entry, files


class StoredModel(NamedTuple):
    """One version of a model: its checked manifest, and where each of its files is. It does no I/O."""

    found: FoundModel
    manifest: Manifest
    groups: tuple[StoredGroup, ...]
    topology: StoredFile | None

    @classmethod
    def of(
        cls, found: FoundModel, locate: ShardLocator | None = None, *, verify_checksums: bool = True
    ) -> StoredModel:
        parsed = _parse(found, verify_checksums)
        locate = locate or _beside_the_manifest(found)
        groups = []
        for entry in parsed.groups:
            checksums: Sequence[ShardChecksums | None] = entry.checksums or [None] * len(entry.paths)
            files = (
                StoredFile(*locate(path), sums) for path, sums in zip(entry.paths, checksums, strict=True)
            )
            groups.append(StoredGroup(entry, tuple(files)))
        topology = None
        if found.graph:
            topology = StoredFile(found.storage, found.graph.url, None)
        elif parsed.topology:
            path, topology_checksums = parsed.topology
            topology = StoredFile(*locate(path), topology_checksums)
        return cls(found, parsed, tuple(groups), topology)

    @property
    def url(self) -> str:
        """The file to blame for a fault of the model as a whole."""
        return self.found.home.url

    @property
    def files(self) -> list[StoredFile]:
        shards = [file for group in self.groups for file in group.files]
        return [*shards, self.topology] if self.topology else shards

    def info(self) -> ModelInfo:
        return _info(self.found, self.manifest)


def describe_found(found: FoundModel, outliner: Outliner | None = None) -> ModelInfo:
    """Describe a model, wherever its paths may lead."""
    return _info(found, _parse(found, verify_checksums=True), outliner)


def _info(found: FoundModel, parsed: Manifest, outliner: Outliner | None = None) -> ModelInfo:
    from .._format.info import describe

    return describe(
        Url(found.url), parsed, found.version, outliner, binary_topology=bool(found.graph or parsed.topology)
    )


def _parse(found: FoundModel, verify_checksums: bool) -> Manifest:
    if found.manifest is None:
        return Manifest({}, [])
    with naming_file(found.manifest.url):
        return manifest.parse(found.manifest.data, verify_checksums=verify_checksums)


def _beside_the_manifest(found: FoundModel) -> ShardLocator:
    home = found.home
    storage, folder = home.storage, home.storage.split(home.url)[0]
    return lambda path: (storage, storage.join(folder, checked_path(home.url, path)))


def checked_path(manifest_url: str, path: str) -> str:
    normal = inside_folder(path)
    if normal is None:
        cause = f"the shard path {quoted(redact(path))} leads outside the model's folder"
        raise corrupt(manifest_url, f"{cause}; if you trust it, map it with weight_url_converter")
    return normal


def short_hash(value: str | bytes) -> str:
    return xxh3_128_hexdigest(value.encode(errors="surrogatepass") if isinstance(value, str) else value)


def origin_ids_of(found: FoundModel) -> frozenset[str]:
    """Hashes of where a manifest is and of what it says. Two models that share either are the same."""
    home = found.home
    places = [home.storage.identity(url) for url in (home.url, found.kept_by) if url]
    return frozenset([*map(short_hash, places), short_hash(found.data)])


def refuse_a_part_over_its_whole(origin_ids: frozenset[str], occupant: FoundModel, url: str) -> None:
    """Refuse to replace a model with some of its own weights."""
    if origin_ids and origin_ids & origin_ids_of(occupant):
        cause = "only some weights were loaded from this model, so saving over it would lose the others"
        raise with_url(UsageError, url, cause)
