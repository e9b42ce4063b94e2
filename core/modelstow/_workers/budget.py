"""What all the calls of a process may use together."""

import os
import sys
import threading

CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_CONNECTIONS = 256
_CONNECTIONS_OF_A_THREAD = 2
"""A copy reads one file and writes another."""


def connection_budget() -> int:
    """Return how many connections the process may hold, idle ones included: half of its open files."""
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return _MOST_CONNECTIONS if limit == resource.RLIM_INFINITY else min(limit // 2, _MOST_CONNECTIONS)


class _ExtraThreads:
    """Counts the threads beyond the first of each crew. The first needs no leave, so no call ever waits."""

    def __init__(self) -> None:
        self._forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._taken = 0

    def take(self) -> bool:
        with self._lock:
            has_room = self._taken < connection_budget() // _CONNECTIONS_OF_A_THREAD
            self._taken += has_room
            return has_room

    def give_back(self) -> None:
        with self._lock:
            self._taken = max(self._taken - 1, 0)


extra_threads = _ExtraThreads()
