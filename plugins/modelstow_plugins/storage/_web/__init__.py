"""HTTP plumbing that the HTTP, S3 and GCS plugins share."""

import modelstow

TIMEOUT = 20.0
"""The seconds for which a connection may be silent."""
CONNECT_TIMEOUT = 10.0
RETRIES = 4


def check_timeout_and_retries(timeout: object, retries: object) -> None:
    if not (isinstance(timeout, int | float) and timeout > 0 and isinstance(retries, int) and retries >= 0):
        raise modelstow.UsageError("timeout must be a positive number of seconds, and retries a whole number")
