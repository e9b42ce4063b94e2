"""From a urllib3 response to a Download."""

from __future__ import annotations

import http.client
import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import urllib3
from urllib3 import exceptions

from modelstow.plugin import Download

from .statuses import connection_failure, seconds_of

_COMPRESSIONS = {"gzip", "x-gzip", "deflate", "br", "zstd"}
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)", re.ASCII)


@contextmanager
def network_errors() -> Iterator[None]:
    try:
        yield
    except exceptions.DecodeError:
        raise OSError("its compressed body is damaged") from None
    except exceptions.LocationValueError:
        raise OSError("it is not a valid URL") from None
    except (exceptions.HTTPError, http.client.HTTPException, ssl.SSLError) as error:
        raise connection_failure(error) from None


def range_header(start: int, stop: int | None) -> str | None:
    return None if (start, stop) == (0, None) else f"bytes={start}-{'' if stop is None else stop - 1}"


def compressions(response: urllib3.HTTPResponse) -> set[str]:
    return _COMPRESSIONS.intersection(
        re.split(r"[,\s]+", response.headers.get("Content-Encoding", "").lower())
    )


def discard(response: urllib3.HTTPResponse) -> None:
    """Drop the connection, unless its response was read to the end."""
    response.close()
    response.release_conn()


class Body:
    """A body that must be decoded, dechunked or checked on its way."""

    def __init__(self, response: urllib3.HTTPResponse, read: Callable[[int], bytes] | None = None) -> None:
        self._response = response
        self._read = read or (lambda count: response.read(count, decode_content=True))

    def readinto(self, buffer: memoryview) -> int:
        with network_errors():
            data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        discard(self._response)


class _PlainBody(Body):
    """Reads from the socket into the buffer. urllib3's `readinto` would allocate and copy each slice."""

    _failure: Exception | None = None

    def readinto(self, buffer: memoryview) -> int:
        raw: Any = self._response._fp
        done, wanted = 0, min(len(buffer), raw.length)
        with network_errors():
            if self._failure:
                raise self._failure
            try:
                while done < wanted and (count := raw.fp.readinto1(buffer[done:wanted])):
                    done += count
            except OSError as error:
                if not done:
                    raise
                self._failure = error  # Hand over what did arrive, so that a resumed read starts after it.
        raw.length -= done
        if not raw.length:
            raw.close()
            self._response.release_conn()
        return done


def is_usable(response: urllib3.HTTPResponse) -> bool:
    """False for a part of a compressed object, or of an object of unknown size: only the whole will do."""
    whole = response.status != 206
    return whole or bool(
        not compressions(response) and _CONTENT_RANGE.match(response.headers.get("Content-Range", ""))
    )


def download_of(
    response: urllib3.HTTPResponse, version: str | None, *, settled: bool = True, body: Body | None = None
) -> Download:
    if unreadable := compressions(response).difference(response.CONTENT_DECODERS):
        discard(response)
        raise OSError(f"it is sent as {min(unreadable)}, for which no decoder is installed")
    plain = not compressions(response) and not response.chunked and response.length_remaining is not None
    part = _CONTENT_RANGE.match(response.headers.get("Content-Range", "")) if response.status == 206 else None
    return Download(
        stream=body or (_PlainBody(response) if plain else Body(response)),
        size=int(part[2]) if part else response.length_remaining if plain else None,
        start=int(part[1]) if part else 0,
        ranged=bool(part) or response.headers.get("Accept-Ranges") == "bytes",
        version=version,
        settled=settled,
        abort=response.shutdown,
    )


def is_settled(response: urllib3.HTTPResponse) -> bool:
    """Web servers make an ETag of the size and the second, so one more write in that second would keep it."""
    modified, now = (seconds_of(response.headers.get(name)) for name in ("Last-Modified", "Date"))
    return modified is None or (now is not None and now - modified >= 2)
