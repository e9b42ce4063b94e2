"""When a failed call is repeated."""

import random

from .._errors import BusyError, ModelstowError, TransientError
from .._workers import make_way, sleep

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 0.2, 10.0, 60.0


class Retries:
    """The failures that one operation may still have."""

    def __init__(self, allowed: int) -> None:
        self._allowed = allowed
        self._failures = 0

    def reset(self) -> None:
        """Forget the failures so far, because the operation has advanced."""
        self._failures = 0

    def wait_or_raise(self, error: ModelstowError) -> None:
        """Wait until it is time for another try, or raise `error` if there should be none."""
        worth_a_try = isinstance(error, TransientError) and error.retry_after <= _LONGEST_RETRY_AFTER
        if not worth_a_try or self._failures >= self._allowed:
            raise error
        backoff = min(_FIRST_PAUSE * 2 ** min(self._failures, 10), _LONGEST_PAUSE) * random.uniform(0.5, 1)
        self._failures += 1
        sleep(max(backoff, getattr(error, "retry_after", 0.0)))
        if isinstance(error, BusyError):
            make_way()
