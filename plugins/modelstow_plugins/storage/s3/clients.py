"""Making boto3 clients, and reading their errors."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import boto3
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from botocore.session import get_session

from modelstow.plugin import TransientError

from .._buckets import TRY_ANON
from .._client_cache import ClientCache
from .._web import CONNECT_TIMEOUT
from .._web.connections import POOL_SIZE
from .._web.statuses import connection_failure, error_for

_RETRY_CODES = {
    "RequestTimeout",
    "BadDigest",
    "XAmzContentChecksumMismatch",
    "IncompleteBody",
}
_DENIED_CODES = {"ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired"}
# At debug level these print session tokens and signatures.
_TALKATIVE = (
    "auth",
    "awsrequest",
    "endpoint",
    "hooks",
    "parsers",
    "httpsession",
    "credentials",
    "utils",
    "regions",
)

_clients = ClientCache[Any]()
_calling = threading.local()

for _name in _TALKATIVE:
    logging.getLogger(f"botocore.{_name}").addFilter(
        lambda record: record.levelno > logging.DEBUG or not getattr(_calling, "active", False)
    )


def settings_key(*options: object) -> str:
    """Differs whenever boto3 would configure a client differently."""
    variables = {
        name: os.environ[name]
        for name in os.environ
        if name.startswith(("AWS_", "REQUESTS_")) or name.lower().endswith("_proxy")
    }
    files = [
        os.path.expanduser(variables.get(variable, default))
        for variable, default in (
            ("AWS_CONFIG_FILE", "~/.aws/config"),
            ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
        )
    ]
    return repr(
        (options, variables, [(file, os.path.exists(file) and os.stat(file).st_mtime_ns) for file in files])
    )


def client_for(
    key: str,
    profile: str | None,
    anon: bool,
    timeout: float,
    client_options: Mapping[str, Any],
    config: Mapping[str, Any],
) -> Any:
    def make() -> Any:
        settings: dict[str, Any] = {
            "max_pool_connections": POOL_SIZE,
            "connect_timeout": min(timeout, CONNECT_TIMEOUT),
            "read_timeout": timeout,
            "retries": {"mode": "standard", "total_max_attempts": 1},  # The core retries.
            **({"signature_version": UNSIGNED} if anon else {}),
            **config,
            # Every upload has a checksum in a signed header, so a second pass with SHA-256 is waste.
            "s3": {"payload_signing_enabled": False, **config.get("s3", {})},
        }
        session = get_session()
        # Parsing the dates in a listing takes longer than fetching it, and few calls need them.
        session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
        client = boto3.Session(profile_name=profile, botocore_session=session).client(
            "s3", config=Config(**settings), **client_options
        )
        client.meta.events.register("before-parse.s3.GetObject", _skip_headers_of_a_range)
        return client

    return _clients.get(key, make)


def _skip_headers_of_a_range(response_dict: dict[str, Any], **_: object) -> None:
    """We read them from the raw response, and parsing them is a quarter of a request's CPU time."""
    if response_dict["status_code"] == 206:
        response_dict["headers"] = {}


@contextmanager
def s3_errors() -> Iterator[None]:
    outer, _calling.active = getattr(_calling, "active", False), True
    try:
        yield
    except exceptions.ClientError as error:
        raise _from_reply(error.response) from None
    except exceptions.NoCredentialsError:
        raise PermissionError(f"no AWS credentials were found; {TRY_ANON}") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
        raise connection_failure(error) from None
    except exceptions.BotoCoreError as error:
        raise OSError(str(error)) from None
    finally:
        _calling.active = outer


def _from_reply(reply: Mapping[str, Any]) -> OSError:
    metadata, error = reply.get("ResponseMetadata", {}), reply.get("Error", {})
    status, code = metadata.get("HTTPStatusCode", 0), error.get("Code", "")
    detail = f"{code} ({error.get('Message')})" if not code.isdigit() else ""
    if code in _RETRY_CODES:
        return TransientError(f"HTTP {status}: {detail}")
    if code in _DENIED_CODES:
        return PermissionError(f"HTTP {status}: {detail}")
    if status == 412:
        return FileExistsError("it already exists")
    if code == "ConditionalRequestConflict":
        return RaceLostError(f"HTTP {status}: {detail}")
    if code == "NoSuchKey":
        return NoSuchKeyError(str(error_for(404, detail=detail)))
    if status == 416:
        return RangeError()
    return error_for(status, metadata.get("HTTPHeaders", {}).get("retry-after"), detail)


class RangeError(OSError):
    """The range starts beyond the object's end."""


class RaceLostError(TransientError):
    """A request with a condition was not carried out, because another one came in between."""


class NoSuchKeyError(FileNotFoundError):
    """The bucket exists, but the object does not."""
