"""The Cloud Storage Store."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import modelstow
from modelstow.plugin import Download, Expected, Upload

from .._buckets import BucketStore, ListedObject, bucket_and_key, settings_text
from .._web import RETRIES, TIMEOUT, check_timeout_and_retries
from .access import ObjectAccess, UploadSettings
from .credentials import ANONYMOUS, Credentials

if TYPE_CHECKING:
    from .api import Api
    from .objects import Objects

_NO_OBJECT = 0
"""The generation that a condition gives for an object that must not exist."""


def _googles_endpoint() -> str:
    return f"https://storage.{os.getenv('GOOGLE_CLOUD_UNIVERSE_DOMAIN') or 'googleapis.com'}"


class GcsStore(BucketStore):
    """Objects in Google Cloud Storage. The options are spelt as in gcsfs, or else as in Google's client."""

    _deletes_per_request = 100

    def __init__(
        self,
        url: str,
        *,
        endpoint_url: str | None = None,
        token: Any = None,
        project: str | None = None,
        anon: bool = False,
        requester_pays: bool | str = False,
        kms_key_name: str | None = None,
        predefined_acl: str | None = None,
        storage_class: str | None = None,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
    ) -> None:
        emulator = os.getenv("STORAGE_EMULATOR_HOST", "").removeprefix("default")
        endpoint = (endpoint_url or emulator or _googles_endpoint()).rstrip("/")
        # Only the emulator's variable may leave TLS out in silence, since a token would travel in the clear.
        self._endpoint = (
            endpoint if "://" in endpoint else f"{'https' if endpoint_url else 'http'}://{endpoint}"
        )
        if self._endpoint.startswith("http://"):
            self.stow_concurrency = 4  # An emulator, which may serve one request at a time and drop a queue.
        # As in Google's own client, an emulator needs no credentials.
        is_anonymous = anon or (token is None and emulator and not endpoint_url)
        self._credentials = Credentials(ANONYMOUS if is_anonymous else token, project)
        self._payer = (
            requester_pays if isinstance(requester_pays, str) else project if requester_pays else None
        )
        if requester_pays and not self._payer:
            raise modelstow.UsageError("requester_pays needs the project that pays")
        if kms_key_name and "/cryptoKeyVersions/" in kms_key_name:  # Google's client would ignore it.
            raise modelstow.UsageError("kms_key_name must name a key, and not one of its versions")
        self._settings = UploadSettings(kms_key_name, predefined_acl, storage_class)
        self.stow_upload_settings = settings_text(self._settings._asdict())
        check_timeout_and_retries(timeout, retries)
        self._timeout, self.stow_retries = timeout, retries
        self._made_api: Api | None = None
        self._made_objects: Objects | None = None

    @property
    def _api(self) -> Api:
        if self._made_api is None:
            from .api import Api

            self._made_api = Api(self._endpoint, self._credentials, self._payer, self._timeout)
        return self._made_api

    @property
    def _client(self) -> Objects:
        if self._made_objects is None:
            from .objects import Objects  # Google's client takes half a second, and a load needs none of it.

            self._made_objects = Objects(self._api, self._settings)
        return self._made_objects

    def stow_identity(self, url: str) -> str:
        return f"{self._endpoint}/{url.partition('://')[2]}"

    def stow_download(self, url: str, start: int, stop: int | None) -> Download:
        return self._api.download(*bucket_and_key(url), start, stop)

    def stow_upload(self, url: str, upload: Upload) -> None:
        self._client.put(*bucket_and_key(url), upload, _NO_OBJECT if upload.exclusive else None)

    def stow_swap(self, url: str, expected: Expected | None, upload: Upload | None) -> bool:
        if expected and not (expected.version or "").isdigit():
            raise OSError("the service sent no generation for it")
        generation = int(expected.version or "") if expected else _NO_OBJECT
        if upload is None:
            with suppress(FileExistsError, FileNotFoundError):
                self._client.delete(*bucket_and_key(url), generation)
                return True
            return False
        with suppress(FileExistsError):
            self._client.put(*bucket_and_key(url), upload, generation)
            return True
        return False

    def _is_the_original_service(self) -> bool:
        return self._endpoint == _googles_endpoint()

    def stow_access(self, url: str) -> ObjectAccess | None:
        return self._client.access(*bucket_and_key(url))

    def stow_copy(self, source: str, target: str, upload: Upload) -> bool:
        return self._client.copy(bucket_and_key(source), bucket_and_key(target), upload)

    def delete(self, url: str) -> None:
        self._client.delete(*bucket_and_key(url))

    def _delete_batch(self, bucket: str, keys: Sequence[str]) -> Sequence[str]:
        return [] if self._client.delete_batch(bucket, keys) else keys

    def _objects(self, bucket: str, prefix: str, delimiter: str) -> Iterator[ListedObject]:
        return self._client.listed(bucket, prefix, delimiter)
