"""Google credentials, in every form that gcsfs takes."""

from __future__ import annotations

import os
from typing import Any

from gcsfs.credentials import GoogleCredentials
from google.auth.exceptions import DefaultCredentialsError, TransportError
from google.oauth2.credentials import Credentials

from modelstow.plugin import TransientError

from .._buckets import TRY_ANON
from .._kept import Kept

_METHODS = ("google_default", "cache", "cloud")
_credentials = Kept[tuple[Any, Any]]()


def authorization(token: Any) -> dict[str, str]:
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


def _method(token: Any) -> Any:
    if token is None:
        return "google_default"  # gcsfs's own default would go anonymous in silence.
    if isinstance(token, os.PathLike) or (isinstance(token, str) and token.endswith(".json")):
        os.stat(token)
        return os.fspath(token)
    if isinstance(token, str) and token not in _METHODS and not os.path.exists(token):
        return Credentials(token)  # type: ignore[no-untyped-call]  # gcsfs would post a bare token to Google.
    return token
