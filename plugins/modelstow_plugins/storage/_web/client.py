"""Requests, with proxies, timeouts and redirects that keep credentials at home."""

from __future__ import annotations

import os
import string
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TypeAlias, cast
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from . import CONNECT_TIMEOUT
from .connections import QUERY, pools
from .downloads import discard, is_usable, network_errors, range_header

Origin: TypeAlias = tuple[str, str | None, int]

_REDIRECTS = 10


def origin_of(url: str) -> Origin:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def short_body(response: urllib3.HTTPResponse, most: int = 4096) -> bytes:
    """Finish with a response, and return the start of its body."""
    try:
        with suppress(OSError), network_errors():
            return response.read(most, decode_content=True)
        return b""
    finally:
        discard(response)


class Client:
    """`private_headers` go to the origin of `home`, and nowhere else."""

    def __init__(
        self,
        home: str,
        private_headers: Callable[[], Mapping[str, str]],
        *,
        timeout: float,
        proxy: str | None = None,
        ca_bundle: str | None = None,
    ) -> None:
        self._home, self._private_headers = origin_of(home), private_headers
        self._timeout = urllib3.Timeout(connect=min(timeout, CONNECT_TIMEOUT), read=timeout)
        self._proxy = proxy
        self._proxies: dict[Origin, str | None] = {}
        variables = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
        self._ca_bundle = ca_bundle or next(filter(None, map(os.environ.get, variables)), None)

    def _proxy_for(self, origin: Origin) -> str | None:
        if origin not in self._proxies:
            scheme, host, port = origin
            found = getproxies()
            proxy = found.get(scheme) or found.get("all")
            self._proxies[origin] = self._proxy or (
                proxy if proxy and not proxy_bypass(f"{host}:{port}") else None
            )
        return self._proxies[origin]

    def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | Iterable[bytes | memoryview] | None = None,
    ) -> urllib3.HTTPResponse:
        """Make one request. The caller must read or discard the response."""
        parts, origin = urlsplit(url), origin_of(url)
        sent = {"user-agent": "modelstow", "accept-encoding": "identity"}
        if parts.username is not None:
            login = unquote(f"{parts.username}:{parts.password or ''}", "latin-1")  # Keeps the bytes.
            sent |= {"authorization": urllib3.make_headers(basic_auth=login).popitem()[1]}
        for more in (self._private_headers() if origin == self._home else {}, headers or {}):
            sent |= {name.lower(): value for name, value in more.items()}
        if parts.query:
            sent[QUERY] = "?" + quote(parts.query, safe=string.punctuation)
        address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path or '/'}"
        secure = parts.scheme == "https"
        with network_errors():
            response = pools(self._proxy_for(origin), secure, self._ca_bundle if secure else None).urlopen(
                method,
                address,
                redirect=False,
                headers=sent,
                body=body,
                retries=False,
                timeout=self._timeout,
                preload_content=False,
                decode_content=False,
            )
        return cast(urllib3.HTTPResponse, response)

    def get(self, url: str, headers: Mapping[str, str]) -> urllib3.HTTPResponse:
        for _ in range(_REDIRECTS):
            response = self.send("GET", url, headers)
            location = response.get_redirect_location()
            if not location:
                response.url = url
                return response
            short_body(response)
            # http.client read the header's bytes as Latin-1.
            target = urljoin(url, quote(location, safe=string.punctuation, encoding="latin-1"))
            if urlsplit(target).scheme not in ("https", urlsplit(url).scheme):
                raise OSError(
                    f"it redirects from {urlsplit(url).scheme} to {urlsplit(target).scheme}, which is refused"
                )
            url = target
        raise OSError(f"it redirects more than {_REDIRECTS} times")

    def get_range(self, url: str, start: int, stop: int | None) -> urllib3.HTTPResponse:
        """Ask for a range, and settle for the whole object where a range cannot be had."""
        if wanted := range_header(start, stop):
            response = self.get(url, {"Range": wanted})
            if response.status != 416 and is_usable(response):
                return response
            discard(response)
        return self.get(url, {})
