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
_TICK, _IDLE_SHARE = 0.03, 0.25


class Cancelled(BaseException):
    """Ends a task whose sibling failed. It never reaches the caller."""


class _Scope:
    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self.aborts: set[Callable[[], object]] = set()

    def cancel(self) -> None:
        self.cancelled.set()
        for abort in self.aborts.copy():
            with suppress(Exception):
                abort()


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


def run_all(work: Callable[[T], R], items: Sequence[T], workers: Workers | int) -> list[R]:
    """Return `work(item)` for every item. They are started in order."""
    wanted, most = (Workers(workers, workers) if isinstance(workers, int) else workers).at_most(len(items))
    if most <= 1:
        return [work(item) for item in items]

    scope = _Scope()
    results: list[Any] = [None] * len(items)
    failures: list[BaseException] = []
    pending = iter(range(len(items)))
    ended = threading.Semaphore(0)

    def serve() -> None:
        _current.scope = scope
        try:
            for index in pending:
                checkpoint()
                results[index] = work(items[index])
        except BaseException as error:
            failures.append(error)
            scope.cancel()
        finally:
            ended.release()

    started = running = 0
    try:
        with on_cancel(scope.cancel):
            while not failures and (running or not started):
                while started < wanted and length_hint(pending):
                    threading.Thread(target=serve, name="modelstow", daemon=True).start()
                    started, running = started + 1, running + 1
                cpu = time.process_time()
                if ended.acquire(timeout=_TICK):  # Windows delivers Ctrl-C only between waits.
                    running -= 1
                elif time.process_time() - cpu < _IDLE_SHARE * _TICK:
                    wanted = min(2 * wanted, most)
        if failures:
            raise failures[0]
    except BaseException:
        scope.cancel()
        deadline = time.monotonic() + _SECONDS_TO_WIND_DOWN
        while running and ended.acquire(timeout=max(0, deadline - time.monotonic())):
            running -= 1
        raise
    finally:
        failures.clear()  # Their tracebacks would keep the buffers alive in a cycle.
    return results
