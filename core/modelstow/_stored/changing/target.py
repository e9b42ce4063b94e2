"""Where a save goes, what it would replace there, and who may read the result."""

from contextlib import suppress
from typing import NamedTuple

from ..._errors import (
    AccessDeniedError,
    CorruptModelError,
    ModelNotFoundError,
    ModelstowError,
    StorageError,
    TargetExistsError,
    UsageError,
)
from ..._format.shards import BARE_MANIFEST, LEGACY_TOPOLOGY, inside_folder, tag_of
from ..._plugins.choice import file_format_for_name
from ..._plugins.store import Access
from ..._storage.errors import with_url
from ..._storage.storage import Storage
from ..finding import FoundModel, ManifestFile, find_graph, find_legacy, usual_url
from .folder import Folder


class Target(NamedTuple):
    """The manifest that a save writes."""

    storage: Storage
    url: str
    named_by_folder: bool
    """Whether the caller named the folder, and so means whichever model the folder holds."""

    @classmethod
    def of(cls, storage: Storage, url: str) -> Target:
        storage.require(url, "save", "write")
        if kind := file_format_for_name(storage.split(url)[1]):
            writer = "`modelstow export` writes one" if kind.is_writable else "modelstow does not write one"
            advice = "name a folder, with a final /, or a .json file"
            raise with_url(UsageError, url, f"this is a name for {kind.title}, and {writer}; {advice}")
        manifest_url = usual_url(storage, url)
        if tag_of(storage.split(url)[1]):
            raise with_url(UsageError, url, "this name is of a kept version, which never changes")
        return cls(storage, manifest_url, named_by_folder=manifest_url != url)

    @property
    def folder(self) -> Folder:
        return Folder.of(self.storage, self.url)

    @property
    def name(self) -> str:
        return self.storage.split(self.url)[1]

    def occupant(self, current: ManifestFile | None) -> FoundModel | None:
        """Return the model that a save would replace, given the file that is at `url` now."""
        if current is None or not current.data:
            return self._legacy_model() if self.named_by_folder else None
        try:
            current.outline()
        except CorruptModelError:
            raise self.not_a_model() from None
        if self.name == BARE_MANIFEST:
            with suppress(ModelNotFoundError, AccessDeniedError):
                graph = find_graph(self.storage, self.folder.url_of(LEGACY_TOPOLOGY))
                return FoundModel(self.storage, current, graph)
        return FoundModel(self.storage, current)

    def _legacy_model(self) -> FoundModel | None:
        with suppress(CorruptModelError):  # Then the file only has a manifest's name.
            legacy = find_legacy(self.storage, self.folder.url)
            if legacy and legacy.manifest and legacy.manifest.outline():
                return legacy
        return None

    def not_a_model(self) -> ModelstowError:
        cause = "it exists and is not a model; choose another name, or delete it with another tool"
        return with_url(TargetExistsError, self.url, cause)


class Readers(NamedTuple):
    """Who can read a model's manifest, and who can read its shards. None is the storage's default."""

    manifest: Access | None = None
    shards: Access | None = None

    @classmethod
    def of(cls, found: FoundModel | None) -> Readers:
        if found is None:
            return cls()
        home = found.home
        of_manifest = home.storage.access(home.url)
        paths = found.manifest.outline().paths if found.manifest and of_manifest else []
        first_path = next(filter(None, map(inside_folder, paths)), None)
        of_shard = None
        if first_path is not None:
            with suppress(StorageError):  # A damaged model may be replaced too.
                of_shard = home.storage.access(Folder.of(home.storage, home.url).url_of(first_path))
        return cls(of_manifest, of_shard or of_manifest)

    def within(self, other: Readers) -> Readers:
        """Those who are readers in both."""
        return Readers(both(self.manifest, other.manifest), both(self.shards, other.shards))


def both(first: Access | None, second: Access | None) -> Access | None:
    return first & second if first and type(first) is type(second) else first or second
