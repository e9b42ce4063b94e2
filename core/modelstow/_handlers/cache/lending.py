"""Taking the shards that a new version shares with a cached one from the disk."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from ..._errors import ModelstowError
from ..._format.checksums import ShardChecksums
from ..._format.shards import MANIFEST
from ..._storage.opening import open_storage
from ..._stored.finding import find_model
from ..._stored.model import StoredFile, StoredGroup, StoredModel
from .entries import Entry


def files_on_disk(entries: Iterable[Entry]) -> dict[ShardChecksums, StoredFile]:
    """The files of some entries, by content. They are checked when they are read, like any shard."""
    files = {}
    for entry in entries:
        with suppress(ModelstowError):
            model = StoredModel.of(find_model(*open_storage(entry.path / MANIFEST)))
            files.update({file.checksums: file for file in model.files if file.checksums})
    return files


def with_lent_files(model: StoredModel, on_disk: Mapping[ShardChecksums, StoredFile]) -> StoredModel:
    def nearest(file: StoredFile) -> StoredFile:
        return on_disk.get(file.checksums, file) if file.checksums else file

    groups = tuple(StoredGroup(group.entry, tuple(map(nearest, group.files))) for group in model.groups)
    return model._replace(groups=groups, topology=model.topology and nearest(model.topology))
