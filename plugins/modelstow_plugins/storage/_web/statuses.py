"""What an HTTP status means to the core."""

from __future__ import annotations

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import responses

from modelstow.plugin import TransientError

_TRANSIENT = (408, 425, 429, 500, 502, 503, 504)


def seconds_of(date: str | None) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return parsedate_to_datetime(date or "").timestamp()
    return None


def error_for(status: int, retry_after: str | None = None, detail: str = "") -> OSError:
    message = f"HTTP {status} {responses.get(status, '')}".strip() + (f": {detail}" if detail else "")
    if status in (404, 410):
        return FileNotFoundError(message)
    if status in (401, 403, 407):
        return PermissionError(message)
    if status not in _TRANSIENT:
        return OSError(message)
    if retry_after and retry_after.isascii() and retry_after.isdigit():
        return TransientError(message, float(retry_after))
    return TransientError(message, max((seconds_of(retry_after) or 0) - time.time(), 0))
