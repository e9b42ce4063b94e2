"""Deleting files that a running save may be about to rely on.

The deleter writes a note, reads the manifests again, and only then deletes. A save lists its folder after
its swap. So either the deleter sees the save's manifest, or the save sees the note or the gap.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ..._errors import AccessDeniedError, ModelstowError, StorageError, TransientError
from ..._workers import sleep
from .folder import Folder, Listing
from .notes import Kind, kind_of, read_note, write_note

_PATIENCE = 10.0
"""The seconds for which a save waits for an announced deletion to end."""


@contextmanager
def announcing_deletion(folder: Folder, files: Collection[str]) -> Iterator[str | None]:
    """Keep a note in the folder for the length of a block. Gives its URL, or None if none can be written."""
    url = None
    try:
        url = write_note(folder, Kind.DELETING, files) if folder.storage.can("write") else None
    except TransientError:
        raise
    except StorageError:
        pass  # A full disk must not keep anyone from deleting.
    # After a failure the note stays, since a request to delete may still be on its way.
    yield url
    if url:
        with suppress(ModelstowError):
            folder.storage.delete([url])


class Survival(NamedTuple):
    """What has become of a save's shards."""

    listing: Listing
    missing: list[str]
    doomed_by: str | None
    """The URL of a note that still announces the deletion of one."""

    @property
    def is_whole(self) -> bool:
        return not self.missing and self.doomed_by is None


def look_for(folder: Folder, shards: Collection[str], manifest: str) -> Survival | None:
    """List a folder, once no deletion of a model's files is under way. None if the storage will not list."""
    if not folder.storage.can("list"):
        return None
    wanted, waited, pause = {*shards, manifest}, 0.0, 0.01
    while True:
        try:
            listing = folder.list()
        except AccessDeniedError:
            return None
        announced = _announcements(folder, listing, wanted)
        if not announced or waited >= _PATIENCE:
            break
        sleep(pause)
        waited, pause = waited + pause, min(2 * pause, 1.0)
    # Deleting a manifest is one request, so a move that has not ended by now has died.
    of_dead_moves = [url for url, files in announced.items() if files == {manifest}]
    if of_dead_moves and folder.storage.can("delete"):
        folder.storage.delete(of_dead_moves)
    doomed_by = next((url for url in announced if url not in of_dead_moves), None)
    return Survival(listing, [name for name in shards if name not in listing], doomed_by)


def _announcements(folder: Folder, listing: Listing, wanted: set[str]) -> dict[str, set[str]]:
    """Map the URL of each note that announces the deletion of some `wanted` files to those files."""
    announced = {}
    for name, url in listing.items():
        if kind_of(name) is Kind.DELETING:
            note = read_note(folder.storage, url)
            # A note that has just gone may have been about any of them, and then the listing is stale.
            if files := wanted if note is None else wanted & note.files:
                announced[url] = files
    return announced
