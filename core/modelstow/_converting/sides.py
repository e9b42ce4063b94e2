"""Opening the source and the target of a conversion."""

import os

from .._errors import UsageError
from .._handlers.handler import Handler
from .._handlers.opening import Location, open_handler
from .._handlers.store import StoreHandler
from .._storage.archives import split_at_archive
from .._storage.opening import StorageOptions, scheme_and_url
from .._stored.finding import usual_url


def options_for(
    location: Location, own: StorageOptions | None, shared: StorageOptions | None
) -> StorageOptions | None:
    """One side is nearly always a local file, and the shared options are then meant for the other."""
    is_url = isinstance(location, str | os.PathLike) and scheme_and_url(location)[0] != "file"
    return shared if own is None and is_url else own


def open_side(location: Location, own: StorageOptions | None, shared: StorageOptions | None) -> Handler:
    return open_handler(location, options_for(location, own, shared))


def refuse_the_source_as_target(source: Handler, target: Handler) -> None:
    """A conversion cannot be undone, so it must not replace its original."""
    if (
        isinstance(source, StoreHandler)
        and isinstance(target, StoreHandler)
        and _place(source) == _place(target)
    ):
        raise UsageError(f"{target.name} is the model itself; write the result under another name")


def _place(handler: StoreHandler) -> str:
    """The manifest, or the archive that holds it."""
    manifest = usual_url(handler.storage, handler.url)
    return split_at_archive(handler.storage.identity(manifest))[0]
