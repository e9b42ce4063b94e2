"""The calls that are raced, and the models that they start from."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import modelstow
from tests.explorer.world import World

A, B, NEW = (f"world://root/{name}/model.json" for name in ("a", "b", "new"))
FACE, HAND = (f"world://root/inbox/{name}.json" for name in ("face", "hand"))
START = {A: 1, B: 2, FACE: 3, HAND: 4}
_DAY = 86400


class Verb(NamedTuple):
    """A call, and what it is allowed to do."""

    run: Callable
    writes: str | None = None
    """The manifest that it may create or replace."""
    value: int | None = None
    """What it saves, unless it copies."""
    copies: str | None = None
    deletes: str | None = None
    may_replace: bool = True
    tags: frozenset = frozenset()


def model(value):
    """Its manifest tells the value too, so that the oracle needs no load."""
    return modelstow.ModelArtifacts({"w": np.full(2, value, "i4")}, user_defined_metadata={"value": value})


def value_at(url):
    loaded = modelstow.load(url)
    (value,) = {*loaded.weights["w"].tolist(), loaded.user_defined_metadata["value"]}
    return value


def _folder(url):
    return url.removesuffix("model.json")


def _save(url, value, *tags, **options):
    run = partial(modelstow.save, model(value), _folder(url), shard_size=4, **options)
    return Verb(run, url, value, tags=frozenset(tags))


def _copy(source, target):
    return Verb(partial(modelstow.copy, source, _folder(target)), target, copies=source)


def _move(source, target):
    run = partial(modelstow.move, source, _folder(target))
    return Verb(run, target, copies=source, deletes=source, may_replace=source.endswith("/model.json"))


VERBS = {
    "save a": _save(A, 10),
    "save a too": _save(A, 11),
    "save a, keeping": _save(A, 12, keep_previous=True),
    "save new": _save(NEW, 13),
    "save a plain": _save(A, 14, "plain", shard_names="plain"),
    "copy a to b": _copy(A, B),
    "copy b to a": _copy(B, A),
    "move a to b": _move(A, B),
    "move b to a": _move(B, A),
    "move a to new": _move(A, NEW),
    "move face to new": _move(FACE, NEW),
    "move hand to new": _move(HAND, NEW),
    "remove a": Verb(partial(modelstow.remove, A), deletes=A),
    "remove b": Verb(partial(modelstow.remove, B), deletes=B),
    "prune": Verb(partial(modelstow.prune, "world://root/")),
    "prune at once": Verb(partial(modelstow.prune, "world://root/", grace=0), tags=frozenset(["no grace"])),
    "load a": Verb(partial(value_at, A), tags=frozenset(["load"])),
}


@cache
def _start():
    """The models, and in `a` an old kept version and the old shards of a crashed save."""
    with World("none") as world:
        modelstow.save(model(0), A)
        for url, value in START.items():
            modelstow.save(model(value), url, shard_size=4, keep_previous=True)
        modelstow.save(model(0), "world://root/a/crashed.json")
        del world.objects["world://root/a/crashed.json"]
    return world


def new_world(support):
    start = _start()
    return World(support, start.objects, start.times, start.now + 3 * _DAY)
