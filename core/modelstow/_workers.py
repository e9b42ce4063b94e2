"""Running tasks on threads, so that the first failure or Ctrl-C stops the rest.

Threads last for one call: a shared pool would not survive a fork, and `concurrent.futures`
joins its threads at exit, where one stalled socket would hold up the process.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_SECONDS_TO_WIND_DOWN = 0.4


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


def run_all(work: Callable[[T], R], items: Sequence[T], workers: int) -> list[R]:
    """Return `work(item)` for every item, started in order on at most `workers` threads."""
    workers = min(workers, len(items))
    if workers <= 1:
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

    running = 0
    try:
        with on_cancel(scope.cancel):
            while running < workers:
                threading.Thread(target=serve, name="modelstow", daemon=True).start()
                running += 1
            while running and not failures:
                # Windows delivers Ctrl-C only between waits.
                running -= ended.acquire(timeout=0.2)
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
