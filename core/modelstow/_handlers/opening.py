"""From what a caller names to a Handler. Only this module asks what kind of backend it is."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

from .._errors import OptionError
from .._format.artifacts import ModelArtifacts
from .._plugins.backend import IOHandler
from .._storage.archives import is_archive_name, mentions_an_archive
from .._storage.opening import Opened, StorageOptions, UrlOrPath, open_url
from .._storage.progress import Progress
from .._stored.options import LoadOptions
from .cache.settings import cache_for, is_offline
from .handler import Handler, check_saveable
from .store import PostingHandler, StoreHandler

if TYPE_CHECKING:
    from .._stored.results import SaveResult

type Location = UrlOrPath | IOHandler


class Loader(Protocol):
    """The part of a Handler that the cache has too."""

    def load(self, options: LoadOptions, progress: Progress) -> ModelArtifacts: ...


class UrlHandler:
    """The IO handler that `get_handler` gives to callers."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    def load(self) -> ModelArtifacts:
        options = LoadOptions()
        return loader_for(self._handler, options).load(options, Progress())

    def save(self, artifacts: ModelArtifacts, /) -> SaveResult:
        from .._stored.save_options import SaveOptions

        check_saveable(artifacts)
        return self._handler.save(artifacts, SaveOptions(), Progress())

    def __repr__(self) -> str:
        return f"<IOHandler for {self._handler.name}>"


def open_handler(location: Location, storage_options: StorageOptions | None = None) -> Handler:
    if storage_options is not None and not isinstance(storage_options, Mapping):
        raise OptionError(f"storage_options must be a dict, not {type(storage_options).__name__}")
    if isinstance(location, str | os.PathLike):
        return _handler_for(open_url(location, dict(storage_options or {})))
    if not any(callable(getattr(location, method, None)) for method in ("load", "save")):
        raise OptionError(f"expected a URL, a path or an IO handler, not {type(location).__name__}")
    if storage_options:
        raise OptionError("an IO handler is already open, so it takes no storage_options")
    from .whole import WholeModelHandler

    return location._handler if isinstance(location, UrlHandler) else WholeModelHandler(location)


def _handler_for(opened: Opened) -> Handler:
    if not opened.has("read"):
        from .whole import WholeModelHandler

        return WholeModelHandler.of(opened)
    if opened.has("save") and not opened.has("write"):
        return PostingHandler(opened)
    handler = StoreHandler(opened)
    if mentions_an_archive(opened.url) and is_archive_name(handler.storage.split(handler.url)[1]):
        from .archive import ArchiveHandler

        return ArchiveHandler(opened)
    return handler


def loader_for(handler: Handler, options: LoadOptions) -> Loader:
    """Apply the options that say where a load reads from: a version, other shard URLs, and the cache."""
    handler = handler.at_version(options.version).with_shards_at(
        options.weight_path_prefix, options.weight_url_converter
    )
    if not isinstance(handler, StoreHandler):
        return handler
    if not handler.storage.remote:
        return replace(handler, offline=True) if is_offline(options.cache, options.offline) else handler
    settings = cache_for(options.cache, options.offline)
    if settings is None:
        return handler
    from .cache.handler import CachedHandler

    return CachedHandler(handler, settings)
