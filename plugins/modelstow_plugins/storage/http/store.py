"""A Store that only reads, and an IO handler that only saves."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import modelstow
from modelstow.plugin import Download, to_files

from .._reading import read_all
from .._web import RETRIES, TIMEOUT, check_timeout_and_retries
from . import urls

if TYPE_CHECKING:
    from .._web.client import Client

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTENT_ETAG = re.compile("[0-9a-fA-F]{32}")
_HEADER_VALUE = re.compile(r"[\t -~\x80-\xff]*")


@dataclass(frozen=True)
class Reply:
    """The server's answer to a save. The body is cut at 1 MiB."""

    status: int
    body: bytes = field(repr=False)


class HttpStore:
    """Files on a web server. It reads them one by one, and sends a model in one POST."""

    stow_name_first = True

    def __init__(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
        proxy: str | None = None,
        ca_bundle: str | os.PathLike[str] | None = None,
        from_tfhub: bool = False,
        method: str = "POST",
    ) -> None:
        self._url, self._from_tfhub, self._method = url, from_tfhub, method
        self._query = urls.parts_of(self.stow_normalize(url))[2]
        self._headers = {name: str(value).strip() for name, value in dict(headers or {}).items()}
        for name, value in self._headers.items():
            if not (_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
                raise modelstow.UsageError("a header has a character that HTTP does not allow")
        self._timeout, self._proxy = timeout, proxy
        check_timeout_and_retries(timeout, retries)
        self._ca_bundle = None if ca_bundle is None else os.fspath(ca_bundle)
        self.stow_retries = retries

    @cached_property
    def _client(self) -> Client:
        from .._web.client import Client

        headers = self._headers
        return Client(
            self._url, lambda: headers, timeout=self._timeout, proxy=self._proxy, ca_bundle=self._ca_bundle
        )

    def stow_normalize(self, url: str) -> str:
        return urls.normalize(url, from_tfhub=self._from_tfhub and url == self._url)

    def stow_split(self, url: str) -> tuple[str, str]:
        return urls.split(url)

    def stow_join(self, folder: str, path: str) -> str:
        return urls.join(folder, path, self._query)

    def read(self, url: str) -> bytes:
        return read_all(self.stow_download(url, 0, None))

    def stow_download(self, url: str, start: int, stop: int | None) -> Download:
        from .._web.client import short_body
        from .._web.downloads import download_of, is_settled
        from .._web.statuses import error_for

        response = self._client.get_range(url, start, stop)
        if response.status not in (200, 203, 206):
            short_body(response)
            raise error_for(response.status, response.headers.get("Retry-After"))
        version = " ".join(filter(None, map(response.headers.get, ("ETag", "Last-Modified"))))
        # A redirect may lead elsewhere next time, and only an ETag made of the content is good across URLs.
        comparable = response.url == url or bool(_CONTENT_ETAG.search(response.headers.get("ETag", "")))
        return download_of(response, version or None, settled=comparable and is_settled(response))

    def save(self, artifacts: modelstow.ModelArtifacts) -> Reply:
        """Send the model in one request, which is never repeated: the server may have acted on it."""
        from .._web.client import short_body
        from .._web.parts import interruptible
        from .._web.statuses import error_for

        boundary = os.urandom(16).hex()
        chunks: list[bytes | memoryview] = []
        for name, content in to_files(artifacts).items():
            kind = "application/json" if name.endswith(".json") else "application/octet-stream"
            disposition = f'Content-Disposition: form-data; name="{name}"; filename="{name}"'
            chunks += [
                f"--{boundary}\r\n{disposition}\r\nContent-Type: {kind}\r\n\r\n".encode(),
                *content,
                b"\r\n",
            ]
        chunks.append(f"--{boundary}--\r\n".encode())
        headers = {
            "Content-Type": f"multipart/form-data; boundary={boundary}",
            "Content-Length": str(sum(map(len, chunks))),
        }
        response = self._client.send(self._method, self._url, headers, interruptible(chunks))
        reply = Reply(response.status, short_body(response, 1 << 20))
        if not 200 <= reply.status < 300:
            raise error_for(reply.status)
        return reply
