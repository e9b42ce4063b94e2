"""Timing a model's calls, with each runtime in a process of its own."""

import multiprocessing
import pickle
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from tests.benchmarks import runtimes
from tests.benchmarks.harness import SelfTimed
from tests.support.needs import ROOT

_TURN_SECONDS = 0.1
_FEWEST_CALLS = 5
_opened = None


def new_process(bench):
    return bench.cleanup.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))


def median_call(run):
    """Time one turn of calls, and then wait until the runtime's threads have stopped spinning."""
    times, end = [], time.perf_counter() + _TURN_SECONDS
    while len(times) < _FEWEST_CALLS or time.perf_counter() < end:
        began = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - began)
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.001:
            break
    return SelfTimed(statistics.median(times), result)


def steady_call(process, job):
    """Open a job in a process, in place of its last one, and return the contestant that calls it."""
    process.submit(_open, job).result()
    return lambda: process.submit(_take_turn).result()


def _open(job):
    global _opened
    _opened = job.open()


def _take_turn():
    return median_call(_opened)


def first_call(job, folder):
    """Return the contestant that starts a process for a job. It is timed up to the answer, not the exit."""
    file = folder / f"{job.runtime.__name__}.pickle"
    file.write_bytes(pickle.dumps(job))

    def start():
        began = time.perf_counter()
        command = [sys.executable, "-m", runtimes.__name__, file]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            child.stdout.readline()
            return SelfTimed(time.perf_counter() - began, pickle.load(child.stdout))

    return start
