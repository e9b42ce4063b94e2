"""Timing contestants side by side."""

import ctypes
import gc
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import xxhash

US = "modelstow"


@dataclass
class Row:
    """One job. `figures` has a number for each contestant; lower is better."""

    work: str
    figures: dict[str, float]
    targets: dict[str, float] = field(default_factory=dict)
    """The least ratio of each peer's figure to ours."""
    unit: str = "s"
    """`s` for seconds, or another word, such as `MiB`."""
    most: float | None = None
    """A target for our own figure."""

    def ratio(self, peer):
        return self.figures[peer] / self.figures[US]


@dataclass
class Grid:
    """Figures of ours alone, as text, by line and column."""

    lines: dict[str, dict[str, str]]


@dataclass
class SelfTimed:
    """What a contestant returns when it took its own time, in another process."""

    seconds: float
    value: object = None


def digest_of(values):
    return {
        name: (value.shape, xxhash.xxh3_64_intdigest(np.ascontiguousarray(value)))
        for name, value in values.items()
    }


def _time_loader(load, calls):
    gc.collect()
    ctypes.CDLL(None).malloc_trim(
        0
    )  # A kept heap would spare this load the page faults that a first load has.
    began = time.perf_counter()
    for _ in range(calls):
        values = load()
    seconds = (time.perf_counter() - began) / calls
    if isinstance(values, SelfTimed):
        return values
    return SelfTimed(seconds, digest_of(values))


@dataclass
class Bench:
    folder: Path
    """Scratch space on a disk."""
    rounds: int = 5
    cleanup: ExitStack = field(default_factory=ExitStack)
    working_mib: int = 0
    """The memory that the contestants need, if it is enough for its state to matter."""

    _processes: dict = field(default_factory=dict)

    def race_loaders(self, work, loaders, expected, *, expected_of_us=None, **options):
        """Race functions that return arrays by name, each in a process of its own.

        In a shared process, one contestant's use of the heap changes what the next one's allocations cost.
        `expected_of_us` is for quantized weights, which tensorflowjs rounds otherwise than TF.js and we do.
        """

        def in_own_process(name, load):
            if name not in self._processes:
                pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
                self._processes[name] = self.cleanup.enter_context(pool)
            return self._processes[name].submit(_time_loader, load, calls).result()

        def check(name, digest):
            assert digest == (wanted_of_us if name == US else wanted), name

        wanted, calls = digest_of(expected), options.pop("calls", 1)
        wanted_of_us = digest_of(expected_of_us) if expected_of_us else wanted
        return self.race(
            work,
            {name: partial(in_own_process, name, load) for name, load in loaders.items()},
            check,
            **options,
        )

    def level_memory(self):
        """A virtual machine may hand idle pages back to its host, making their next use ten times dearer."""
        gc.collect()
        if self.working_mib:
            np.empty(self.working_mib << 20, np.uint8)[::4096] = 1

    def long_race(self, work, contestants, check, **options):
        """Two rounds, and none to warm up: for turns of seconds, in new processes or in code that has run."""
        return self.race(work, contestants, check, rounds=2, warm_ups=0, **options)

    def race(
        self,
        work,
        contestants: dict[str, Callable],
        check,
        *,
        targets=None,
        calls=1,
        rounds=None,
        warm_ups=1,
        reset=None,
    ):
        """Give the median of several rounds, after some to warm up.

        Contestants take turns, so that a noisy moment hits all of them. `check(name, result)` must raise if a
        result is wrong, and sees every round's. `reset()` runs before each turn. Neither is timed.
        """
        times = {name: [] for name in contestants}
        for _ in range(warm_ups + (rounds or self.rounds)):
            for name, run in contestants.items():
                if reset:
                    reset()
                self.level_memory()
                began = time.perf_counter()
                for _ in range(calls):
                    result = run()
                seconds = (time.perf_counter() - began) / calls
                if isinstance(result, SelfTimed):
                    seconds, result = result.seconds, result.value
                check(name, result)
                del result
                times[name].append(seconds)
        return Row(
            work, {name: statistics.median(found[warm_ups:]) for name, found in times.items()}, targets or {}
        )
