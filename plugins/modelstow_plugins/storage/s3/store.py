"""The S3 Store."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit

from modelstow.plugin import Download, Expected, TransientError, UnfinishedUpload, Upload

from .._buckets import FINGERPRINT, BucketStore, ListedObject, batches_of_keys, bucket_and_key, seconds_of
from .._web import RETRIES, TIMEOUT, check_timeout_and_retries
from .grants import Grants

_DELETES_PER_REQUEST = 1000
_ONLY_IF_NEW = {"IfNoneMatch": "*"}
_ARCHIVES = ("GLACIER", "DEEP_ARCHIVE")
"""An object there keeps its ETag, but cannot be read."""

_buckets_without_acls: set[str] = set()


class S3Store(BucketStore):
    """Objects in S3, or in a service that speaks its protocol. The options are spelt as in s3fs."""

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
            put(client, *bucket_and_key(url), upload, _ONLY_IF_NEW if upload.exclusive else {})

    def stow_swap(self, url: str, expected: Expected | None, upload: Upload | None) -> bool:
        from .clients import NoSuchKeyError, RaceLostError
        from .uploads import put

        if expected and not expected.version:
            raise OSError("the service sent no ETag for it")
        bucket, key = bucket_and_key(url)
        # A proxy that compresses a reply marks its ETag as weak.
        condition = {"IfMatch": str(expected.version).removeprefix("W/")} if expected else _ONLY_IF_NEW
        with suppress(FileExistsError, NoSuchKeyError, RaceLostError), self._client() as client:
            if upload is None:
                client.delete_object(Bucket=bucket, Key=key, **condition)
            else:
                put(client, bucket, key, upload, condition)
            return True
        return False

    def _is_the_original_service(self) -> bool:
        with self._client() as client:
            host = urlsplit(client.meta.endpoint_url).hostname or ""
        return host.endswith((".amazonaws.com", ".amazonaws.com.cn"))

    def stow_access(self, url: str) -> Grants | None:
        bucket, key = bucket_and_key(url)
        if self._bucket_identity(url) in _buckets_without_acls:
            return None
        try:
            with self._client() as client:
                grants = Grants.of(bucket, client.get_object_acl(Bucket=bucket, Key=key))
        except (TransientError, FileNotFoundError):
            raise
        except PermissionError:  # Reading an ACL takes a right of its own.
            return None
        except OSError:  # Such as 501 Not Implemented.
            grants = None
        if grants is None:
            _buckets_without_acls.add(self._bucket_identity(url))
        return grants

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
                    **object_settings(bucket, upload),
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
        for bucket, keys in batches_of_keys(urls, _DELETES_PER_REQUEST):
            if not (batched and self._delete_batch(bucket, keys)):
                for key in keys:
                    self.delete(f"s3://{bucket}/{key}")

    def _delete_batch(self, bucket: str, keys: Sequence[str]) -> bool:
        """Return False if the service does not take the request, as some do not with a CRC32."""
        objects = [{"Key": key} for key in keys]
        try:
            with self._client() as client:
                reply = client.delete_objects(Bucket=bucket, Delete={"Objects": objects, "Quiet": True})
        except (TransientError, PermissionError):
            raise
        except OSError:
            return False
        for failure in reply.get("Errors", []):
            if (code := failure.get("Code")) != "NoSuchKey":
                kind = PermissionError if code == "AccessDenied" else TransientError
                raise kind(f"{failure.get('Key')} was not deleted: {code}")
        return True

    def _objects(self, bucket: str, prefix: str, delimiter: str) -> Iterator[ListedObject]:
        query = {"Bucket": bucket, "Prefix": prefix, **({"Delimiter": delimiter} if delimiter else {})}
        with self._client() as client:
            for page in client.get_paginator("list_objects_v2").paginate(**query):
                for entry in page.get("Contents", []):
                    stamp = None if entry.get("StorageClass") in _ARCHIVES else entry.get("ETag")
                    yield ListedObject(entry["Key"], entry.get("LastModified"), stamp)

    def stow_list_unfinished(self, url: str) -> Iterator[UnfinishedUpload]:
        bucket, prefix = bucket_and_key(url)
        # MinIO takes a prefix for a whole key, and so finds nothing below a folder.
        query = {"Bucket": bucket, **({"Prefix": prefix} if self._is_the_original_service() else {})}
        try:
            with self._client() as client:
                pages = list(client.get_paginator("list_multipart_uploads").paginate(**query))
        except TransientError:
            raise
        except OSError:  # Not every service or policy allows it, and the rest of a prune can do without.
            return
        for upload in (upload for page in pages for upload in page.get("Uploads", [])):
            if upload["Key"].startswith(prefix):
                yield UnfinishedUpload(
                    url=url.removesuffix(prefix) + upload["Key"],
                    started=seconds_of(upload["Initiated"]),
                    abort=partial(self._abort, bucket, upload["Key"], upload["UploadId"]),
                )

    def _abort(self, bucket: str, key: str, upload_id: str) -> None:
        with self._client() as client:
            client.abort_multipart_upload(Bucket=bucket, Key=key, UploadId=upload_id)
