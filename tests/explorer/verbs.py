"""The calls that are raced, and the models that they start from."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import modelstow
from tests.explorer.world import World

A, B, NEW = (f"world://root/{name}/model.json" for name in ("a", "b", "new"))
FACE, HAND = (f"world://root/inbox/{name}.json" for name in ("face", "hand"))
CATS = "world://root/cats/model.json"
START = {A: 1, B: 2, FACE: 3, HAND: 4}
HAS_VERSIONS = hasattr(modelstow, "versions")
"""False when the last release is explored."""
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
    if_version: bool = False
    """Whether it may change only the version that `a` starts with."""
    may_overwrite: bool = True
    may_be_refused: bool = False
    keeps: bool = False
    drops: Callable = lambda label: False
    """Says whether it may delete a kept version with a label, or with None."""


def model(value):
    """Its manifest tells the value too, for the oracle. All models share their first shard."""
    return modelstow.ModelArtifacts(
        {"w": np.array([-1, value], "i4")}, user_defined_metadata={"value": value}
    )


def value_at(url, **options):
    loaded = modelstow.load(url, **options)
    shared, value = loaded.weights["w"].tolist()
    assert (shared, value) == (-1, loaded.user_defined_metadata["value"])
    return value


def _folder(url):
    return url.removesuffix("model.json")


def _save(url, value, *tags, **options):
    run = partial(modelstow.save, model(value), _folder(url), shard_size=4, **options)
    return Verb(run, url, value, tags=frozenset(tags), keeps=options.get("keep_previous", False))


def _if_unchanged(verb):
    return verb._replace(
        run=lambda: verb.run(if_version=_start().version), if_version=True, may_be_refused=True
    )


def _restore(version, value):
    run = lambda **options: modelstow.restore(A, version or _start().unlabelled, **options)  # noqa: E731
    return Verb(run, A, value, keeps=True, may_be_refused=True)


def _prune(*tags, **options):
    return Verb(
        partial(modelstow.prune, "world://root/", **options),
        tags=frozenset(tags),
        drops=lambda label: not label,
    )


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
    "prune": _prune(),
    "prune at once": _prune("no grace", grace=0),
    "load a": Verb(partial(value_at, A), tags=frozenset(["load"])),
    "save a if unchanged": _if_unchanged(_save(A, 15)),
    "save a if unchanged, keeping": _if_unchanged(_save(A, 16, keep_previous=True)),
    "save a with a label": _save(A, 17, label="new")._replace(may_be_refused=True),
    "create new": _save(NEW, 18, overwrite=False)._replace(may_overwrite=False, may_be_refused=True),
    "copy cats to a": _copy(CATS, A),
    "restore the labelled": _restore("old", 5),
    "restore the unlabelled if unchanged": _if_unchanged(_restore(None, 0)),
    "remove the labelled": Verb(
        partial(modelstow.remove, A, version="old"), drops=lambda label: label == "old"
    ),
    "remove a if unchanged": _if_unchanged(Verb(partial(modelstow.remove, A), deletes=A)),
    "load the labelled": Verb(partial(value_at, A, version="old"), tags=frozenset(["load the labelled"])),
}


@cache
def _start():
    """The models. In `a` there are also two old kept versions and the old shards of a crashed save."""
    with World("full") as world:
        if HAS_VERSIONS:
            for url, value, labels in (("world://elsewhere/", 5, b"dog"), (_folder(CATS), 6, b"cat")):
                modelstow.save(model(value), url, shard_size=4)
                world.change(None, f"{url}labels.txt", labels)
            modelstow.copy("world://elsewhere/", A, label="old")
        world.unlabelled = getattr(modelstow.save(model(0), A, shard_size=4), "version", None)
        for url, value in START.items():
            modelstow.save(model(value), url, shard_size=4, keep_previous=True)
        world.version = getattr(modelstow.inspect(A), "version", None)
        modelstow.save(model(0), "world://root/a/crashed.json")
        for url in ["world://root/a/crashed.json", *(url for url in world.objects if "elsewhere" in url)]:
            del world.objects[url]
    return world


def start_manifests():
    return {url: _start().objects[url] for url in START}


def new_world(support):
    start = _start()
    return World(support, start.objects, start.times, start.now + 3 * _DAY)
