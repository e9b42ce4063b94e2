"""Finding the model in an archive."""

from .._errors import CorruptModelError, ModelNotFoundError, UsageError
from .._format.jsontext import NotAModelError
from .._format.shards import BARE_MANIFEST, LEGACY_TOPOLOGY, MANIFEST, inside_folder, tag_of
from .._plugins.choice import file_format_for_name, folder_formats
from .._storage.archives.store import ArchiveStore
from .._storage.errors import with_url
from .._storage.storage import Storage
from .._text import listing, quoted
from .finding import ArchiveFile, ForeignFile, FoundModel, find_model, read_manifest

_MOST_LISTED = 50


class Archive:
    """An opened archive."""

    def __init__(self, storage: Storage, url: str) -> None:
        store = ArchiveStore(storage, url)
        self.url, self.root, self.storage = url, store.root, Storage(store, {})
        self._file = ArchiveFile(url, store.settled_version, store.head)
        self.paths = sorted(member.removeprefix(self.root) for member in store.list(self.root))

    def locate(self, path: str = "") -> FoundModel | ForeignFile:
        """Find the only model at or below a path. Other libraries' files count if there is no model."""
        wanted = inside_folder(path) if path else ""
        paths = [one for one in self.paths if not wanted or one == wanted or one.startswith(f"{wanted}/")]
        if wanted is None or (wanted and not paths):
            raise with_url(ModelNotFoundError, self.root + path, "the archive has no such file or folder")
        paths = [one for one in paths if "/._" not in f"/{one}"]  # macOS adds a note for each file.
        if wanted and (usual := f"{wanted}/{MANIFEST}") in paths:
            paths = [usual]
        models = [one for one in paths if self._is_manifest(one, is_named=one == wanted)]
        match models or [one for one in paths if self._foreign(one) or _is_graph(one)]:
            case [only]:
                found = self._foreign(only) or find_model(self.storage, self.root + self._name_of(only))
                return found._replace(archive=self._file)
            case []:
                raise with_url(ModelNotFoundError, self.url, f"it holds no model, but only {listing(paths)}")
            case several:
                raise with_url(
                    UsageError,
                    self.url,
                    f"it holds {len(several)} models: {listing(several, _MOST_LISTED)}; choose one by adding "
                    f"its path, as in {quoted(self.root.rstrip('/').rpartition('/')[2] + '/' + several[0])}",
                )

    def _is_manifest(self, path: str, *, is_named: bool) -> bool:
        """A damaged one counts, so that its own error is shown."""
        name = path.rpartition("/")[2]
        if not name.lower().endswith(".json"):
            return False
        if is_named or name == MANIFEST:
            return True
        try:
            return not tag_of(name) and bool(read_manifest(self.storage, self.root + path).outline())
        except NotAModelError:
            return False
        except CorruptModelError:
            return "model" in name or "manifest" in name

    def _name_of(self, path: str) -> str:
        """A legacy model goes by its graph."""
        graph = path.removesuffix(BARE_MANIFEST) + LEGACY_TOPOLOGY
        return graph if graph in self.paths else path

    def _foreign(self, path: str) -> ForeignFile | None:
        name = path.rpartition("/")[2]
        kind = next((one for one in folder_formats() if one.main_file == name), None)
        if kind is None and not name.lower().endswith(".pb"):
            kind = file_format_for_name(name)
        return None if kind is None else ForeignFile(kind, self.storage, self.root + path)


def _is_graph(path: str) -> bool:
    """A SavedModel's other `.pb` files are no graphs."""
    return path.lower().endswith(".pb") and not path.endswith(("fingerprint.pb", "keras_metadata.pb"))
