"""What must hold of every run."""

import json

import modelstow
from tests.explorer import history_oracle
from tests.explorer.reading import is_model, is_same_version, is_whole, models, parsed, value_in
from tests.explorer.verbs import HAS_VERSIONS, START, A, value_at
from tests.explorer.violation import require
from tests.explorer.world import Crash


def broken_models(world):
    return [url for url in models(world) if not is_whole(world.objects, url)]


def may_be_broken_for_a_while(world, url):
    """The limit that docs/guarantees.md states: where no swap can stop a save, it repairs its model."""
    tags = {tag for actor in world.actors for tag in actor.verb.tags}
    had_our_manifest_throughout = url in START and all(
        event.new and b'"commit"' in event.new for event in world.events if event[1:3] == ("change", url)
    )
    can_be_stopped = world.support != "none" and had_our_manifest_throughout
    two_plain_saves = sum("plain" in actor.verb.tags for actor in world.actors) > 1
    return ("no grace" in tags and not can_be_stopped) or two_plain_saves


def check_step(world):
    for url in broken_models(world):
        require(may_be_broken_for_a_while(world, url), f"{url} names a shard that is gone")
    history_oracle.check_step(world, lambda url: may_be_broken_for_a_while(world, url))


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
        if event.kind == "change" and is_model(event.url) and (event.old or event.new):
            history_oracle.check_change(world, event, world.events[:at])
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
    if "load the labelled" in verb.tags:
        may_be_gone = any(other.verb.deletes == A or other.verb.drops("old") for other in world.actors)
        is_gone = isinstance(actor.error, modelstow.ModelNotFoundError) and (
            may_be_gone or world.support == "none"
        )
        require(actor.result == 5 or is_gone, f"a labelled version did not load: {actor.error}")
    undisturbed = not any(other.had_a_fault or other.verb.tags for other in world.actors)
    if undisturbed and verb.value is not None and not verb.may_be_refused:
        require(actor.acknowledged, f"a save failed only because of a race: {actor.error}")


def _check_change(world, event, before, after):
    """A model vanishes only if it is replaced, removed, or moved by a call that copied that very one."""
    verb, old, new = event.actor.verb, value_in(event.old), value_in(event.new)
    if old is None or (new is not None and is_same_version(event.new, event.old)):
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
    whole = {url: value_in(data) for url, data in models(world).items() if url not in broken_models(world)}
    if HAS_VERSIONS:
        history_oracle.check_end(world, whole)
    modelstow.prune("world://root/", grace=0)
    require({url: value_at(url) for url in whole} == whole, "a model loads with other values")
    history_oracle.check_labelled_versions_survive(world)
    manifests = filter(None, (parsed(data) for url, data in world.objects.items() if url.endswith(".json")))
    used = {path for manifest in manifests for path in manifest.files}
    if world.support == "none":  # A racing save may list a removed version again.
        used.update(
            path
            for url, data in world.objects.items()
            if "/history." in url
            for path in json.loads(data)["files"]
        )
    for url, data in world.objects.items():
        name = url.rpartition("/")[2]
        if name.startswith("version."):
            is_current = any(is_same_version(data, model) for model in models(world).values())
            require(parsed(data).label or is_current, f"prune left {url}")
        elif name.endswith(".bin") and name.count(".") == 2:
            require(name in used, f"prune left {url}")
