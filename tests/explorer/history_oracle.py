"""What must hold of conditions, kept versions and label files."""

import modelstow
from tests.explorer.reading import beside, has_whole_history, is_same_version, models, parsed, versions_in
from tests.explorer.verbs import start_manifests, value_at
from tests.explorer.violation import require


def check_step(world, may_be_broken):
    """Where there is no swap, racing writers may cost an unlabelled version, but never a labelled one."""
    if world.support != "none":
        for url in models(world):
            require(has_whole_history(world.objects, url) or may_be_broken(url), f"{url} lost a kept version")


def check_change(world, event, before):
    verb = event.actor.verb
    is_repair = any(e.actor is event.actor and e.kind == "change" and e.url == event.url for e in before)
    if verb.if_version and not is_repair:
        as_required = event.old and is_same_version(event.old, start_manifests()[event.url])
        is_fence = event.old and event.new and event.new.rstrip() == event.old.rstrip()
        require(as_required or is_fence, f"{event.url} was changed though it was not at the version")
    if not verb.may_overwrite and not is_repair:
        require(event.old is None, f"{event.url} was overwritten")
    if event.old and world.support != "none":
        _check_what_is_kept(world, event, before, is_repair)


def _check_what_is_kept(world, event, before, is_repair):
    verb, old = event.actor.verb, parsed(event.old)
    had = versions_in(world, event.url, event.old)
    if event.new:
        must_stay = had if old.label or verb.keeps else had - {(old.label, old.value)}
        lost = must_stay - versions_in(world, event.url, event.new)
        excused = {(label, value) for label, value in lost if verb.drops(label) or (is_repair and not label)}
        require(lost <= excused, f"{event.url} lost the versions {lost}")
    elif verb.copies:
        copies = [e for e in before if e.actor is event.actor and (e.kind, e.url) == ("change", verb.writes)]
        carried = versions_in(world, verb.writes, copies[-1].new) if copies else set()
        labelled = {version for version in had if version[0]}
        require(labelled <= carried, f"a move deleted {labelled - carried} without carrying it")


def check_end(world, whole):
    for actor in world.actors:
        if isinstance(actor.error, modelstow.ConflictError | modelstow.UsageError) and actor.verb.if_version:
            changes = [
                e
                for e in world.events
                if e.actor is actor and e.kind == "change" and e.url in start_manifests()
            ]
            require(not changes, "a call that was refused changed the model")
    for url in whole:
        if world.support != "none" and has_whole_history(world.objects, url):
            found = {(kept.label, value_at(url, version=kept.version)) for kept in modelstow.versions(url)}
            require(found == versions_in(world, url, world.objects[url]), "a version loads with other values")
        if not any(actor.had_a_fault for actor in world.actors) and world.support != "none":
            for name, path in parsed(world.objects[url]).beside.items():
                is_its_own = world.objects.get(beside(url, name)) == world.objects[beside(url, path)]
                require(is_its_own, f"the {name} beside {url} is another version's")


def check_labelled_versions_survive(world):
    """Even with no swap and no history, the files of a labelled version stay until someone deletes it."""
    verbs = [actor.verb for actor in world.actors]
    for url, data in start_manifests().items():
        for label, value in versions_in(world, url, data):
            if label and not any(verb.deletes == url or verb.drops(label) for verb in verbs):
                holders = [
                    at for at, found in world.objects.items() if at.endswith(".json") and parsed(found)
                ]
                is_there = any(
                    parsed(world.objects[at]).label == label and value_at(at) == value for at in holders
                )
                require(is_there, f"the version {label!r} is gone")
