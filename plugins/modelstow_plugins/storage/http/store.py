"""A Store that only reads, and an IO handler that only saves."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

import modelstow
from modelstow.plugin import Download

from .._reading import read_all
from .._web import RETRIES, TIMEOUT, check_timeout_and_retries
from . import urls
from .redirects import Redirects

if TYPE_CHECKING:
    from .._web.client import Client
    from .posting import Reply

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTENT_ETAG = re.compile("[0-9a-fA-F]{32}")
_HEADER_VALUE = re.compile(r"[\t -~\x80-\xff]*")


class HttpStore:
    """Files on a web server. It reads them one by one, and sends a model in one POST."""

    stow_name_first = True
    stow_cancellable = True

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
        self._home = self.stow_normalize(url)
        self._headers = {name: str(value).strip() for name, value in dict(headers or {}).items()}
        for name, value in self._headers.items():
            if not (_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
                raise modelstow.UsageError("a header has a character that HTTP does not allow")
        self._timeout, self._proxy = timeout, proxy
        check_timeout_and_retries(timeout, retries)
        self._ca_bundle = None if ca_bundle is None else os.fspath(ca_bundle)
        self.stow_retries = retries
        self._redirects = Redirects()
        self._asked_whole: set[str] = set()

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
        return urls.join(folder, path, self._home)

    def read(self, url: str) -> bytes:
        return read_all(self.stow_download(url, 0, None))

    def stow_download(self, url: str, start: int, stop: int | None) -> Download:
        from .._web.downloads import download_of, is_settled
        from .._web.statuses import error_for

        headers = self._headers_for_a_whole_file(url) if (start, stop) == (0, None) else {}
        get = partial(self._client.get_range, start=start, stop=stop, headers=headers)
        reply, source = self._redirects.shortcut(url, get) if start else self._redirects.resolve(url, get)
        if reply.status not in (200, 203, 206):
            reply.short_body()
            raise error_for(reply.status, reply.headers)
        etag, settled = reply.headers.get("ETag", ""), is_settled(reply)
        # A server may mark its ETag as weak in some replies only, such as those that it compresses.
        version = " ".join(filter(None, (etag.removeprefix("W/"), reply.headers.get("Last-Modified"))))
        # A redirect may lead elsewhere next time, and only an ETag made of the content is good across URLs.
        comparable = source == url or bool(_CONTENT_ETAG.search(etag))
        weak = etag.startswith("W/") or not settled
        return download_of(reply, version or None, settled=comparable and settled, weak=weak)

    def _headers_for_a_whole_file(self, url: str) -> dict[str, str]:
        """Whoever asks for a file again wants to know whether it has changed, which no cache can tell."""
        if url not in self._asked_whole:
            self._asked_whole.add(url)
            return {}
        self._redirects.forget()
        return {"Cache-Control": "no-cache"}

    def save(self, artifacts: modelstow.ModelArtifacts) -> Reply:
        from .posting import post

        return post(self._client, self._method, self._url, artifacts)
