"""Making boto3 clients, and keeping them."""

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from botocore import UNSIGNED
from botocore.config import Config

from .._client_cache import ClientCache
from .._web import upload_timeout
from .._web.sockets import POOL_SIZE
from .session import new_session

RAW_RESPONSE = "RawResponse"
"""The key under which the reply to GetObject has botocore's HTTP response."""
# At debug level these print session tokens and signatures.
_TALKATIVE = "auth awsrequest endpoint hooks parsers httpsession credentials utils regions"

clients = ClientCache[Any]()
_calling = threading.local()

for _name in _TALKATIVE.split():
    logging.getLogger(f"botocore.{_name}").addFilter(
        lambda record: record.levelno > logging.DEBUG or not getattr(_calling, "active", False)
    )


@contextmanager
def without_debug_logs() -> Iterator[None]:
    outer, _calling.active = getattr(_calling, "active", False), True
    try:
        yield
    finally:
        _calling.active = outer


class ClientSettings(NamedTuple):
    """The storage options that shape a client."""

    profile: str | None
    anon: bool
    timeout: float
    options: Mapping[str, Any]
    config: Mapping[str, Any]

    def key(self) -> str:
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
        times = [(file, os.path.exists(file) and os.stat(file).st_mtime_ns) for file in files]
        return repr((self, variables, times))

    def new_client(self, *, crc: bool) -> Any:
        settings: dict[str, Any] = {
            "max_pool_connections": POOL_SIZE,
            "connect_timeout": self.timeout,  # urllib3 sends a body under this one too.
            "read_timeout": self.timeout,
            "retries": {"mode": "standard", "total_max_attempts": 1},  # The core retries.
            **({"signature_version": UNSIGNED} if self.anon else {}),
            **self.config,
            # Every upload has a checksum in a signed header, so a second pass with SHA-256 is waste.
            "s3": {"payload_signing_enabled": False, **self.config.get("s3", {})},
        }
        if not crc:
            settings["request_checksum_calculation"] = settings["response_checksum_validation"] = (
                "when_required"
            )
        client = new_session(self.profile).create_client("s3", config=Config(**settings), **self.options)
        client.meta.events.register("before-parse.s3.GetObject", _skip_headers)
        client.meta.events.register("after-call.s3.GetObject", _keep_the_response)
        for operation in ("PutObject", "UploadPart"):
            client.meta.events.register(f"before-call.s3.{operation}", _wait_for_the_upload)
        return client


def _skip_headers(response_dict: dict[str, Any], **_: object) -> None:
    """We read them from the HTTP response, and parsing them is a quarter of a request's CPU time."""
    if response_dict["status_code"] in (200, 206):
        response_dict["headers"] = {}


def _keep_the_response(http_response: Any, parsed: dict[str, Any], **_: object) -> None:
    parsed[RAW_RESPONSE] = http_response


def _wait_for_the_upload(params: dict[str, Any], context: dict[str, Any], **_: object) -> None:
    size = int(params["headers"].get("Content-Length", 0))
    context["read_timeout"] = upload_timeout(context["client_config"].read_timeout, size)
