"""The Cloud Storage Store."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import modelstow
from modelstow.plugin import Download, Expected, Upload

from .._buckets import FINGERPRINT, BucketStore, ListedObject, batches_of_keys, bucket_and_key
from .._web import RETRIES, TIMEOUT, check_timeout_and_retries
from .acl import Acl

if TYPE_CHECKING:
    from .api import Api

_GOOGLE = "https://storage.googleapis.com"
_DELETES_PER_REQUEST = 100
_NO_OBJECT = "0"
"""The generation that a condition gives for an object that must not exist."""


def _object_path(url: str) -> str:
    return "b/{}/o/{}".format(*(quote(part, safe="") for part in bucket_and_key(url)))


class GcsStore(BucketStore):
    """Objects in Google Cloud Storage. The options are spelt as in gcsfs."""

    def __init__(
        self,
        url: str,
        *,
        endpoint_url: str | None = None,
        token: Any = None,
        project: str | None = None,
        anon: bool = False,
        requester_pays: bool = False,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
    ) -> None:
        emulator = os.getenv("STORAGE_EMULATOR_HOST", "").removeprefix("default")
        endpoint = (endpoint_url or emulator or _GOOGLE).rstrip("/")
        # Only the emulator's variable may leave TLS out in silence, since a token would travel in the clear.
        self._endpoint = (
            endpoint if "://" in endpoint else f"{'https' if endpoint_url else 'http'}://{endpoint}"
        )
        if self._endpoint.startswith("http://"):
            self.stow_concurrency = 4  # An emulator, which may serve one request at a time and drop a queue.
        # As in Google's own client, an emulator needs no credentials.
        self._token = "anon" if anon or (token is None and emulator and not endpoint_url) else token
        if requester_pays and not project:
            raise modelstow.UsageError("requester_pays needs the project that pays")
        self._user_project, self._timeout = project if requester_pays else None, timeout
        check_timeout_and_retries(timeout, retries)
        self.stow_retries = retries

    @cached_property
    def _api(self) -> Api:
        from .api import Api

        return Api(self._endpoint, self._token, self._user_project, self._timeout)

    def stow_identity(self, url: str) -> str:
        return f"{self._endpoint}/{url.partition('://')[2]}"

    def stow_download(self, url: str, start: int, stop: int | None) -> Download:
        return self._api.download(_object_path(url), start, stop)

    def stow_upload(self, url: str, upload: Upload) -> None:
        from .uploads import put

        put(self._api, *bucket_and_key(url), upload, _NO_OBJECT if upload.exclusive else None)

    def stow_swap(self, url: str, expected: Expected | None, upload: Upload | None) -> bool:
        from .uploads import put

        generation = expected.version if expected else _NO_OBJECT
        if not (generation and generation.isdigit()):
            raise OSError("the service sent no generation for it")
        if upload is None:
            with suppress(FileExistsError, FileNotFoundError):
                self._api.call("DELETE", _object_path(url), {"ifGenerationMatch": generation})
                return True
            return False
        with suppress(FileExistsError):
            put(self._api, *bucket_and_key(url), upload, generation)
            return True
        return False

    def _is_the_original_service(self) -> bool:
        return self._endpoint == _GOOGLE

    def stow_access(self, url: str) -> Acl | None:
        # The reply has no ACL if the bucket has uniform access, or if we may not see it.
        found = self._api.call("GET", _object_path(url), {"projection": "full", "fields": "acl"})
        entries = frozenset((entry["entity"], entry["role"]) for entry in found.get("acl") or [])
        return Acl(bucket_and_key(url)[0], entries) if entries else None

    def stow_copy(self, source: str, target: str, upload: Upload) -> bool:
        from .uploads import object_settings

        with suppress(FileNotFoundError):
            found = self._api.call("GET", _object_path(source))
            if ((found.get("metadata") or {}).get(FINGERPRINT), int(found["size"])) == (
                upload.fingerprint,
                upload.size,
            ):
                path, progress = f"{_object_path(source)}/rewriteTo/{_object_path(target)}", dict[str, Any]()
                while not progress.get("done"):
                    query = {
                        "sourceGeneration": found["generation"],
                        "rewriteToken": progress.get("rewriteToken"),
                    }
                    progress = self._api.call(
                        "POST", path, query, object_settings(bucket_and_key(target)[0], upload)
                    )
                return True
        return False

    def delete(self, url: str) -> None:
        self._api.call("DELETE", _object_path(url))

    def stow_delete_many(self, urls: Sequence[str]) -> None:
        for bucket, keys in batches_of_keys(urls, _DELETES_PER_REQUEST):
            self._api.delete_batch([_object_path(f"gs://{bucket}/{key}") for key in keys])

    def _objects(self, bucket: str, prefix: str, delimiter: str) -> Iterator[ListedObject]:
        query = {
            "prefix": prefix,
            "delimiter": delimiter,
            "fields": "items(name,updated,generation),nextPageToken",
        }
        page: dict[str, Any] = {"nextPageToken": ""}
        while (token := page.get("nextPageToken")) is not None:
            page = self._api.call("GET", f"b/{quote(bucket, safe='')}/o", {**query, "pageToken": token})
            for item in page.get("items", []):
                yield ListedObject(item["name"], item.get("updated"), item.get("generation"))
