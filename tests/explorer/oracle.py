"""What must hold of every run."""

import json
from functools import lru_cache

import modelstow
from tests.explorer.verbs import START, A, value_at
from tests.explorer.world import Crash


class ViolationError(AssertionError):
    pass


def require(condition, message):
    if not condition:
        raise ViolationError(message)


@lru_cache(4096)
def parsed(data):
    """The value and the shards of a manifest. None for no object."""
    document = json.loads(data or "{}")
    if "weightsManifest" not in document:
        return None
    paths = [path for group in document["weightsManifest"] for path in group["paths"]]
    return document["userDefinedMetadata"]["value"], paths


def value_in(data):
    return parsed(data) and parsed(data)[0]


def manifests(world):
    return {url: data for url, data in world.objects.items() if url.endswith(".json") and parsed(data)}


def broken_models(world):
    return [
        url
        for url, data in manifests(world).items()
        if any(f"{url.rpartition('/')[0]}/{path}" not in world.objects for path in parsed(data)[1])
    ]


def may_be_broken_for_a_while(world, url):
    """The limit that docs/guarantees.md states: where no swap can stop a save, it repairs its model."""
    tags = {tag for actor in world.actors for tag in actor.verb.tags}
    had_our_manifest_throughout = url in START and all(
        event.new and b'"commit"' in event.new for event in world.events if event[1:3] == ("change", url)
    )
    can_be_stopped = world.support == "full" and had_our_manifest_throughout
    two_plain_saves = sum("plain" in actor.verb.tags for actor in world.actors) > 1
    return ("no grace" in tags and not can_be_stopped) or two_plain_saves


def check_step(world):
    for url in broken_models(world):
        require(may_be_broken_for_a_while(world, url), f"{url} names a shard that is gone")


def check_end(world):
    for actor in world.actors:
        require(
            isinstance(actor.error, modelstow.ModelstowError | Crash | None), f"it raised {actor.error!r}"
        )
    check_step(world)
    for url in broken_models(world):
        writer = next(event.actor for event in reversed(world.events) if event[1:3] == ("change", url))
        require(not writer.acknowledged, f"{url} is broken, though its save succeeded")
    for actor in world.actors:
        _check_result(world, actor)
    for at, event in enumerate(world.events):
        if event.kind == "change" and event.url.endswith(".json"):
            _check_change(world, event, world.events[:at], world.events[at + 1 :])
    _check_loads_and_prunes(world)


def _changes(events, url, actor=None):
    return [e for e in events if (e.kind, e.url) == ("change", url) and actor in (None, e.actor)]


def _check_result(world, actor):
    verb = actor.verb
    if actor.acknowledged and verb.value is not None:
        published = [value_in(event.new) for event in _changes(world.events, verb.writes)]
        require(verb.value in published, "a save succeeded, but its model was never published")
    if actor.acknowledged and "load" in verb.tags:
        seen = [START[A], *(value_in(event.new) for event in _changes(world.events, A))]
        require(actor.result in seen, "a load gave a model that was never there")
    undisturbed = not any(other.had_a_fault or other.verb.tags for other in world.actors)
    if undisturbed and verb.value is not None:
        require(actor.acknowledged, f"a save failed only because of a race: {actor.error}")


def _check_change(world, event, before, after):
    """A model vanishes only if it is replaced, removed, or moved by a call that copied that very one."""
    verb, old, new = event.actor.verb, value_in(event.old), value_in(event.new)
    if old is None or (new is not None and event.new.rstrip() == event.old.rstrip()):
        require(new is None or old is not None or event.url == verb.writes, f"{event.url} came back")
    elif new is not None:
        replaces_its_own = any(e.new == event.old for e in _changes(before, event.url, event.actor))
        may_replace = verb.may_replace or replaces_its_own or world.support == "none"
        require(event.url == verb.writes and may_replace, f"{event.url} was replaced")
    else:
        require(event.url == verb.deletes, f"{event.url} was deleted")
        if verb.copies and not _had_copied(event, before):
            message = f"a move deleted a model at {event.url} that it had not copied"
            require(world.support != "full" and _is_made_good(event, before, after), message)


def _had_copied(deletion, before):
    mover, value = deletion.actor, value_in(deletion.old)
    copies = [e for e in _changes(before, mover.verb.writes, mover) if value_in(e.new) == value]
    earlier = before[: before.index(copies[-1])] if copies else []
    return any(e.actor is mover and e.old and e.old.rstrip() == deletion.old.rstrip() for e in earlier)


def _is_made_good(deletion, before, after):
    """The save that wrote the deleted model must not succeed, unless a model is published there again."""
    writer = _changes(before, deletion.url)[-1].actor
    return not writer.acknowledged or any(event.new for event in _changes(after, deletion.url))


def _check_loads_and_prunes(world):
    whole = {url: value_in(data) for url, data in manifests(world).items() if url not in broken_models(world)}
    modelstow.prune("world://root/", grace=0)
    require({url: value_at(url) for url in whole} == whole, "a model loads with other values")
    used = {path for data in manifests(world).values() for path in parsed(data)[1]}
    for url in world.objects:
        name = url.rpartition("/")[2]
        is_tagged_shard = name.endswith(".bin") and name.count(".") == 2
        require(not is_tagged_shard or name in used, f"prune left {url}")
