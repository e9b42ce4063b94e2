"""Google credentials, in every form that gcsfs takes."""

from __future__ import annotations

import os
from typing import Any

from gcsfs.credentials import GoogleCredentials
from google.auth.exceptions import DefaultCredentialsError, TransportError

from modelstow.plugin import TransientError

from .._buckets import TRY_ANON
from .._client_cache import ClientCache

_METHODS = ("google_default", "cache", "cloud")
_credentials = ClientCache[tuple[Any, Any]]()


def authorization(token: Any) -> dict[str, str]:
    if isinstance(token, str) and token not in _METHODS and not _is_file(token):
        return {"Authorization": f"Bearer {token.strip()}"}  # gcsfs would first post it to Google.
    headers: dict[str, str] = {}
    key = repr((token, os.getenv("GOOGLE_APPLICATION_CREDENTIALS")))
    try:
        # The token is kept too, so that no other object can take its address, and so its repr.
        credentials, _ = _credentials.get(
            key, lambda: (GoogleCredentials(None, "read_write", _method(token)), token)
        )
        credentials.apply(headers)
    except DefaultCredentialsError:
        raise PermissionError(f"no Google credentials were found; {TRY_ANON}") from None
    except TransportError:
        raise TransientError("Google's token service could not be reached") from None
    except FileNotFoundError:
        raise PermissionError("the token file does not exist") from None
    except Exception as error:  # Its text may quote the credentials.
        raise PermissionError(f"the Google credentials do not work ({type(error).__name__})") from None
    return headers


def _is_file(token: Any) -> bool:
    named = isinstance(token, str) and (token.endswith(".json") or os.path.isfile(token))
    return named or isinstance(token, os.PathLike)


def _method(token: Any) -> Any:
    if token is None:
        return "google_default"  # gcsfs's own default would go anonymous in silence.
    if _is_file(token):
        os.stat(token)
        return os.fspath(token)
    return token
