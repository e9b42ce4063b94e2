"""Calls to Cloud Storage's JSON API."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from modelstow.plugin import Download, TransientError

from .._web.client import Client, short_body
from .._web.downloads import discard, download_of, network_errors
from .._web.parts import interruptible
from .._web.statuses import error_for


def check(response: urllib3.HTTPResponse, *also_fine: int) -> None:
    if response.status // 100 == 2 or response.status in also_fine:
        return
    detail = ""
    with suppress(ValueError, LookupError, TypeError):
        detail = str(json.loads(short_body(response))["error"]["message"])
    if response.status == 412:
        raise FileExistsError("it already exists")
    if response.status == 400 and "crc32c" in detail.lower():
        raise TransientError(f"the upload was damaged on its way: {detail}")
    raise error_for(response.status, response.headers.get("Retry-After"), detail)


def finish(response: urllib3.HTTPResponse, *also_fine: int) -> bytes:
    check(response, *also_fine)
    try:
        with network_errors():
            return response.read(decode_content=True)
    finally:
        discard(response)


class Api:
    """One endpoint, with the credentials for it."""

    def __init__(self, endpoint: str, token: Any, user_project: str | None, timeout: float) -> None:
        self._endpoint = endpoint
        self._always = {"userProject": user_project} if user_project else {}

        def authorize() -> Mapping[str, str]:
            if token == "anon":
                return {}
            from .credentials import authorization  # Importing gcsfs takes a second.

            return authorization(token)

        self.client = Client(endpoint, authorize, timeout=timeout)

    def url(self, path: str, query: Mapping[str, object] | None = None, service: str = "") -> str:
        given = {
            name: value
            for name, value in {**self._always, **(query or {})}.items()
            if value not in (None, "")
        }
        return f"{self._endpoint}{service}/storage/v1/{path}?{urlencode(given, quote_via=quote)}"

    def call(
        self, method: str, path: str, query: Mapping[str, object] | None = None, body: Any = None
    ) -> Any:
        headers, data = (
            ({}, None) if body is None else ({"Content-Type": "application/json"}, json.dumps(body).encode())
        )
        return json.loads(finish(self.client.send(method, self.url(path, query), headers, data)) or "{}")

    def send_bytes(
        self, method: str, url: str, headers: Mapping[str, str], chunks: Sequence[bytes | memoryview]
    ) -> urllib3.HTTPResponse:
        length = {"Content-Length": str(sum(map(len, chunks)))}
        return self.client.send(method, url, {**headers, **length}, interruptible(chunks))

    def download(self, path: str, start: int, stop: int | None) -> Download:
        response = self.client.get_range(self.url(path, {"alt": "media"}, "/download"), start, stop)
        check(response)
        download = download_of(
            response, response.headers.get("X-Goog-Generation") or response.headers.get("ETag")
        )
        # Only an object that is stored gzipped refuses ranges, and then the reply says so by itself.
        return replace(download, ranged=True)

    def delete_batch(self, paths: Sequence[str]) -> None:
        boundary = os.urandom(16).hex()
        body = "".join(
            f"--{boundary}\r\nContent-Type: application/http\r\nContent-ID: <{number}>\r\n\r\n"
            f"DELETE {self.url(path).removeprefix(self._endpoint).removesuffix('?')} HTTP/1.1\r\n\r\n"
            for number, path in enumerate(paths)
        )
        headers = {"Content-Type": f"multipart/mixed; boundary={boundary}"}
        response = self.client.send(
            "POST", f"{self._endpoint}/batch/storage/v1", headers, f"{body}--{boundary}--\r\n".encode()
        )
        statuses = [int(status) for status in re.findall(rb"HTTP/1\.\d (\d{3})", finish(response))]
        if len(statuses) != len(paths):
            raise TransientError(f"{len(paths)} deletions got {len(statuses)} answers")
        for status in statuses:
            if status // 100 != 2 and status != 404:
                raise error_for(status, detail="a shard was not deleted")
