"""Timing contestants side by side."""

import gc
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

US = "modelstow"


@dataclass
class Row:
    """One job. `figures` has a number for each contestant; lower is better."""

    work: str
    figures: dict[str, float]
    targets: dict[str, float] = field(default_factory=dict)
    """The least ratio of each peer's figure to ours."""
    unit: str = "s"
    """`s` for seconds, or `MiB`."""

    def ratio(self, peer):
        return self.figures[peer] / self.figures[US]


@dataclass
class SelfTimed:
    """What a contestant returns when it took its own time, in another process."""

    seconds: float
    value: object = None


@dataclass
class Bench:
    folder: Path
    """Scratch space on a disk."""
    rounds: int = 7
    cleanup: ExitStack = field(default_factory=ExitStack)

    def race(
        self, work, contestants: dict[str, Callable], check, *, targets=None, calls=1, rounds=None, reset=None
    ):
        """Give the median of several rounds, after one to warm up.

        Contestants take turns, so that a noisy moment hits all of them. `check(name, result)` must raise if a
        result is wrong, and sees every round's. `reset()` runs before each turn. Neither is timed.
        """
        times = {name: [] for name in contestants}
        for _ in range(1 + (rounds or self.rounds)):
            for name, run in contestants.items():
                if reset:
                    reset()
                gc.collect()
                began = time.perf_counter()
                for _ in range(calls):
                    result = run()
                seconds = (time.perf_counter() - began) / calls
                if isinstance(result, SelfTimed):
                    seconds, result = result.seconds, result.value
                check(name, result)
                del result
                times[name].append(seconds)
        return Row(work, {name: statistics.median(found[1:]) for name, found in times.items()}, targets or {})
