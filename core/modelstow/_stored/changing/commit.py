"""The commit: the one step that changes what a stored model is.

Everything else that a change writes is invisible until the manifest names it. docs/architecture.md gives the
rules that callers keep.
"""

from __future__ import annotations

import enum
import errno
import random
from collections.abc import Callable
from typing import TypeAlias

from ..._errors import (
    AccessDeniedError,
    ModelstowError,
    StorageError,
    TargetExistsError,
    TransientError,
    UsageError,
)
from ..._plugins.store import Access, Expected, Upload
from ..._storage.errors import with_url
from ..._storage.storage import Storage
from ..._workers import sleep
from ..finding import ManifestFile, read_if_present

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
    """One change to the manifest at a URL. `base` is what the change is planned against."""

    def __init__(self, storage: Storage, url: str, base: ManifestFile | None) -> None:
        self._storage, self._url = storage, url
        self.base = base
        self.state = State.UNCHANGED

    @classmethod
    def begin(cls, storage: Storage, url: str) -> Commit:
        return cls(storage, url, read_if_present(storage, url))

    def publish(self, plan: Plan) -> None:
        """Swap in what `plan` gives. If the manifest has changed meanwhile, plan again."""
        retries, conflicts = self._storage.new_retries(), 0
        while True:
            upload = plan(self.base)
            failure = self._try(upload)
            if self.state in (State.DURABLE, State.VISIBLE):
                return
            if failure:
                retries.wait_or_raise(failure)
                continue
            conflicts += 1
            if conflicts > _MOST_CONFLICTS:
                raise with_url(
                    StorageError, self._url, "other writers keep changing it, so it was left alone"
                )
            sleep(random.uniform(0, 0.002 * conflicts))

    def _try(self, upload: Upload | None) -> ModelstowError | None:
        """Ask for the swap once, update `state` and `base`, and return the storage's error if it gave one."""
        was_in_doubt, failure = self.state is State.IN_DOUBT, None
        self.state = State.IN_DOUBT
        try:
            if self._swap(upload):
                self.state = State.DURABLE
                return None
        except ModelstowError as error:
            failure = error

        # This request, or an earlier one whose reply was lost, may have been carried out after all.
        try:
            latest = read_if_present(self._storage, self._url)
        except ModelstowError as error:
            raise failure or error from None
        if _is_result_of(upload, latest):
            durable = failure is None or isinstance(failure, TransientError)
            self.state = State.DURABLE if durable else State.VISIBLE
            return None
        if not was_in_doubt and (failure is None or _is_refusal(failure)):
            self.state = State.UNCHANGED
        elif upload is not None and _data(latest) != _data(self.base):
            # Ours may have come between the two, and then its files are being deleted.
            cause = "a reply was lost and another writer has replaced the model, perhaps after this change"
            raise failure or with_url(StorageError, self._url, cause)
        self.base = latest
        return failure

    def _swap(self, upload: Upload | None) -> bool:
        storage, url, base = self._storage, self._url, self.base
        support = storage.swap_support(url)
        if support == "full" or (support == "writes" and upload is not None):
            return storage.swap_once(url, Expected(base.data, base.store_version) if base else None, upload)
        # The best that can be done here is to look again at the last moment.
        if _data(read_if_present(storage, url)) != _data(base):
            return False
        if upload is None:
            storage.delete_once(url)
        else:
            storage.once(url, storage.send, url, upload)
        return True


def manifest_upload(data: bytes, access: Access | None) -> Upload:
    return Upload(chunks=[memoryview(data)], size=len(data), content_type="application/json", access=access)


def _data(file: ManifestFile | None) -> bytes | None:
    return file.data if file else None


def _is_result_of(upload: Upload | None, file: ManifestFile | None) -> bool:
    if upload is None or file is None:
        return upload is None and file is None
    return file.holds(b"".join(upload.chunks))


def _is_refusal(error: ModelstowError) -> bool:
    refused = isinstance(error, AccessDeniedError | TargetExistsError | UsageError)
    return refused or getattr(error, "errno", None) in _NO_ROOM
