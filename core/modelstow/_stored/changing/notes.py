"""Notes: small hidden files through which saves and clean-ups tell each other about shards."""

from __future__ import annotations

import enum
import json
import logging
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from ..._errors import AccessDeniedError, ModelNotFoundError, ModelstowError, StorageError, TransientError
from ..._format import limits
from ..._format.shards import new_tag
from ..._plugins.store import Access, Upload
from ..._storage.reader import Reader
from ..._storage.storage import Storage
from .folder import Folder, Listing
from .waiting import polls

log = logging.getLogger("modelstow")


class Kind(enum.Enum):
    """What a note says about the files that it names."""

    REPLACED = "replaced"
    """They were published, and a save with `keep_previous` replaced them now."""
    UNUSED = "unused"
    """No model was seen to use them now. It is written where nothing else tells their age."""
    DELETING = "deleting"
    """They are about to be deleted, so no save may rely on them."""


class Note(NamedTuple):
    """The names in a note, and the time at which it was written, by its writer's clock."""

    files: frozenset[str]
    written: float


_NAME = re.compile(r"\.modelstow\.[0-9a-f-]{28}\.(replaced|unused|deleting)")


def kind_of(name: str) -> Kind | None:
    """None if the file is not a note."""
    found = _NAME.fullmatch(name)
    return Kind(found[1]) if found else None


def write_note(folder: Folder, kind: Kind, files: Collection[str], access: Access | None = None) -> str:
    """Return the note's URL."""
    url = folder.url_of(f".modelstow.{new_tag()}.{kind.value}")
    data = json.dumps({"time": time.time(), "files": sorted(files)}).encode()
    folder.storage.write(url, replace(Upload.of(data), access=access, flushed_later=True))
    return url


def read_note(storage: Storage, url: str) -> Note | None:
    """Return None if the note is gone. One that is damaged, or is not ours to read, names nothing."""
    try:
        with Reader(storage, url) as reader:
            fields = json.loads(reader.read_up_to(limits.MANIFEST_BYTES))
        return Note(frozenset(fields["files"]), float(fields["time"]))
    except ModelNotFoundError:
        return None
    except (AccessDeniedError, ValueError, LookupError, TypeError, RecursionError):
        return Note(frozenset(), 0.0)


@contextmanager
def announcing_deletion(folder: Folder, files: Collection[str]) -> Iterator[str | None]:
    """Warn the saves that are running. Inside, read the manifests again, and delete what none of them names.

    A save looks for such notes after its swap. So either the deleter sees the save's manifest, or the save
    sees the note or the gap. Gives the note's URL.
    """
    url = None
    try:
        url = write_note(folder, Kind.DELETING, files)
    except TransientError:
        raise
    except StorageError as error:  # A full disk must not keep anyone from deleting.
        log.debug("Deleting without a note: %s", error)
    # After a failure the note stays, since a request to delete may still be on its way.
    yield url
    if url:
        with suppress(ModelstowError):
            folder.storage.delete([url])


class Survival(NamedTuple):
    """What has become of a save's files."""

    listing: Listing
    missing: list[str]
    doomed_by: str | None
    """The URL of a note that still announces the deletion of one."""

    @property
    def is_whole(self) -> bool:
        return not self.missing and self.doomed_by is None


def look_for(folder: Folder, names: Collection[str]) -> Survival | None:
    """List a folder, once no deletion of `names` is under way. None if the storage will not list."""
    if not folder.storage.can("list"):
        return None
    try:
        survival = _look_once(folder, names)
        for _ in polls() if survival.doomed_by else ():
            survival = _look_once(folder, names)
            if survival.doomed_by is None:
                break
    except AccessDeniedError:
        return None
    return survival


def _look_once(folder: Folder, names: Collection[str]) -> Survival:
    listing = folder.list()
    missing = [name for name in names if name not in listing]
    for name, url in listing.items():
        if name.endswith(Kind.DELETING.value) and kind_of(name) and names and not missing:
            note = read_note(folder.storage, url)
            # A note that has just gone may have been about these files, and then the listing is stale.
            if note is None or not note.files.isdisjoint(names):
                return Survival(listing, missing, url)
    return Survival(listing, missing, None)
