"""When a failed request is repeated."""

import time
from weakref import WeakValueDictionary

from .._errors import BusyError, ModelstowError, StalledError, TransientError
from .._log import info
from .._workers import make_way, note_bytes, sleep, tasks_ended

LEAST_RATE = 256
"""The bytes a second below which a transfer counts as stalled."""

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 0.2, 10.0, 60.0
_GROWTH, _GROWTH_AFTER_A_REFUSAL = 2, 5
_MOST_DOUBLINGS_WHILE_QUEUEING = 3
_LONGEST_QUEUEING = 300.0
"""The seconds for which a request is refused free of charge while the service answers other calls."""


class _Service:
    """A host or a bucket, while the process has a request under way there."""

    advances = 0


_services: WeakValueDictionary[str, _Service] = WeakValueDictionary()
_THIS_MACHINE = _Service()


def _service_of(url: str) -> _Service:
    host = url.partition("://")[2].partition("/")[0]
    return _services.setdefault(host, _Service()) if host else _THIS_MACHINE


class Retries:
    """The failures that one operation may still have.

    A failure is free if the operation has kept up the least rate since the last one. A refusal or a timeout
    is also free if other requests advanced meanwhile, since then there were only too many at once.
    """

    def __init__(self, allowed: int, url: str) -> None:
        self._allowed = allowed
        self._service = _service_of(url)
        self._failures = self._excused = 0
        self._queueing_until: float | None = None
        self._begin_a_try(time.monotonic())

    def _begin_a_try(self, since: float) -> None:
        self._since, self._bytes = since, 0
        self._tasks_ended, self._advances = tasks_ended(), self._service.advances

    def succeeded(self) -> None:
        self._service.advances += 1

    def received(self, count: int) -> None:
        self._bytes += count
        self._advances += 1
        self._service.advances += 1
        note_bytes(count)

    def wait_or_raise(self, error: ModelstowError) -> None:
        """Wait until it is time for another try, or raise `error` if there should be none."""
        if not isinstance(error, TransientError) or error.retry_after > _LONGEST_RETRY_AFTER:
            raise error
        failed_at = time.monotonic()
        if self._bytes > LEAST_RATE * (failed_at - self._since):
            self._failures = 0
        if self._gives_way(error):
            pause = _FIRST_PAUSE * 2 ** min(self._excused, _MOST_DOUBLINGS_WHILE_QUEUEING)
            self._failures, self._excused = 0, self._excused + 1
        elif self._failures < self._allowed:
            growth = _GROWTH_AFTER_A_REFUSAL if isinstance(error, BusyError) else _GROWTH
            pause = min(_FIRST_PAUSE * growth ** min(self._failures, 10), _LONGEST_PAUSE)
            self._failures += 1
        else:
            raise error
        import random

        waited = time.monotonic() - failed_at
        pause = max(pause * random.uniform(0.5, 1), error.retry_after, waited)
        info("Trying again after %.1f s: %s", pause, error)
        self._begin_a_try(failed_at + waited)
        sleep(pause - waited)

    def _gives_way(self, error: TransientError) -> bool:
        """Wait for other requests if the error may mean too many. Return whether any of them advanced."""
        is_refusal = isinstance(error, BusyError)
        if not (is_refusal or isinstance(error, StalledError)):
            return False
        make_way(1.0 if is_refusal else 0.5)
        if tasks_ended() != self._tasks_ended:
            return True
        self._queueing_until = self._queueing_until or time.monotonic() + _LONGEST_QUEUEING
        others_are_served = self._service.advances != self._advances
        return is_refusal and others_are_served and time.monotonic() < self._queueing_until
