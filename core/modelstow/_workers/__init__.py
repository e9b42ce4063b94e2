"""Running tasks on threads: how many work at once, and how they are stopped."""

from .budget import CPUS, connection_budget
from .cancelling import (
    Cancelled,
    Scope,
    cancelled,
    checkpoint,
    on_cancel,
    point_of_no_return,
    rehearsal,
    sleep,
)
from .crew import YieldingLock, make_way, note_bytes, run_all, start_thread, tasks_ended
from .pace import Workers

__all__ = [
    "CPUS",
    "Cancelled",
    "Scope",
    "Workers",
    "YieldingLock",
    "cancelled",
    "checkpoint",
    "connection_budget",
    "make_way",
    "note_bytes",
    "on_cancel",
    "point_of_no_return",
    "rehearsal",
    "run_all",
    "sleep",
    "start_thread",
    "tasks_ended",
]
