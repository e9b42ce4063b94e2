"""Uploads that the service checks."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import google_crc32c

from modelstow.plugin import TransientError, Upload

from .._buckets import FINGERPRINT
from .._web.client import short_body
from .._web.parts import interruptible, parts_of
from .acl import Acl
from .api import Api, finish

_ONE_REQUEST = 16 << 20
_PART = 8 << 20  # The service wants a multiple of 256 KiB.
_INCOMPLETE = 308


def object_settings(bucket: str, upload: Upload) -> dict[str, Any]:
    metadata = {FINGERPRINT: upload.fingerprint} if upload.fingerprint else {}
    settings: dict[str, Any] = {
        "contentType": upload.content_type,
        "cacheControl": upload.cache_control,
        "metadata": metadata,
    }
    if isinstance(upload.access, Acl) and upload.access.bucket == bucket:
        settings["acl"] = upload.access.to_json()
    return settings


def _extend(crc: int, chunks: Iterable[memoryview]) -> int:
    for chunk in interruptible(chunks):
        crc = google_crc32c.extend(crc, chunk.tobytes())  # It takes nothing but bytes.
    return crc


def _encoded(crc: int) -> str:
    return base64.b64encode(crc.to_bytes(4, "big")).decode()


def put(api: Api, bucket: str, key: str, upload: Upload, generation: str | None) -> None:
    """Store an object only if the one there has `generation`, or whatever is there if that is None."""
    small = upload.size <= _ONE_REQUEST
    query = {
        "uploadType": "multipart" if small else "resumable",
        "ifGenerationMatch": generation,
    }
    url = api.url(f"b/{quote(bucket, safe='')}/o", query, "/upload")
    (_put_whole if small else _put_in_parts)(
        api, url, {"name": key, **object_settings(bucket, upload)}, upload
    )


def _put_whole(api: Api, url: str, resource: dict[str, Any], upload: Upload) -> None:
    chunks, boundary = list(upload.chunks), os.urandom(16).hex()
    described = json.dumps({**resource, "crc32c": _encoded(_extend(0, chunks))})
    head = (
        f"--{boundary}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n{described}\r\n"
        f"--{boundary}\r\nContent-Type: {upload.content_type}\r\n\r\n"
    )
    headers = {"Content-Type": f"multipart/related; boundary={boundary}"}
    finish(api.send_bytes("POST", url, headers, [head.encode(), *chunks, f"\r\n--{boundary}--\r\n".encode()]))


def _put_in_parts(api: Api, url: str, resource: dict[str, Any], upload: Upload) -> None:
    headers = {
        "Content-Type": "application/json",
        "X-Upload-Content-Type": upload.content_type,
        "X-Upload-Content-Length": str(upload.size),
    }
    response = api.client.send("POST", url, headers, json.dumps(resource).encode())
    finish(response)
    session, sent, crc = response.headers["Location"], 0, 0
    try:
        for chunks in parts_of(upload.chunks, _PART):
            crc, end = _extend(crc, chunks), sent + sum(map(len, chunks))
            headers = {
                "Content-Type": upload.content_type,
                "Content-Range": f"bytes {sent}-{end - 1}/{upload.size}",
            }
            if end == upload.size:
                headers["X-Goog-Hash"] = f"crc32c={_encoded(crc)}"
            response = api.send_bytes("PUT", session, headers, chunks)
            finish(response, _INCOMPLETE)
            if response.status == _INCOMPLETE and (
                end == upload.size or response.headers.get("Range") != f"bytes=0-{end - 1}"
            ):
                raise TransientError("the service kept only a part of what was sent")
            sent = end
    except BaseException:
        with suppress(OSError):
            short_body(api.client.send("DELETE", session, {"Content-Length": "0"}))
        raise
