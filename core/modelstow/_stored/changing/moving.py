"""The checks that let a move delete its source."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ..._errors import ModelNotFoundError, ModelstowError, StorageError, UsageError
from ..._format.checksums import ShardChecksums
from ..._format.record import version_of
from ..._format.shards import MANIFEST, temporary_name
from ..._plugins.store import Upload
from ..._storage.errors import with_url
from ..._storage.progress import Progress
from ..._storage.reader import Reader, changed
from ..._text import quoted, shown
from ..._workers import run_all
from ..companions import read_beside
from ..finding import FoundModel, ManifestFile, read_if_present
from ..model import StoredFile, StoredModel
from ..reading.attempt import ModelReader
from ..reading.verifying import verify_file, verify_model
from ..results import SaveResult
from ..save_options import SaveOptions
from ..versions import read_history, warn_of_a_missing_history
from .carrying import CarriedVersion, versions_to_carry
from .draft import Draft, NamedFile
from .folder import Folder
from .named_files import own_files_of
from .save_attempt import Terms
from .saving import save_model
from .target import Readers, Target


def copy_and_verify(
    reader: ModelReader, files: Mapping[str, bytes], target: Target, options: SaveOptions, progress: Progress
) -> SaveResult:
    """The first half of a move: copy a model with its readers and its history, and read the copy back."""
    source = reader.model.found
    if source.storage.identity(reader.model.url) == target.storage.identity(target.url):
        raise _same_model(source)

    def check_occupant(occupant: FoundModel) -> None:
        if occupant.data == source.data and _is_one_file(reader.model, target):
            raise _same_model(source)
        _refuse_a_hidden_rename(source, target, occupant)

    home = Folder.of(source.home.storage, source.home.url)
    named = {name: NamedFile(data, home.storage.access(home.url_of(name))) for name, data in files.items()}
    record = reader.model.manifest.record
    terms = Terms(check_occupant, Readers.of(source), kept_versions_of(source), record.saved_at)
    options = replace(options, label=record.label)
    saved = save_model(replace(Draft.of_stored(reader, None), files=named), target, options, progress, terms)
    if saved.replaced and saved.replaced.version == version_of(saved.manifest):
        # Plain names gave the same manifest again, so a move the other way could not notice this one.
        raise with_url(UsageError, target.url, "it already held this model; use remove to delete the source")
    written = read_if_present(target.storage, target.url)
    if not (written and written.holds(saved.manifest)):
        raise _not_as_written(target.url)
    verify_model(ModelReader.of_manifest(written), Progress())
    _verify_kept_versions(written, len(terms.history))
    for name, data in files.items():
        if read_beside(target.storage, written.beside(name)) != data:
            raise _not_as_written(written.beside(name))
    return saved.result


def kept_versions_of(source: FoundModel) -> list[CarriedVersion]:
    manifest = source.manifest
    try:
        return versions_to_carry(manifest, read_history(manifest)) if manifest else []
    except ModelNotFoundError as error:
        latest = read_if_present(source.home.storage, source.home.url)
        if latest is None or latest.data != source.data:
            raise changed(source.home.url) from None
        warn_of_a_missing_history(error)
        return []


def _verify_kept_versions(manifest: ManifestFile, count: int) -> None:
    """Read back the first `count` kept versions. A file that several share is read once."""
    versions = versions_to_carry(manifest, read_history(manifest)[:count]) if count else []
    if len(versions) < count or any(kept.version != file.version for kept, file in versions):
        raise _not_as_written(manifest.url)
    entries = {}
    for _, file in versions:
        own_files_of(file)
        entries.update(file.outline().entries)
    files = [
        StoredFile(manifest.storage, manifest.beside(path), ShardChecksums.parse(entry))
        for path, entry in entries.items()
        if path not in manifest.outline().entries
    ]
    run_all(verify_file, files, manifest.storage.workers(manifest.latency))


def _not_as_written(url: str) -> ModelstowError:
    return with_url(StorageError, url, "it does not hold what was written, so the source stays")


def _same_model(source: FoundModel) -> ModelstowError:
    return with_url(UsageError, source.url, "the source and the target are the same model")


def _refuse_a_hidden_rename(source: FoundModel, target: Target, occupant: FoundModel) -> None:
    """Unlike `mv`, a move into a folder names the result model.json, so two such moves would meet."""
    name = source.storage.split(source.url)[1]
    if target.named_by_folder and name != MANIFEST:
        own_name = name if name.lower().endswith(".json") else f"{name.removesuffix('.pb')}.json"
        raise with_url(
            UsageError,
            occupant.url,
            f"the move would rename {quoted(name)} to {MANIFEST} and replace this model; name the target as "
            f"{shown(target.folder.url_of(own_name))} to keep both, or as {shown(target.url)} to replace it",
        )


def _is_one_file(source: StoredModel, target: Target) -> bool:
    """Equal manifests may be twins, or one file behind two addresses. A temporary file tells which."""
    home = Folder.of(source.found.storage, source.url)
    if target.name.lower() != home.storage.split(source.url)[1].lower() or not target.storage.can("delete"):
        return False
    name = temporary_name()
    target.storage.write(target.folder.url_of(name), Upload.of(b"\0"))
    try:
        with suppress(ModelNotFoundError), Reader(home.storage, home.url_of(name)):
            return True
        return False
    finally:
        target.storage.delete([target.folder.url_of(name)])
