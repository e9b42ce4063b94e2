"""Choosing the orders and faults to try: all of them within a budget, or seeded random ones."""

import logging
import random
from contextlib import contextmanager
from functools import partial

from tests.explorer import oracle
from tests.explorer.verbs import VERBS, new_world
from tests.explorer.violation import ViolationError


class Systematic:
    """Follows `script`, and then always takes the first option. `options` counts those of each choice."""

    def __init__(self, script, interruptions, faults):
        self._script, self._interruptions, self._faults = script, interruptions, faults
        self.taken, self.options = [], []

    def _choose(self, options):
        index = self._script[len(self.taken)] if len(self.taken) < len(self._script) else 0
        self.taken.append(index)
        self.options.append(len(options))
        return options[index]

    def next_actor(self, ready, running):
        if running is None:
            awake = [actor for actor in ready if actor.pending != "sleep"]
            return self._choose(awake or ready[:1])
        actor = self._choose(
            [running, *(other for other in ready if other is not running and self._interruptions)]
        )
        self._interruptions -= actor is not running
        return actor

    def next_fault(self, faults):
        fault = self._choose([None, *(faults if self._faults else ())])
        self._faults -= fault is not None
        return fault

    def lands_now(self):
        return self._choose([False, True])

    def next_script(self):
        """The script after this one in depth-first order, or None."""
        for at in reversed(range(len(self.taken))):
            if self.taken[at] + 1 < self.options[at]:
                return [*self.taken[:at], self.taken[at] + 1]
        return None


class Seeded:
    """Each seed has its own odds of an interruption and of a fault."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self._switch = self._random.choice([0.05, 0.15, 0.5])
        self._fault = self._random.choice([0, 0.03, 0.15])

    def next_actor(self, ready, running):
        return running if running and self._random.random() > self._switch else self._random.choice(ready)

    def next_fault(self, faults):
        return self._random.choice(faults) if faults and self._random.random() < self._fault else None

    def lands_now(self):
        return self._random.random() < 0.15


@contextmanager
def _quiet():
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def run_once(support, names, chooser):
    """Return the trace, or raise a ViolationError that shows it."""
    with _quiet(), new_world(support) as world:
        try:
            world.run([VERBS[name] for name in names], chooser, partial(oracle.check_step, world))
            oracle.check_end(world)
        except ViolationError as error:
            steps = "\n".join(world.trace).replace("world://root/", "")
            raise ViolationError(f"{error}\n{list(names)} with swap support {support!r}:\n{steps}") from None
    return world.trace


def explore_all(support, names, *, interruptions, faults):
    """Try every run with at most so many interruptions and faults, and return their number."""
    script, runs = [], 0
    while script is not None:
        chooser = Systematic(script, interruptions, faults)
        run_once(support, names, chooser)
        script, runs = chooser.next_script(), runs + 1
    return runs


def explore_seed(support, seed):
    """Race two or three verbs, which the seed picks."""
    rng = random.Random(seed)
    return run_once(support, rng.choices(list(VERBS), k=rng.choice([2, 3, 3])), Seeded(seed))
