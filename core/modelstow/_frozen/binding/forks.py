"""TensorFlow's threads are shared by all sessions, and a forked child has none of them."""

import os

from ..errors import InferenceError

_owner: int | None = None


def inherited() -> bool:
    return _owner is not None and _owner != os.getpid()


def check() -> None:
    if inherited():
        raise InferenceError(
            "TensorFlow cannot run in a process that was forked after it had started; use "
            'multiprocessing.get_context("spawn"), or fork before loading any frozen model'
        )


def claim() -> None:
    """Note that this process is about to start TensorFlow's threads."""
    global _owner
    check()
    _owner = os.getpid()
