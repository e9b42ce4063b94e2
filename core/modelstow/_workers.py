"""Running tasks on threads, so that the first failure or Ctrl-C stops the rest.

Threads last for one call: a shared pool would not survive a fork, and `concurrent.futures`
joins its threads at exit, where one stalled socket would hold up the process.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import length_hint
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
R = TypeVar("R")

CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_SECONDS_TO_WIND_DOWN = 0.4
_LONGEST_WAIT_FOR_A_PLACE = 20.0
_TICK, _IDLE_SHARE = 0.03, 0.25


class Cancelled(BaseException):
    """Ends a task whose sibling failed. It never reaches the caller."""


class _Scope:
    """What the threads of one `run_all` share."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self.aborts: set[Callable[[], object]] = set()
        self.crowded = False
        """Whether a storage has asked for fewer calls at once."""
        self.waiting = 0
        self._working = 0
        self._free_places = 0
        self._changed = threading.Condition()

    def cancel(self) -> None:
        self.cancelled.set()
        with self._changed:
            self._changed.notify_all()
        for abort in self.aborts.copy():
            with suppress(Exception):
                abort()

    def enter(self) -> None:
        with self._changed:
            self._working += 1

    def leave(self) -> None:
        with self._changed:
            self._working -= 1
            if self.waiting:
                self._free_places += 1
                self._changed.notify_all()

    def wait_for_a_place(self) -> None:
        with self._changed:
            self.crowded = True
            self._working -= 1
            self.waiting += 1
            while self._working and not self._free_places and not self.cancelled.is_set():
                # The others may all be waiting for a lock that this thread holds.
                if not self._changed.wait(_LONGEST_WAIT_FOR_A_PLACE):
                    break
            self._free_places = max(self._free_places - 1, 0)
            self.waiting -= 1
            self._working += 1


class _Current(threading.local):
    scope: _Scope | None = None


_current = _Current()


def cancelled() -> bool:
    return _current.scope is not None and _current.scope.cancelled.is_set()


def checkpoint() -> None:
    """Stop here if the transfer that this thread works for has failed or was interrupted."""
    if cancelled():
        raise Cancelled


def sleep(seconds: float) -> None:
    if _current.scope is None:
        time.sleep(seconds)
    elif _current.scope.cancelled.wait(seconds):
        raise Cancelled


def make_way() -> None:
    """Go on with one thread fewer: wait until another thread has ended its task, and take its place."""
    if _current.scope is not None:
        _current.scope.wait_for_a_place()
        checkpoint()


@contextmanager
def on_cancel(abort: Callable[[], object] | None) -> Iterator[None]:
    """Have `abort` called, from another thread, to unblock this one."""
    scope = _current.scope
    if scope is None or abort is None:
        yield
        return
    scope.aborts.add(abort)
    try:
        checkpoint()
        yield
    finally:
        scope.aborts.discard(abort)


class Workers(NamedTuple):
    """How many threads to start with, and how many to grow to while they mostly wait."""

    first: int
    most: int

    def at_most(self, limit: int) -> "Workers":
        return Workers(min(self.first, limit), min(self.most, limit))


def _start_thread(target: Callable[[], None]) -> bool:
    """Return False if the system has no room for one more thread."""
    try:
        threading.Thread(target=target, name="modelstow", daemon=True).start()
    except RuntimeError:
        return False
    return True


def run_all(work: Callable[[T], R], items: Sequence[T], workers: Workers | int) -> list[R]:
    """Return `work(item)` for every item. They are started in order."""
    first, most = (workers, workers) if isinstance(workers, int) else workers
    if len(items) <= 1 or most <= 1:
        return [work(item) for item in items]
    wanted = min(first, most)

    scope = _Scope()
    results: list[Any] = [None] * len(items)
    failures: list[BaseException] = []
    pending = iter(range(len(items)))
    ended = threading.Semaphore(0)

    def serve() -> None:
        _current.scope = scope
        scope.enter()
        try:
            for index in pending:
                checkpoint()
                results[index] = work(items[index])
                if scope.waiting:
                    break
        except BaseException as error:
            failures.append(error)
            scope.cancel()
        finally:
            scope.leave()
            ended.release()

    started = running = 0
    try:
        with on_cancel(scope.cancel):
            while not failures and (running or not started):
                while started < min(wanted, len(items)) and length_hint(pending) and not scope.crowded:
                    if _start_thread(serve):
                        running += 1
                    started += 1
                if not running:
                    break
                cpu = time.process_time()
                if ended.acquire(timeout=_TICK):  # Windows delivers Ctrl-C only between waits.
                    running -= 1
                elif time.process_time() - cpu < _IDLE_SHARE * _TICK:
                    wanted = min(2 * wanted, most)
        if failures:
            raise failures[0]
        for index in pending:  # What is left if no thread could be started.
            results[index] = work(items[index])
    except BaseException:
        scope.cancel()
        deadline = time.monotonic() + _SECONDS_TO_WIND_DOWN
        while running and ended.acquire(timeout=max(0, deadline - time.monotonic())):
            running -= 1
        raise
    finally:
        failures.clear()  # Their tracebacks would keep the buffers alive in a cycle.
    return results
