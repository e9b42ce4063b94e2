"""What an HTTP status means to the core."""

from __future__ import annotations

import errno
import os
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import responses

from modelstow.plugin import BusyError, TransientError

_TRANSIENT = (408, 425, 429, 500, 502, 503, 504)
_BUSY = (429, 503)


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
    kind = BusyError if status in _BUSY else TransientError
    if retry_after and retry_after.isascii() and retry_after.isdigit():
        return kind(message, float(retry_after))
    return kind(message, max((seconds_of(retry_after) or 0) - time.time(), 0))


def connection_failure(error: BaseException) -> OSError:
    """Classify a failure that came before any status. Clients wrap its cause, so only the text tells."""
    text = f"{error} {error.__context__}"
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return OSError(f"the server's certificate is not trusted ({error})")
    kind = BusyError if os.strerror(errno.EMFILE) in text else TransientError
    return kind(f"the connection failed ({error})")
