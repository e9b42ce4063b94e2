"""Any Store, with defaults for the abilities that it lacks, retries, and our errors."""

from __future__ import annotations

import io
import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from .._errors import ModelNotFoundError, ModelstowError, TargetExistsError, TransientError, UsageError
from .._plugins.store import Download, Upload
from .._workers import CPUS, Workers, checkpoint, run_all, sleep
from .errors import names_its_file, translate, with_url

T = TypeVar("T")

_RETRIES = 4
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 0.2, 10.0, 60.0
# Beyond this wait for a reply, more connections hide more latency than their threads cost.
_FAR = 0.008
_NEAR_WORKERS, _MOST_WORKERS = min(CPUS + 1, 16), 64


def workers_for(storages: Iterable[Storage]) -> Workers:
    """Enough for the slowest storage, within the limit of each."""
    each = [storage.workers for storage in storages]
    most = min(workers.most for workers in each)
    return Workers(max(workers.first for workers in each), most).at_most(most)


def guarded(url: str, options: Mapping[str, Any], call: Callable[..., T], *arguments: Any) -> T:
    """Call into a backend once."""
    try:
        return call(*arguments)
    except MemoryError:
        raise
    except Exception as error:
        if names_its_file(error):
            raise
        failure = translate(error, url, options)
    checkpoint()
    raise failure  # Out here, so that the original does not become its context.


class Storage:
    def __init__(self, store: Any, options: Mapping[str, Any]) -> None:
        self.store = store
        self.options = options
        self.remote: bool = getattr(store, "stow_remote", True)
        self.name_first: bool = getattr(store, "stow_name_first", False)
        self.latency = 0.0

    @property
    def far(self) -> bool:
        return self.remote and self.latency > _FAR

    @property
    def workers(self) -> Workers:
        most = getattr(self.store, "stow_concurrency", _MOST_WORKERS)
        return Workers(most if self.far else _NEAR_WORKERS, most).at_most(most)

    def can(self, ability: str) -> bool:
        return callable(getattr(self.store, ability, None))

    def require(self, url: str, verb: str, *abilities: str) -> None:
        if lacking := [ability for ability in abilities if not self.can(ability)]:
            raise with_url(UsageError, url, f"cannot {verb} here: this storage has no {' or '.join(lacking)}")

    def pause(self, error: ModelstowError, failures: int) -> bool:
        """Wait before another try, or return False if there should be none."""
        if not isinstance(error, TransientError) or error.retry_after > _LONGEST_RETRY_AFTER:
            return False
        if failures > getattr(self.store, "stow_retries", _RETRIES):
            # A streamed copy's source fails inside the target's call, which must not retry it again.
            error.retry_after = math.inf
            return False
        backoff = min(_FIRST_PAUSE * 2 ** min(failures - 1, 10), _LONGEST_PAUSE) * random.uniform(0.5, 1)
        sleep(max(backoff, error.retry_after))
        return True

    def once(self, url: str, call: Callable[..., T], *arguments: Any) -> T:
        return guarded(url, self.options, call, *arguments)

    def retried(self, url: str, call: Callable[..., T], *arguments: Any) -> T:
        failures = 0
        while True:
            try:
                return self.once(url, call, *arguments)
            except ModelstowError as error:
                failures += 1
                if not self.pause(error, failures):
                    raise

    def normalize(self, url: str) -> str:
        return self.once(url, self.store.stow_normalize, url) if self.can("stow_normalize") else url

    def split(self, url: str) -> tuple[str, str]:
        if self.can("stow_split"):
            folder, name = self.once(url, self.store.stow_split, url)
            return folder, name
        cut = url.rfind("/") + 1
        return url[:cut], url[cut:]

    def join(self, folder: str, path: str) -> str:
        return (
            self.once(folder, self.store.stow_join, folder, path) if self.can("stow_join") else folder + path
        )

    def as_folder(self, url: str) -> str:
        folder, name = self.split(url)
        return self.join(folder, f"{name}/") if name else folder

    def identity(self, url: str) -> str:
        return self.once(url, self.store.stow_identity, url) if self.can("stow_identity") else url

    def start_download(self, url: str, start: int, stop: int | None) -> Download:
        """Unguarded: the caller owns the retries, which go on into the body."""
        if self.can("stow_download"):
            download: Download = self.store.stow_download(url, start, stop)
            return download
        data = self.store.read(url)
        return Download(stream=io.BytesIO(data), size=memoryview(data).nbytes, ranged=False)

    def send(self, url: str, upload: Upload) -> None:
        """Unguarded: the caller owns the retries, which need fresh chunks."""
        if self.can("stow_upload"):
            self.store.stow_upload(url, upload)
            return
        if upload.exclusive:
            with suppress(FileNotFoundError):
                self.start_download(url, 0, 1).stream.close()
                raise TargetExistsError("it already exists")
        self.store.write(url, b"".join(upload.chunks))

    def delete(self, urls: Sequence[str]) -> None:
        def delete_one(url: str) -> None:
            with suppress(ModelNotFoundError):
                self.retried(url, self.store.delete, url)

        if len(urls) > 1 and self.can("stow_delete_many"):
            self.retried(self.split(urls[0])[0], self.store.stow_delete_many, urls)
        else:
            run_all(delete_one, urls, self.workers)

    def list(self, folder: str, *, deep: bool) -> Sequence[str]:
        shallow = not deep and self.can("stow_list_folder")
        lister = self.store.stow_list_folder if shallow else self.store.list
        try:
            urls: Sequence[str] = self.retried(folder, lambda: sorted(lister(folder)))
        except ModelNotFoundError:
            return []
        return urls if deep or shallow else [url for url in urls if self.split(url)[0] == folder]
