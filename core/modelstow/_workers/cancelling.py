"""Stopping a call, or the tasks of one of its steps, from another thread."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class Cancelled(BaseException):
    """Ends work that is no longer wanted. It never reaches the caller."""


class Scope:
    """Work that can be cancelled as one.

    With `once`, the work is interrupted a single time, as by Ctrl-C, so that it can then clean up.
    """

    def __init__(self, *, once: bool = False) -> None:
        self.once = once
        self.cancelled = threading.Event()
        self.aborts: set[Callable[[], object]] = set()
        self._lock = threading.Lock()
        self._is_committed = False

    def enter(self) -> None:
        """Make this the scope of the calling thread, for the rest of its life."""
        _current.scope = self

    def cancel(self) -> bool:
        """Return False if it is too late."""
        with self._lock:
            if self._is_committed:
                return False
            self.cancelled.set()
        for abort in self.aborts.copy():
            with suppress(Exception):
                abort()
        return True

    def commit(self) -> None:
        with self._lock:
            self._is_committed = not self.cancelled.is_set()


class _Current(threading.local):
    scope: Scope | None = None
    was_interrupted = False
    is_rehearsing = False


_current = _Current()


def cancelled() -> bool:
    return _current.scope is not None and _current.scope.cancelled.is_set()


def checkpoint() -> None:
    """Stop here if the transfer that this thread works for has failed or was cancelled."""
    scope = _current.scope
    if scope is not None and scope.cancelled.is_set():
        if scope.once:
            _current.scope, _current.was_interrupted = None, True
        raise Cancelled


def point_of_no_return() -> None:
    """Stop here if the call was cancelled. Otherwise it can no longer be, because it is about to publish."""
    if _current.was_interrupted:  # Something has swallowed the interruption.
        raise Cancelled
    if _current.scope is not None and _current.scope.once and not _current.is_rehearsing:
        _current.scope.commit()
    checkpoint()


@contextmanager
def rehearsal() -> Iterator[None]:
    """For a save to a temporary place, after which the call can still be cancelled."""
    _current.is_rehearsing = True
    try:
        yield
    finally:
        _current.is_rehearsing = False


def sleep(seconds: float) -> None:
    if _current.scope is None:
        time.sleep(seconds)
    elif _current.scope.cancelled.wait(seconds):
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
