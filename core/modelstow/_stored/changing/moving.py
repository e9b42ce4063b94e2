"""The checks that let a move delete its source."""

from __future__ import annotations

from contextlib import suppress

from ..._errors import ModelNotFoundError, ModelstowError, StorageError, UsageError
from ..._format.shards import MANIFEST, temporary_name
from ..._plugins.store import Upload
from ..._storage.errors import with_url
from ..._storage.progress import Progress
from ..._storage.reader import Reader
from ..._text import quoted, shown
from ..finding import FoundModel, read_if_present
from ..model import StoredModel
from ..options import SaveOptions
from ..reading.attempt import ModelReader
from ..reading.verifying import verify_model
from ..results import SaveResult
from .draft import Draft
from .folder import Folder
from .saving import Terms, save_model
from .target import Readers, Target


def copy_and_verify(
    reader: ModelReader, target: Target, options: SaveOptions, progress: Progress
) -> SaveResult:
    """The first half of a move: copy a model with its readers, and read the copy back."""
    source = reader.model.found
    if source.storage.identity(reader.model.url) == target.storage.identity(target.url):
        raise _same_model(source)

    def check_occupant(occupant: FoundModel) -> None:
        if occupant.data == source.data and _is_one_file(reader.model, target):
            raise _same_model(source)
        _refuse_a_hidden_rename(source, target, occupant)

    terms = Terms(check_occupant, Readers.of(source))
    saved = save_model(Draft.of_stored(reader, None), target, options, progress, terms)
    if saved.replaced and saved.replaced.data == saved.manifest:
        # Plain names gave the same manifest again, so a move the other way could not notice this one.
        raise with_url(UsageError, target.url, "it already held this model; use remove to delete the source")
    written = read_if_present(target.storage, target.url)
    if not (written and written.holds(saved.manifest)):
        raise with_url(StorageError, target.url, "it does not hold what was written, so the source stays")
    verify_model(ModelReader(StoredModel.of(FoundModel(target.storage, written))), Progress())
    return saved.result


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
