"""What the errors of a filesystem's own client mean to the core."""

from collections.abc import Iterator
from contextlib import contextmanager

_NO_REPLY = {"ServiceRequestError", "ServiceResponseError", "IncompleteReadError", "TransportError"}
"""The classes by which Azure's client and httpx say that a connection failed."""


@contextmanager
def client_errors() -> Iterator[None]:
    """Clients have their own classes, but agree on where the HTTP status is."""
    try:
        yield
    except Exception as error:
        response = getattr(error, "response", None)
        status = getattr(response, "status_code", None)
        if isinstance(status, int) and status >= 400:
            from .._web.statuses import error_for

            headers = {name.lower(): value for name, value in getattr(response, "headers", {}).items()}
            detail = headers.get("x-ms-error-code") or headers.get("x-error-message", "")
            raise error_for(status, headers, detail) from None
        if _NO_REPLY.intersection(kind.__name__ for kind in type(error).__mro__):
            raise ConnectionError(f"the connection failed ({error})") from None
        raise
