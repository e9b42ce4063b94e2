"""Finding the files that a URL means."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from .._errors import AccessDeniedError, CorruptModelError, ModelNotFoundError, ModelstowError, StorageError
from .._format import limits, manifest
from .._format.jsontext import NotAModelError
from .._format.record import version_of
from .._format.shards import BARE_MANIFEST, LEGACY_TOPOLOGY, MANIFEST, tag_of
from .._plugins.file_format import FileFormat
from .._storage.errors import naming_file, with_url
from .._storage.reader import ChangedError, Reader, changed
from .._storage.storage import Storage
from .._storage.versions import confirming, current_version
from .._text import listing

_READS_OF_A_CHANGING_FILE = 10


@dataclass(frozen=True, repr=False)
class ManifestFile:
    """A manifest's bytes as they were read once, and what the reply told about the storage."""

    storage: Storage
    url: str
    data: bytes
    store_version: str | None
    """Such as an ETag."""
    ranged: bool
    ranges_are_safe: bool
    """Whether the store's ranges can be told to be of one version, and escape no checksum of its own."""
    latency: float

    @cached_property
    def version(self) -> str:
        return version_of(self.data)

    def beside(self, path: str) -> str:
        """The URL of a path in the manifest's folder."""
        return self.storage.join(self.storage.split(self.url)[0], path)

    def holds(self, data: bytes) -> bool:
        """Return whether this is the manifest `data`, to which `prune` may have added line ends."""
        return self.data.startswith(data) and not self.data[len(data) :].strip(b"\n")

    def confirm_unchanged(self) -> None:
        """Raise ChangedError if the file now has other bytes. They are fetched only if its version is new."""
        with confirming(self.url):
            has_its_version = current_version(self.storage, self.url) == self.store_version
            if not (has_its_version or read_manifest(self.storage, self.url).data == self.data):
                raise changed(self.url)

    def outline(self) -> manifest.Outline:
        """Raises CorruptModelError if the file is not a manifest."""
        return self._outline

    @cached_property
    def _outline(self) -> manifest.Outline:
        with naming_file(self.url):
            return manifest.outline(self.data)


class GraphFile(NamedTuple):
    """A `.pb` that was named by itself, or by the legacy layout."""

    url: str
    size: int | None
    version: str | None


class ArchiveFile(NamedTuple):
    """An archive, and what tells whether it has been replaced."""

    url: str
    settled_version: str | None
    head: bytes


class FoundModel(NamedTuple):
    """The files that stand for a model: a manifest, a `.pb`, or the legacy pair of both."""

    storage: Storage
    manifest: ManifestFile | None
    graph: GraphFile | None = None
    kept_by: str | None = None
    """The URL of the model in whose history it was found."""
    archive: ArchiveFile | None = None
    """The one that holds it."""

    @property
    def url(self) -> str:
        """The file by which a user names this model."""
        file = self.graph or self.manifest
        return file.url if file else ""

    @property
    def data(self) -> bytes:
        return self.manifest.data if self.manifest else b""

    @property
    def version(self) -> str | None:
        return self.manifest.version if self.manifest else None

    @property
    def home(self) -> ManifestFile | FoundModel:
        """What has the `storage` and the `url` beside which the model's other files are."""
        return self.manifest or self


class ForeignFile(NamedTuple):
    """Another library's file. For a format of folders, `url` is that of the main file."""

    format: FileFormat
    storage: Storage
    url: str
    archive: ArchiveFile | None = None

    def refusal(self) -> ModelstowError:
        if self.format.read:
            advice = "make one of it with `modelstow convert`"
        else:
            advice = (
                "modelstow only writes these, with `modelstow export`, so convert the model that it came from"
            )
        return with_url(NotAModelError, self.url, f"it is {self.format.title}, not a TF.js model; {advice}")


def names_a_file(storage: Storage, url: str) -> bool:
    """Return whether a URL surely names a model's file. Any other may name its folder."""
    return storage.split(url)[1].lower().endswith((".json", ".pb"))


def usual_url(storage: Storage, url: str) -> str:
    """Return the file that a URL names or, for a folder, its `model.json`."""
    return url if names_a_file(storage, url) else storage.join(storage.as_folder(url), MANIFEST)


