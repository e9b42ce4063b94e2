"""Races whose turns take seconds."""

from functools import partial

_SAT_OUT = object()


def long_race(bench, work, contestants, check, *, reset=None):
    """Two timed rounds, and none to warm up. It is for new processes, and for code that has run before."""
    seen = set()

    def turn(name):
        if name in seen:
            return contestants[name]()
        seen.add(name)
        return _SAT_OUT

    def check_if_run(name, result):
        if result is not _SAT_OUT:
            check(name, result)

    turns = {name: partial(turn, name) for name in contestants}
    return bench.race(work, turns, check_if_run, rounds=2, reset=reset)
