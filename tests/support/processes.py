"""Running code in another process."""

import multiprocessing
import subprocess
import sys
import textwrap
import warnings

from tests.support.needs import ROOT


def python(code, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def in_forks(work, count=4):
    """Return the exit codes of children that each call `work`."""
    children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(count)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # About forking with threads, which is the point.
        for child in children:
            child.start()
    for child in children:
        child.join(60)
        child.kill()
    return [child.exitcode for child in children]


_GROWTH = """
import modelstow
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
modelstow.load
before = peak()
{}
print(peak() - before)
"""


def peak_growth(code):
    """The MiB by which some code raises a fresh process's peak memory. Linux only."""
    return float(python(_GROWTH.format(code)))
