"""Finding the versions of a model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from .._errors import AccessDeniedError, CorruptModelError, ModelNotFoundError
from .._format import history as history_format
from .._format.history import History, KeptVersion
from .._format.shards import is_kept_name
from .._log import warn
from .._storage.errors import corrupt, with_url
from .._storage.storage import Storage
from .._text import Url, listing, quoted
from .finding import FoundModel, ManifestFile, read_manifest


@dataclass(frozen=True)
class VersionInfo:
    """One version of a stored model.

    Attributes:
        version: Text that names it.
        label: The name that its save gave to it.
        saved_at: When it was saved, by its writer's clock. None if its writer did not record that.
        current: Whether a load without `version` gives it.
        url: Its manifest. For the current version that is the model's own, which the next save replaces.
    """

    version: str
    label: str | None
    saved_at: datetime | None
    current: bool
    url: str


def manifest_of(found: FoundModel) -> ManifestFile:
    if found.manifest is None:
        raise with_url(ModelNotFoundError, found.url, "a graph without a manifest has no versions")
    return found.manifest


def history_name(manifest: ManifestFile | None) -> str | None:
    """A kept manifest still points to the history of its day, which does not count."""
    if manifest is None or is_kept_name(manifest.storage.split(manifest.url)[1]):
        return None
    return manifest.outline().record.history


def read_history(manifest: ManifestFile | None) -> History:
    """Raises ModelNotFoundError if the file is gone, as it is soon after the manifest has been replaced."""
    name = history_name(manifest)
    return read_history_at(manifest.storage, manifest.beside(name)) if manifest and name else ()


def read_history_at(storage: Storage, url: str) -> History:
    data = read_manifest(storage, url).data
    try:
        return history_format.parse(data)
    except CorruptModelError as error:
        raise corrupt(
            url, f"{error}; if you delete it, each kept version still loads from its own file"
        ) from None


def warn_of_a_missing_history(error: ModelNotFoundError) -> None:
    warn("The list of kept versions is missing, so only the current one is known: %s", error)


def is_called(manifest: ManifestFile | None, version_or_label: str) -> bool:
    return manifest is not None and version_or_label in (manifest.version, manifest.outline().record.label)


def kept_version(manifest: ManifestFile, history: History, wanted: str) -> KeptVersion:
    for kept in history:
        if kept.is_called(wanted):
            return kept
    current = manifest.outline().record.label or manifest.version
    known = dict.fromkeys([current, *(kept.label or kept.version for kept in history)])
    raise with_url(
        ModelNotFoundError, manifest.url, f"it has no version {quoted(wanted)}, only {listing(known)}"
    )


def find_version(find: Callable[[], FoundModel], wanted: str) -> FoundModel:
    """Find the current model if it is the wanted version, or else the kept one."""

    def choose(found: FoundModel) -> FoundModel:
        manifest = manifest_of(found)
        if is_called(manifest, wanted):
            return found
        kept = kept_version(manifest, read_history(manifest), wanted)
        file = read_manifest(manifest.storage, manifest.beside(kept.path))
        return FoundModel(manifest.storage, file, kept_by=manifest.url, archive=found.archive)

    return _on_a_steady_manifest(find, choose)


def list_versions(find: Callable[[], FoundModel]) -> list[VersionInfo]:
    try:
        return _on_a_steady_manifest(find, lambda found: _describe(found, read_history(found.manifest)))
    except ModelNotFoundError as error:
        found = find()
        warn_of_a_missing_history(error)
        return _describe(found, ())


def _describe(found: FoundModel, history: History) -> list[VersionInfo]:
    manifest = found.manifest
    if manifest is None:
        return []
    record = manifest.outline().record
    current = VersionInfo(manifest.version, record.label, _time(record.saved_at), True, Url(found.url))
    return [current] + [
        VersionInfo(kept.version, kept.label, _time(kept.saved_at), False, Url(manifest.beside(kept.path)))
        for kept in history
        if kept.version != manifest.version
    ]


def _time(text: str | None) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text or "")
    return None


def _on_a_steady_manifest[T](find: Callable[[], FoundModel], action: Callable[[FoundModel], T]) -> T:
    """Start over if a file is gone because the model was changed. Some servers call that forbidden."""
    found = find()
    while True:
        try:
            return action(found)
        except ModelNotFoundError, AccessDeniedError:
            earlier, found = found, find()
            if found.data == earlier.data:
                raise
