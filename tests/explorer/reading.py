"""Reading the world's manifests and histories as docs/format.md describes them, without the product."""

import json
from functools import lru_cache
from typing import NamedTuple


class Manifest(NamedTuple):
    value: int
    files: list
    commit: str | None
    label: str | None
    history: str | None
    beside: dict
    """The path of its own copy of each file, by name."""


@lru_cache(4096)
def parsed(data):
    """None for no object, and for one that is not a manifest."""
    document = json.loads(data or "{}")
    if "weightsManifest" not in document:
        return None
    ours = document.get("modelstow", {})
    beside = {name: entry["path"] for name, entry in ours.get("files", {}).items()}
    files = [path for group in document["weightsManifest"] for path in group["paths"]] + list(beside.values())
    history = ours.get("history", {}).get("path")
    value = document["userDefinedMetadata"]["value"]
    return Manifest(value, files, ours.get("commit"), ours.get("label"), history, beside)


def value_in(data):
    return parsed(data) and parsed(data).value


def is_same_version(first, second):
    """Only plain names leave the commit out, and then the value tells."""
    return all(
        getattr(parsed(first), field) == getattr(parsed(second), field) for field in ("value", "commit")
    )


def beside(url, name):
    return f"{url.rpartition('/')[0]}/{name}"


def is_model(url):
    name = url.rpartition("/")[2]
    return name.endswith(".json") and not name.startswith(("version.", "history."))


def models(world):
    return {url: data for url, data in world.objects.items() if is_model(url) and parsed(data)}


@lru_cache(4096)
def _kept_paths(history):
    return [entry["path"] for entry in json.loads(history)["versions"]]


def kept_urls(objects, url, data):
    """The manifests of a model's kept versions. Raises KeyError if its history is gone."""
    history = parsed(data).history
    return [beside(url, path) for path in _kept_paths(objects[beside(url, history)])] if history else []


def is_whole(objects, url):
    return url in objects and all(beside(url, path) in objects for path in parsed(objects[url]).files)


def has_whole_history(objects, url):
    try:
        return all(is_whole(objects, kept) for kept in kept_urls(objects, url, objects[url]))
    except KeyError:
        return False


def versions_in(world, url, data):
    """The label and the value of each version that a manifest has or had, whatever was deleted since."""
    manifests = [data, *(world.ever[kept] for kept in kept_urls(world.ever, url, data))]
    return {(parsed(each).label, parsed(each).value) for each in manifests}
