"""The secrets in a URL and in storage options."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from .._text import redact

_SECRET_OPTION = re.compile("auth|credential|header|key|pass|secret|token|connection_string", re.IGNORECASE)
_URL_SECRET = re.compile(r"://[^/:]*:([^/]*)@|[?&][^=&]*=([^&]{8,})")
_LOGIN = re.compile(r"(?:\w+://)?[^/:@]*:([^@]+)@")
_URL = re.compile(r"\w+://[^\s'\"<>]+")
_SHORTEST = 6


def _in_options(value: Any, secret: bool = False) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _in_options(inner, secret or bool(_SECRET_OPTION.search(str(key))))
    elif isinstance(value, str) and secret:
        # A library may quote a value with its line ends escaped, or without its `Bearer`.
        words = [word for word in value.split() if word.lower() != "bearer"]
        yield from (text for text in (value, *words) if len(text) >= _SHORTEST)
    elif isinstance(value, str) and (login := _LOGIN.match(value.strip())):  # An endpoint, or a proxy.
        yield login[1]


def secrets_in(url: str, options: Mapping[str, Any]) -> set[str]:
    secrets = set(_in_options(options))
    if redact(url) != url:
        in_url = [secret for pair in _URL_SECRET.findall(url) for secret in pair if secret]
        secrets.update(in_url, map(unquote, in_url))
    return secrets


def scrubbed(text: str, url: str, secrets: Iterable[str]) -> str:
    text = _URL.sub(lambda found: redact(found[0]), text.replace(url, redact(url)))
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def comparable_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return storage options with each credential object replaced by its class's name.

    The text of such an object has its address, so that equal options would differ between two processes.
    """

    def comparable(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return comparable_options(value)
        is_credential = _SECRET_OPTION.search(str(name)) and " at 0x" in repr(value)
        return type(value).__name__ if is_credential else value

    return {name: comparable(name, value) for name, value in options.items()}
