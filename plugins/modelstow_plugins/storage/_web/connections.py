"""Pools of connections, shared by every call in a process."""

from __future__ import annotations

import os
import ssl
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from .._client_cache import ClientCache

QUERY = "\0query"
"""A pseudo-header that carries the query past urllib3, which would re-encode it and log it."""
POOL_SIZE = 64

_managers = ClientCache[urllib3.PoolManager]()


class _VerbatimQuery(HTTPConnection):
    _query = ""

    def request(  # type: ignore[override]
        self,
        method: str,
        url: str,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        headers = dict(headers or {})
        self._query = headers.pop(QUERY, "")
        super().request(method, url, body, headers, **options)

    def putrequest(
        self, method: str, url: str, skip_host: bool = False, skip_accept_encoding: bool = False
    ) -> None:
        super().putrequest(method, url + self._query, skip_host, skip_accept_encoding)


class _Secure(_VerbatimQuery, HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _VerbatimQuery


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _Secure


def pools(proxy: str | None, secure: bool, ca_bundle: str | None) -> urllib3.PoolManager:
    return _managers.get((proxy, secure, ca_bundle), lambda: _new_manager(proxy, secure, ca_bundle))


def _new_manager(proxy: str | None, secure: bool, ca_bundle: str | None) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": POOL_SIZE, "blocksize": 1 << 20}
    if secure:
        # Shared, because loading the certificates takes longer than most requests.
        folder = ca_bundle is not None and os.path.isdir(ca_bundle)
        try:
            context = ssl.create_default_context(**{"capath" if folder else "cafile": ca_bundle})  # type: ignore[arg-type]
        except OSError as error:
            raise OSError(f"the CA bundle {ca_bundle} cannot be read ({error})") from None
        options["ssl_context"] = context
    if proxy is None:
        manager = urllib3.PoolManager(**options)
    else:
        address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        login = urllib3.make_headers(proxy_basic_auth=unquote(address.auth)) if address.auth else None
        manager = urllib3.ProxyManager(address._replace(auth=None).url, proxy_headers=login, **options)
    manager.pool_classes_by_scheme = {"http": _Pool, "https": _SecurePool}
    return manager
