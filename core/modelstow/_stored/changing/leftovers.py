"""Finding the tagged files that no manifest names, and since when they have been unused."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from ..._format.shards import tag_of
from ..._storage.storage import Storage
from ..._workers import run_all
from .cleanup import targets_of_links
from .folder import Folder, Listing
from .neighbours import Usage, possible_manifests, read_usage
from .notes import Kind, kind_of, read_note

Times: TypeAlias = Mapping[str, float | None]
"""When each file arrived, by URL and by the store's clock. None if the store cannot tell."""


class Leftover(NamedTuple):
    """A file of ours that no model uses."""

    name: str
    unused_since: float | None
    """None if nothing tells."""
    was_published: bool
    """If it was, then no save that is still running can publish it again."""


class DatedNote(NamedTuple):
    """A note in a folder, with the best time that is known for it."""

    url: str
    kind: Kind
    files: frozenset[str]
    time: float


class FolderReport(NamedTuple):
    """What `prune` needs to know about one folder."""

    folder: Folder
    listing: Listing
    leftovers: list[Leftover]
    notes: list[DatedNote]
    tombstones: list[str]
    doubtful: str | None
    """The URL of a file that may be a manifest, but cannot be read as one."""


def listings_of(storage: Storage, times: Times) -> dict[Folder, Listing]:
    listings: dict[Folder, Listing] = defaultdict(dict)
    for url in sorted(times):
        folder, name = storage.split(url)
        listings[Folder(storage, folder)][name] = url
    return listings


def survey(storage: Storage, times: Times) -> list[FolderReport]:
    """Report on each folder that has files of ours.

    The manifests are read after `times` was listed, so a save that ends in between is seen.
    """
    listings = listings_of(storage, times)
    ours = [
        folder for folder, files in listings.items() if any(tag_of(name) or kind_of(name) for name in files)
    ]
    with_our_files = set(ours)
    manifests = [
        files[name]
        for folder, files in listings.items()
        for name in possible_manifests(files)
        if folder in with_our_files or ".json" in name.lower()
    ]
    usage, notes = storage.side_by_side(
        lambda: read_usage(storage, manifests if ours else []),
        lambda: [_read_notes(folder, listings[folder], times) for folder in ours],
    )
    return [
        _report(folder, listings[folder], usage, own, times) for folder, own in zip(ours, notes, strict=True)
    ]


def _report(
    folder: Folder, listing: Listing, usage: Usage, notes: list[DatedNote], times: Times
) -> FolderReport:
    here = set(listing.values())
    unused = [name for name in listing if tag_of(name) and name not in usage.names]
    if unused and (targets := targets_of_links(folder, listing, usage, ())):
        unused = [name for name in unused if folder.storage.identity(listing[name]) not in targets]

    # Each of these is a moment at which a file may still have been wanted. The latest counts.
    of_save: dict[str | None, list[float | None]] = defaultdict(list)
    for name, url in listing.items():
        of_save[tag_of(name)].append(times[url])
    last_of_save = {tag: _latest(*moments) for tag, moments in of_save.items()}
    last_save_without_notes = _latest(*(times[url] for url in here.intersection(usage.without_commit)))
    noted: dict[str, float] = {}
    published: set[str] = set()
    for note in sorted(notes, key=lambda note: note.time):
        if note.kind is not Kind.DELETING:
            noted.update(dict.fromkeys(note.files, note.time))
        if note.kind is Kind.REPLACED:
            published |= note.files

    leftovers = [
        Leftover(
            name,
            _latest(last_of_save[tag_of(name)], noted.get(name, last_save_without_notes)),
            name in published,
        )
        for name in unused
    ]
    doubtful = min(here.intersection(usage.doubtful), default=None)
    return FolderReport(
        folder, listing, leftovers, notes, sorted(here.intersection(usage.tombstones)), doubtful
    )


def _read_notes(folder: Folder, listing: Listing, times: Times) -> list[DatedNote]:
    kinds = {url: kind for name, url in listing.items() if (kind := kind_of(name))}
    notes = run_all(lambda url: read_note(folder.storage, url), list(kinds), folder.storage.workers())
    return [
        DatedNote(url, kind, note.files, times[url] or note.written)
        for (url, kind), note in zip(kinds.items(), notes, strict=True)
        if note
    ]


def _latest(*moments: float | None) -> float | None:
    return max((moment for moment in moments if moment is not None), default=None)
