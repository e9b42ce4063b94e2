"""Waiting for another process to finish a short step."""

from collections.abc import Iterator

from ..._workers import sleep

PATIENCE = 10.0
"""The seconds after which that process is taken to be dead."""


def polls() -> Iterator[None]:
    """Yield after each of a row of growing pauses, which add up to `PATIENCE` or more."""
    waited, pause = 0.0, 0.01
    while waited < PATIENCE:
        sleep(pause)
        waited, pause = waited + pause, min(2 * pause, 1.0)
        yield
