"""Looking at stored models, and removing them."""

from __future__ import annotations

from datetime import timedelta

from .._errors import OptionError
from .._format.info import ModelInfo
from .._handlers.opening import Location, open_handler
from .._storage.opening import StorageOptions
from .._storage.progress import ProgressOption, reporting
from .._text import Url, quoted


def inspect(source: Location, *, storage_options: StorageOptions | None = None) -> ModelInfo:
    """Describe a model from its manifest. No weights are read, except from a backend of whole models."""
    return open_handler(source, storage_options).inspect()


def verify(
    source: Location, *, progress: ProgressOption = None, storage_options: StorageOptions | None = None
) -> ModelInfo:
    """Read a whole model without keeping it, and raise what `load` would raise.

    Unless the result is `checksummed`, only sizes and structure could be checked.
    """
    with reporting(progress) as reporter:
        return open_handler(source, storage_options).verify(reporter)


def list_models(url: Location, *, storage_options: StorageOptions | None = None) -> dict[str, ModelInfo]:
    """Describe every model below a folder, by URL. It finds manifests whose names end in `.json`."""
    return {info.url: info for info in open_handler(url, storage_options).list_models()}


def remove(
    source: Location, *, dry_run: bool = False, storage_options: StorageOptions | None = None
) -> list[str]:
    """Delete a model's manifest, then the shards in its folder that no other manifest there names.

    Returns:
        The URLs that were deleted or, with `dry_run`, would be.
    """
    return list(map(Url, open_handler(source, storage_options).remove(dry_run=dry_run)))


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
        grace: How long a file must have been unused, as a timedelta or in seconds. For the shards that
            `keep_previous` kept, it counts from the save that replaced them. For the shards of a save that
            crashed, it counts from when the last of them was stored.
        dry_run: Delete nothing.
        storage_options: The backend's options.

    Returns:
        The URLs that were deleted or, with `dry_run`, would be.
    """
    seconds = grace.total_seconds() if isinstance(grace, timedelta) else grace
    if not isinstance(seconds, int | float) or not seconds >= 0:
        raise OptionError(f"grace must be a timedelta or seconds, and not negative, not {quoted(grace)}")
    return list(map(Url, open_handler(url, storage_options).prune(seconds, dry_run=dry_run)))
