"""What object stores have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import groupby

import modelstow
from modelstow.plugin import Download, Upload

from ._reading import read_all

TRY_ANON = 'for a public bucket, pass storage_options={"anon": True} or -o anon=true'
FINGERPRINT = "modelstow-fingerprint"
"""The metadata key that shows an object to be, still, what we uploaded."""


def bucket_and_key(url: str) -> tuple[str, str]:
    """Keys are not web URLs: `?`, `#` and `%` in them are ordinary characters."""
    bucket, _, key = url.partition("://")[2].partition("/")
    if not bucket:
        raise modelstow.UsageError("the URL names no bucket")
    if "@" in bucket or (":" in bucket and "@" in key):
        raise modelstow.UsageError("credentials belong in storage_options or the environment, not in the URL")
    return bucket, key


def batches_of_keys(urls: Sequence[str], size: int) -> Iterator[tuple[str, Sequence[str]]]:
    for bucket, pairs in groupby(map(bucket_and_key, urls), key=lambda pair: pair[0]):
        keys = [key for _, key in pairs]
        yield from ((bucket, keys[at : at + size]) for at in range(0, len(keys), size))


class BucketStore(ABC):
    @abstractmethod
    def stow_download(self, url: str, start: int, stop: int | None) -> Download: ...

    @abstractmethod
    def stow_upload(self, url: str, upload: Upload) -> None: ...

    @abstractmethod
    def _keys(self, bucket: str, prefix: str, delimiter: str) -> Iterator[str]: ...

    def stow_normalize(self, url: str) -> str:
        return "{}://{}/{}".format(url.partition("://")[0], *bucket_and_key(url))

    def read(self, url: str) -> bytes:
        return read_all(self.stow_download(url, 0, None))

    def write(self, url: str, data: bytes) -> None:
        self.stow_upload(url, Upload.of(data))

    def list(self, url: str) -> Iterator[str]:
        return self._urls(url, "")

    def stow_list_folder(self, url: str) -> Iterator[str]:
        return self._urls(url, "/")

    def _urls(self, url: str, delimiter: str) -> Iterator[str]:
        bucket, prefix = bucket_and_key(url)
        root = url.removesuffix(prefix)
        # Consoles mark a folder with an empty object whose key ends in a slash.
        try:
            yield from (root + key for key in self._keys(bucket, prefix, delimiter) if not key.endswith("/"))
        except FileNotFoundError:  # The core would take this for an empty folder.
            raise OSError("there is no such bucket") from None
