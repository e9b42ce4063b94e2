"""Asking a host that redirects only once for each file, however many ranges of it are read."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._web.replies import Reply

_PARTIAL_CONTENT = 206


class Redirects:
    """Where each URL has led. Such hosts, as Hugging Face, count the requests that they resolve."""

    def __init__(self) -> None:
        self._targets: dict[str, str] = {}
        self._locks: dict[str, threading.Lock] = {}
        self._has_seen_one = False

    def forget(self) -> None:
        self._targets.clear()

    def resolve(self, url: str, get: Callable[[str], tuple[Reply, str]]) -> tuple[Reply, str]:
        """Ask at `url` itself, which may lead elsewhere by now."""
        reply, self._targets[url] = found = get(url)
        self._has_seen_one |= found[1] != url
        return reply, found[1]

    def shortcut(self, url: str, get: Callable[[str], tuple[Reply, str]]) -> tuple[Reply, str]:
        """Ask where `url` led last time."""
        if not self._has_seen_one:
            return self.resolve(url, get)
        with self._locks.setdefault(url, threading.Lock()):
            target = self._targets.get(url)
            if target is None:
                return self.resolve(url, get)
        reply, source = get(target)
        if target == url or reply.status == _PARTIAL_CONTENT:
            return reply, source
        reply.close()  # Its signature may have expired.
        return self.resolve(url, get)
