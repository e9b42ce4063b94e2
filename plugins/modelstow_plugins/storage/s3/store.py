"""The S3 Store."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from modelstow.plugin import Download, TransientError, Upload

from .._buckets import FINGERPRINT, BucketStore, batches_of_keys, bucket_and_key
from .._web import RETRIES, TIMEOUT, check_timeout_and_retries

_DELETES_PER_REQUEST = 1000


class S3Store(BucketStore):
    """Its options are spelt as in s3fs."""

    def __init__(
        self,
        url: str,
        *,
        endpoint_url: str | None = None,
        profile: str | None = None,
        anon: bool = False,
        key: str | None = None,
        secret: str | None = None,
        token: str | None = None,
        client_kwargs: Mapping[str, Any] | None = None,
        config_kwargs: Mapping[str, Any] | None = None,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
    ) -> None:
        given = {
            "endpoint_url": endpoint_url,
            "aws_access_key_id": key,
            "aws_secret_access_key": secret,
            "aws_session_token": token,
        }
        client_options = {**(client_kwargs or {}), **{name: value for name, value in given.items() if value}}
        self._settings = (profile, anon, timeout, client_options, dict(config_kwargs or {}))
        endpoint = (
            client_options.get("endpoint_url")
            or os.getenv("AWS_ENDPOINT_URL_S3")
            or os.getenv("AWS_ENDPOINT_URL")
        )
        # A profile may set an endpoint too.
        self._service = endpoint or profile or os.getenv("AWS_PROFILE", "")
        check_timeout_and_retries(timeout, retries)
        self.stow_retries = retries

    @cached_property
    def _settings_key(self) -> str:
        from .clients import settings_key

        return settings_key(*self._settings)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        from .clients import client_for, s3_errors

        with s3_errors():
            yield client_for(self._settings_key, *self._settings)

    def stow_identity(self, url: str) -> str:
        return f"{self._service.rstrip('/')} {url}"

    def stow_download(self, url: str, start: int, stop: int | None) -> Download:
        from .._web.downloads import Body, compressions, discard, download_of, is_usable, range_header
        from .clients import RangeError, s3_errors

        bucket, key = bucket_and_key(url)
        if wanted := range_header(start, stop):
            with suppress(RangeError), self._client() as client:
                reply = client.get_object(Bucket=bucket, Key=key, Range=wanted)
                if is_usable(response := reply["Body"]._raw_stream):
                    return download_of(response, response.headers.get("ETag"))
                discard(response)
        with self._client() as client:
            reply = client.get_object(Bucket=bucket, Key=key)
        response = reply["Body"]._raw_stream

        def read_checked(count: int) -> bytes:
            with s3_errors():  # boto3's own wrapper compares the object's checksum.
                return bytes(reply["Body"].read(count))

        checked = any(name.startswith("Checksum") for name in reply) and not compressions(response)
        return download_of(
            response, reply.get("ETag"), body=Body(response, read_checked) if checked else None
        )

    def stow_upload(self, url: str, upload: Upload) -> None:
        from .uploads import put

        with self._client() as client:
            put(client, *bucket_and_key(url), upload)

    def stow_copy(self, source: str, target: str, upload: Upload) -> bool:
        from .uploads import object_settings

        origin = dict(zip(("Bucket", "Key"), bucket_and_key(source), strict=True))
        bucket, key = bucket_and_key(target)
        with suppress(FileNotFoundError, FileExistsError), self._client() as client:
            head = client.head_object(**origin)
            stamps = {name.lower(): value for name, value in head.get("Metadata", {}).items()}
            if (stamps.get(FINGERPRINT), head["ContentLength"]) == (upload.fingerprint, upload.size):
                client.copy_object(
                    Bucket=bucket,
                    Key=key,
                    CopySource=origin,
                    CopySourceIfMatch=head["ETag"],
                    MetadataDirective="REPLACE",
                    **object_settings(upload),
                )
                return True
        return False

    def delete(self, url: str) -> None:
        bucket, key = bucket_and_key(url)
        with self._client() as client:
            client.delete_object(Bucket=bucket, Key=key)

    def stow_delete_many(self, urls: Sequence[str]) -> None:
        with self._client() as client:
            # A service without CRC32 rejects a batch too, since boto3 always gives it one.
            batched = client.meta.config.request_checksum_calculation != "when_required"
        if not batched:
            for url in urls:
                self.delete(url)
            return
        for bucket, keys in batches_of_keys(urls, _DELETES_PER_REQUEST):
            with self._client() as client:
                reply = client.delete_objects(
                    Bucket=bucket, Delete={"Objects": [{"Key": k} for k in keys], "Quiet": True}
                )
            for failure in reply.get("Errors", []):
                if (code := failure.get("Code")) != "NoSuchKey":
                    kind = PermissionError if code == "AccessDenied" else TransientError
                    raise kind(f"{failure.get('Key')} was not deleted: {code}")

    def _keys(self, bucket: str, prefix: str, delimiter: str) -> Iterator[str]:
        with self._client() as client:
            pages = client.get_paginator("list_objects_v2").paginate(
                Bucket=bucket, Prefix=prefix, **({"Delimiter": delimiter} if delimiter else {})
            )
            return iter([entry["Key"] for page in pages for entry in page.get("Contents", [])])