def read_manifest(storage: Storage, url: str) -> ManifestFile:
    for _ in range(_READS_OF_A_CHANGING_FILE - 1):
        with suppress(ChangedError):
            return _read_manifest_once(storage, url)
    return _read_manifest_once(storage, url)


def _read_manifest_once(storage: Storage, url: str) -> ManifestFile:
    with Reader(storage, url) as reader, naming_file(url):
        reply = reader.first
        limits.check(reply.size or 0, limits.MANIFEST_BYTES, "bytes in a manifest")
        data = reader.read_up_to(limits.MANIFEST_BYTES + 1)
        limits.check(len(data), limits.MANIFEST_BYTES, "bytes in a manifest")
    ranges_are_safe = bool(reply.version) and not reply.weak and reply.checksum is None
    return ManifestFile(storage, url, data, reply.version, reply.ranged, ranges_are_safe, reader.latency)


def read_if_present(storage: Storage, url: str) -> ManifestFile | None:
    with suppress(ModelNotFoundError):
        return read_manifest(storage, url)
    return None


def find_graph(storage: Storage, url: str) -> GraphFile:
    try:
        with Reader(storage, url, 0, 1) as reader:
            return GraphFile(url, reader.first.size, reader.first.version)
    except ModelNotFoundError:
        raise with_url(ModelNotFoundError, url, "not found") from None


def find_model(storage: Storage, url: str) -> FoundModel:
    """Find the model that a URL means. docs/loading.md has the rules."""
    name = storage.split(url)[1].lower()
    if name.endswith(".pb"):
        return _by_its_graph(storage, url)
    if name.endswith(".json"):
        return FoundModel(storage, read_manifest(storage, url))
    if not name:
        return _in_folder(storage, url)
    guesses = [partial(_in_folder, storage, storage.as_folder(url)), partial(_if_manifest, storage, url)]
    failures: list[ModelstowError] = []
    for guess in reversed(guesses) if storage.name_first else guesses:
        try:
            return guess()
        except (ModelNotFoundError, AccessDeniedError, NotAModelError) as error:
            failures.append(error)
    raise next((error for error in failures if not isinstance(error, ModelNotFoundError)), failures[0])


def find_legacy(storage: Storage, folder: str) -> FoundModel | None:
    """Find a folder's `weights_manifest.json`, with its `tensorflowjs_model.pb` if it has one."""
    try:
        file = read_manifest(storage, storage.join(folder, BARE_MANIFEST))
    except ModelNotFoundError, AccessDeniedError:
        return None
    with suppress(ModelNotFoundError):
        graph = find_graph(storage, storage.join(folder, LEGACY_TOPOLOGY))
        return FoundModel(storage, file, None if _has_own_topology(file) else graph)
    return FoundModel(storage, file)


def _has_own_topology(file: ManifestFile) -> bool:
    with suppress(CorruptModelError):
        return file.outline().has_topology
    return False


def _if_manifest(storage: Storage, url: str) -> FoundModel:
    file = read_manifest(storage, url)
    file.outline()  # Raises if the file is something else.
    return FoundModel(storage, file)


def _by_its_graph(storage: Storage, url: str) -> FoundModel:
    folder, name = storage.split(url)
    graph = find_graph(storage, url)
    try:
        file = read_manifest(storage, storage.join(folder, BARE_MANIFEST))
    except ModelNotFoundError:
        if name == LEGACY_TOPOLOGY:
            raise
        return FoundModel(storage, None, graph)
    is_superseded = name == LEGACY_TOPOLOGY and _has_own_topology(file)
    return FoundModel(storage, file, None if is_superseded else graph)


def _in_folder(storage: Storage, folder: str) -> FoundModel:
    try:
        return FoundModel(storage, read_manifest(storage, storage.join(folder, MANIFEST)))
    except ModelNotFoundError as error:
        missing = error
    if legacy := find_legacy(storage, folder):
        return legacy
    if others := _json_names(storage, folder):
        raise ModelNotFoundError(f"{missing}; if the model is one of {listing(others, 5)}, name that file")
    raise missing


def _json_names(storage: Storage, folder: str) -> list[str]:
    with suppress(StorageError):
        names = storage.list_folder(folder) if storage.lists_cheaply else {}
        return sorted(
            name for name in names if name.endswith(".json") and name != MANIFEST and not tag_of(name)
        )
    return []
