"""Replacing a manifest: the one step that makes a save happen."""

from __future__ import annotations

import errno
import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from .._errors import (
    AccessDeniedError,
    CorruptModelError,
    ModelNotFoundError,
    ModelstowError,
    StorageError,
    TargetExistsError,
    TransientError,
    UsageError,
)
from .._format import manifest
from .._plugins.store import Upload
from .._storage.errors import with_url
from .._storage.reader import read_manifest
from .._storage.storage import Storage
from .ownership import unshared
from .source import marks_of

log = logging.getLogger("modelstow")

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def _current(storage: Storage, url: str) -> bytes:
    with suppress(ModelNotFoundError):
        return read_manifest(storage, url)[0]
    return b""


class Publisher:
    """Creating one checks that the target may be replaced."""

    def __init__(self, storage: Storage, url: str, origin_ids: frozenset[str]) -> None:
        self._storage, self._url, self._origin_ids = storage, url, origin_ids
        self.folder = storage.split(url)[0]
        self.maybe_published = False
        self._previous, self._replaced_files = b"", list[str]()
        self._check_target()

    def _check_target(self) -> None:
        try:
            current = _current(self._storage, self._url)
            if current != self._previous:
                self._replaced_files = manifest.outline(current).paths if current else []
                self._previous = current
        except CorruptModelError:
            cause = "it exists and is not a model; choose another name, or delete it with another tool"
            raise with_url(TargetExistsError, self._url, cause) from None
        if current and self._origin_ids and self._origin_ids & marks_of(self._storage, self._url, current):
            cause = "only some weights were loaded from this model, so saving over it would lose the others"
            raise with_url(UsageError, self._url, cause)

    def listed(self) -> Collection[str] | None:
        with suppress(AccessDeniedError):
            return set(self._storage.list(self.folder, deep=False)) if self._storage.can("list") else None
        return None

    def _check_shards(self, shards: Collection[str]) -> None:
        present = self.listed() if shards else None
        if present is not None and (gone := [url for url in shards if url not in present]):
            cause = "it vanished before the save ended (was it pruned?), so the old model stays"
            raise with_url(StorageError, gone[0], cause)

    def publish(self, data: bytes, shards: Collection[str]) -> bool:
        """Return whether the manifest is known to be on stable storage.

        A write that fails may still have happened, and may already have been replaced by another writer,
        who deleted our shards. So look before repeating it.
        """
        storage, url = self._storage, self._url
        self._check_target()
        upload = replace(Upload.of(data), content_type="application/json")
        failures = 0
        while True:
            self._check_shards(shards)
            self.maybe_published = True
            try:
                storage.once(url, storage.send, url, upload)
                return True
            except ModelstowError as error:
                failures += 1
                try:
                    current = _current(storage, url)
                except ModelstowError:
                    raise error from None
                if current == data:
                    return isinstance(error, TransientError)
                refused = isinstance(error, AccessDeniedError | TargetExistsError | UsageError)
                if failures == 1 and (refused or getattr(error, "errno", None) in _NO_ROOM):
                    self.maybe_published = False
                if current != self._previous or not storage.pause(error, failures):
                    raise

    def delete_replaced(self) -> None:
        if self._storage.can("delete") and self._storage.can("list"):
            try:
                self._storage.delete(unshared(self._storage, self.folder, self._replaced_files))
            except ModelstowError as error:
                log.warning("The model was saved, but the shards that it replaced remain: %s", error)
