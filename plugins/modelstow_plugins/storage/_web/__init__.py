"""HTTP plumbing that the HTTP, S3 and GCS plugins share."""

import modelstow

TIMEOUT = 20.0
"""The seconds for which a connection may be silent."""
RETRIES = 4

_BYTES_OF_A_TIMEOUT, _MOST_BUFFERED = 512 << 10, 4 << 20


def check_timeout_and_retries(timeout: object, retries: object) -> None:
    if not (isinstance(timeout, int | float) and timeout > 0 and isinstance(retries, int) and retries >= 0):
        raise modelstow.UsageError("timeout must be a positive number of seconds, and retries a whole number")


def upload_timeout(timeout: float, size: int) -> float:
    """The system takes megabytes at once, and the connection then seems silent until they have been sent."""
    return timeout * (1 + min(size, _MOST_BUFFERED) / _BYTES_OF_A_TIMEOUT)
