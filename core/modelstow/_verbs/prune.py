"""Removing the shards that crashed saves and `keep_previous` leave behind."""

from __future__ import annotations

import logging
import time
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import pairwise

from .._errors import OptionError
from .._format.shards import time_of
from .._stored.ownership import names_in_use
from .._text import Url, quoted, shown
from .places import Location, StorageOptions, open_place

log = logging.getLogger("modelstow")


def prune(
    url: Location,
    *,
    grace: float | timedelta = timedelta(days=1),
    dry_run: bool = False,
    storage_options: StorageOptions | None = None,
) -> list[str]:
    """Delete the tagged shards below a folder that no manifest there names. Other files are never touched.

    Args:
        url: A folder, or a manifest for its folder.
        grace: A time, or seconds. It spares saves in progress and shards that browsers may still want,
            so it counts from the start of the next save in the same folder, if there was one. In a folder
            with several `.json` files, it counts from the latest.
        dry_run: Delete nothing.
        storage_options: The backend's options.

    Returns:
        The URLs that were deleted or, with `dry_run`, would be.
    """
    seconds = grace.total_seconds() if isinstance(grace, timedelta) else grace
    if not isinstance(seconds, int | float) or not seconds >= 0:
        raise OptionError(f"grace must be a timedelta or seconds, and not negative, not {quoted(grace)}")
    place = open_place(url, storage_options)
    storage = place.storage
    storage.require(place.address, "prune", "delete", "list")
    folder, name = storage.split(place.address)
    deadline = time.time() - seconds
    urls = storage.list(
        folder if name.lower().endswith(".json") else storage.as_folder(place.address), deep=True
    )

    tagged: dict[str, dict[str, float]] = defaultdict(dict)
    for found in urls:
        folder, name = storage.split(found)
        if (began := time_of(name)) is not None:
            tagged[folder][found] = began
    manifests = Counter(folder for folder, name in map(storage.split, urls) if name.lower().endswith(".json"))
    expired = [
        found
        for folder, files in tagged.items()
        for found in _expired(files, deadline, manifests[folder] > 1)
    ]
    # The manifests are read after the listing, so that a save which ends in between is seen.
    near = [
        found for found in urls if (parts := storage.split(found))[0] in tagged or ".json" in parts[1].lower()
    ]
    used, unreadable = names_in_use(storage, near if expired else [])
    for folder in unreadable.keys() & tagged.keys():
        log.warning("%s may be a damaged manifest, so its folder is not pruned", shown(unreadable[folder]))
    doomed = [
        found
        for found in expired
        if (parts := storage.split(found))[0] not in unreadable and parts[1] not in used
    ]
    if not dry_run:
        storage.delete(doomed)
    return list(map(Url, doomed))


def _expired(files: dict[str, float], deadline: float, shared: bool) -> list[str]:
    saves = sorted({began for url, began in files.items() if ".modelstow." not in url})
    # Among several models, the next save may have been of another one.
    replaced_at = dict.fromkeys(saves, max(saves, default=0)) if shared else dict(pairwise(saves))
    return [url for url, began in files.items() if replaced_at.get(began, began) <= deadline]
