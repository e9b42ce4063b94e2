"""The commit: the one step that changes what a stored model is.

Everything else that a change writes is invisible until the manifest names it. docs/architecture.md gives the
rules that callers keep.
"""

from __future__ import annotations

import enum
import errno
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from ..._errors import (
    AccessDeniedError,
    ModelNotFoundError,
    ModelstowError,
    StorageError,
    TargetExistsError,
    TransientError,
    UsageError,
)
from ..._format.shards import new_tag
from ..._plugins.store import Expected, Upload
from ..._storage.errors import with_url
from ..._storage.storage import Storage
from ..._workers import sleep
from ..finding import TOMBSTONE, ManifestFile, read_manifest_file
from .waiting import PATIENCE, polls

Plan: TypeAlias = Callable[[ManifestFile | None], Upload | None]
"""Given the current manifest, gives the one to put in its place, or None to delete it. It may raise."""

_MOST_CONFLICTS = 200
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class State(enum.Enum):
    """How far a commit has come."""

    UNCHANGED = enum.auto()
    """The manifest surely was not changed, so new files may be deleted."""
    IN_DOUBT = enum.auto()
    """A request may have changed it, or may still. Nothing may be deleted."""
    VISIBLE = enum.auto()
    """It was changed, but a power cut might bring the old one back. Nothing may be deleted."""
    DURABLE = enum.auto()
    """It was changed for good, so the files that only the old one named may be deleted."""


class Commit:
    """One change to the manifest at a URL. `base` is what was there when the change was last planned."""

    def __init__(self, storage: Storage, url: str, base: ManifestFile | None) -> None:
        self._storage, self._url, self._base = storage, url, base
        self.state = State.UNCHANGED

    @classmethod
    def begin(cls, storage: Storage, url: str) -> Commit:
        return cls(storage, url, _after_any_removal(storage, url, _read(storage, url)))

    @property
    def current(self) -> ManifestFile | None:
        """The manifest that the change replaces, if there is one."""
        return self._base if self._base and self._base.data and not self._base.is_tombstone else None

    def publish(self, plan: Plan) -> None:
        """Swap in what `plan` gives. If the manifest has changed meanwhile, plan again."""
        retries, conflicts = self._storage.new_retries(), 0
        while True:
            upload = plan(self.current)
            was_in_doubt, self.state = self.state is State.IN_DOUBT, State.IN_DOUBT
            failure: ModelstowError | None = None
            try:
                if self._swap(upload):
                    self.state = State.DURABLE
                    return
            except ModelstowError as error:
                failure = error

            # A request that failed may still have been carried out, so look before deciding anything.
            try:
                latest = _read(self._storage, self._url)
            except ModelstowError as error:
                raise failure or error from None
            if _is_result_of(upload, latest):
                durable = failure is None or isinstance(failure, TransientError)
                self.state = State.DURABLE if durable else State.VISIBLE
                return
            if not was_in_doubt and (failure is None or _is_refusal(failure)):
                self.state = State.UNCHANGED

            replaced = _data(latest) != _data(self._base)
            if replaced and self.state is State.IN_DOUBT and upload is not None:
                # Ours may have come between the two, and then its files are being deleted.
                raise failure or with_url(StorageError, self._url, _OVERTAKEN)
            if failure:
                retries.wait_or_raise(failure)
            else:
                conflicts += 1
                self._give_way(conflicts)
            self._base = _after_any_removal(self._storage, self._url, latest)

    def remove(self, check: Callable[[ManifestFile | None], None]) -> None:
        """Delete the manifest. `check` sees each manifest that would be deleted, and may raise."""
        if self._storage.swap_support(self._url) != "writes":
            self.publish(check)
            return
        # This service deletes without a condition. So swap in a tombstone, which other commits leave
        # alone for a while, and delete that.
        tombstone, planned_at = manifest_upload(b'%s"%s"}}' % (TOMBSTONE, new_tag().encode())), 0.0

        def plan(current: ManifestFile | None) -> Upload:
            nonlocal planned_at
            check(current)
            planned_at = time.monotonic()
            return tombstone

        self.publish(plan)
        if time.monotonic() - planned_at < PATIENCE / 2:
            with suppress(TransientError):  # A second try could meet a new model. A tombstone does no harm.
                self._storage.delete_once(self._url)

    def _swap(self, upload: Upload | None) -> bool:
        storage, url, base = self._storage, self._url, self._base
        if base is None and upload is None:
            return True
        if storage.swap_support(url) != "none":
            expected = Expected(data=base.data, version=base.version) if base else None
            return storage.swap_once(url, expected, upload)
        # The best that can be done here is to look again at the last moment.
        if _data(_read(storage, url)) != _data(base):
            return False
        if upload is None:
            storage.delete_once(url)
        else:
            storage.once(url, storage.send, url, upload)
        return True

    def _give_way(self, conflicts: int) -> None:
        if conflicts > _MOST_CONFLICTS:
            raise with_url(
                StorageError, self._url, "other writers keep changing it, so this change was not made"
            )
        sleep(random.uniform(0, 0.002 * conflicts))


_OVERTAKEN = (
    "a reply was lost, and another writer has changed the model since; this change may have been made"
)


def manifest_upload(data: bytes) -> Upload:
    return replace(Upload.of(data), content_type="application/json")


def _read(storage: Storage, url: str) -> ManifestFile | None:
    with suppress(ModelNotFoundError):
        return read_manifest_file(storage, url)
    return None


def _data(file: ManifestFile | None) -> bytes | None:
    return file.data if file else None


def _after_any_removal(storage: Storage, url: str, file: ManifestFile | None) -> ManifestFile | None:
    """Wait for a tombstone to be deleted. One that outlasts the wait was left by a process that died."""
    while file and file.is_tombstone:
        tombstone = file.data
        for _ in polls():
            file = _read(storage, url)
            if _data(file) != tombstone:
                break
        else:
            break
    return file


def _is_result_of(upload: Upload | None, file: ManifestFile | None) -> bool:
    if upload is None or file is None:
        return upload is None and file is None
    return file.data.startswith(b"".join(upload.chunks))  # `prune` may have added a line end.


def _is_refusal(error: ModelstowError) -> bool:
    refused = isinstance(error, AccessDeniedError | TargetExistsError | UsageError)
    return refused or getattr(error, "errno", None) in _NO_ROOM
