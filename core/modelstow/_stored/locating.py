"""Finding the model that a URL means, and following it when it is replaced."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal, TypeVar

from .._errors import AccessDeniedError, CorruptModelError, ModelNotFoundError, ModelstowError, StorageError
from .._format import limits, manifest
from .._format.jsontext import NotAModelError
from .._format.shards import BARE_MANIFEST, LEGACY_TOPOLOGY, MANIFEST
from .._storage.errors import naming_file, with_url
from .._storage.reader import ChangedError, read_manifest
from .._storage.spool import Spool
from .._storage.storage import Storage
from .._text import listing, shown
from .shard import Shard
from .source import Files, Placer, Source

T = TypeVar("T")

_RESTARTS, _RESTARTS_WITH_ONE_MANIFEST = 100, 3


def locate(storage: Storage, url: str, weights_manifest: str | Literal[False] | None = None) -> Files:
    name = storage.split(url)[1].lower()
    if weights_manifest is not None or name.endswith(".pb"):
        return _legacy(storage, url, weights_manifest)
    if name.endswith(".json"):
        return _manifest(storage, url)
    if not name:
        return _in_folder(storage, url)
    guesses = [partial(_in_folder, storage, storage.as_folder(url)), partial(_if_model, storage, url)]
    failures: list[ModelstowError] = []
    for guess in reversed(guesses) if storage.name_first else guesses:
        try:
            return guess()
        except (ModelNotFoundError, AccessDeniedError, NotAModelError) as error:
            failures.append(error)
    raise next((error for error in failures if not isinstance(error, ModelNotFoundError)), failures[0])


def _manifest(storage: Storage, url: str) -> Files:
    return Files(storage, url, *read_manifest(storage, url))


def _if_model(storage: Storage, url: str) -> Files:
    files = _manifest(storage, url)
    with naming_file(url):
        manifest.outline(files.data)
    return files


def _topology(storage: Storage, url: str) -> Shard:
    shard = Shard(storage, url, None, Spool(), limits.TOPOLOGY_BYTES)
    try:
        shard.measure()
    except ModelNotFoundError:
        raise with_url(ModelNotFoundError, url, "not found") from None
    return shard


def _legacy(storage: Storage, url: str, weights_manifest: str | Literal[False] | None) -> Files:
    folder, name = storage.split(url)
    topology = _topology(storage, url)
    if weights_manifest is not False:
        try:
            return replace(
                _manifest(storage, weights_manifest or storage.join(folder, BARE_MANIFEST)), topology=topology
            )
        except ModelNotFoundError:
            if weights_manifest or name == LEGACY_TOPOLOGY:
                raise
    return Files(storage, None, topology=topology)


def _in_folder(storage: Storage, folder: str) -> Files:
    try:
        return _manifest(storage, storage.join(folder, MANIFEST))
    except ModelNotFoundError as error:
        message = str(error)
    try:
        files = _manifest(storage, storage.join(folder, BARE_MANIFEST))
    except (ModelNotFoundError, AccessDeniedError):
        raise ModelNotFoundError(message + _suggestion(storage, folder)) from None
    with suppress(ModelNotFoundError):
        return replace(files, topology=_topology(storage, storage.join(folder, LEGACY_TOPOLOGY)))
    return files


def _suggestion(storage: Storage, folder: str) -> str:
    with suppress(StorageError):
        urls = storage.list(folder, deep=False) if storage.can("stow_list_folder") else []
        if names := [name for url in urls if (name := storage.split(url)[1]).endswith(".json")]:
            return f"; if the model is one of {listing(names, 5)}, name that file"
    return ""


def with_current(
    files: Files,
    relocate: Callable[[], Files],
    action: Callable[[Source], T],
    placer: Placer | None = None,
    *,
    verify_checksums: bool = True,
) -> T:
    """Run `action`, and again from the start if it fails because another writer replaced the model."""
    restarts = repeats = 0
    while True:
        source = Source(files, placer, verify_checksums=verify_checksums)
        source.manifest  # noqa: B018 - A bad manifest is final.
        try:
            with naming_file(source.url):
                return action(source)
        except MemoryError:
            raise ModelstowError(f"{shown(source.url)}: the model does not fit in memory") from None
        except (CorruptModelError, ChangedError) as error:
            try:
                latest = relocate()
            except ModelstowError:
                raise error from None
            restarts += 1
            if latest.data == files.data:
                repeats += 1
                if not isinstance(error, ChangedError) or repeats > _RESTARTS_WITH_ONE_MANIFEST:
                    raise
            elif restarts > _RESTARTS:
                raise with_url(
                    ChangedError, source.url, "it is replaced faster than it can be read"
                ) from None
            files = latest
