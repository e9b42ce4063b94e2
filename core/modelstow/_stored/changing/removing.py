"""Removing a model: its manifest first, so that no failure leaves a model with holes."""

from __future__ import annotations

from contextlib import nullcontext, suppress

from ..._errors import ModelNotFoundError
from ..._format.shards import LEGACY_TOPOLOGY
from ..finding import FoundModel, ManifestFile, find_graph
from .announcing import announcing_deletion
from .cleanup import delete_unused, full_search, own_files, unused_files
from .commit import Commit, State
from .folder import Folder


class _ReplacedError(Exception):
    """The model to be removed is no longer the one that was read."""


def files_to_remove(found: FoundModel) -> list[str]:
    """Return the URLs that `remove_model` would delete."""
    manifest = _own_manifest(found)
    if manifest is None:
        return _graph_urls(found)
    folder = Folder.of(manifest.storage, manifest.url)
    return [manifest.url, *_graph_urls(found), *map(folder.url_of, _unshared_shards(manifest))]


def remove_model(found: FoundModel) -> list[str]:
    """Delete a model, or the one that has replaced it meanwhile, and return the URLs."""
    manifest = _own_manifest(found)
    if manifest is None:
        return _delete_graph(found)
    shards: list[str] = []

    def plan(current: ManifestFile | None) -> None:
        shards[:] = _unshared_shards(current) if current else []

    commit = Commit(manifest.storage, manifest.url, manifest)
    commit.publish(plan)
    return [manifest.url, *_delete_the_rest(found, manifest, commit, shards)]


def remove_if_unchanged(found: FoundModel, *, keep_shards: bool = False) -> bool:
    """Delete a model only if it is still the one that was found. Return False if another has replaced it."""
    if found.graph:
        with suppress(ModelNotFoundError):
            if find_graph(found.storage, found.graph.url) != found.graph:
                return False
    manifest = _own_manifest(found)
    if manifest is None:
        _delete_graph(found)
        return True

    def plan(current: ManifestFile | None) -> None:
        if current and not current.holds(manifest.data):
            raise _ReplacedError

    storage, shards = manifest.storage, [] if keep_shards else _unshared_shards(manifest)
    commit = Commit(storage, manifest.url, manifest)
    # Where a delete can have no condition, it may hit a newer model. That model's save then writes it again.
    warning = announcing_deletion(Folder.of(storage, manifest.url), [storage.split(manifest.url)[1]])
    with nullcontext() if storage.swap_support(manifest.url) == "full" else warning:
        try:
            commit.publish(plan)
        except _ReplacedError:
            return False
    _delete_the_rest(found, manifest, commit, shards)
    return True


def _own_manifest(found: FoundModel) -> ManifestFile | None:
    """The manifest beside a `.pb` of another name than the converter's may belong to some other graph."""
    if found.graph and found.storage.split(found.graph.url)[1] != LEGACY_TOPOLOGY:
        return None
    return found.manifest


def _unshared_shards(manifest: ManifestFile) -> list[str]:
    folder = Folder.of(manifest.storage, manifest.url)
    return unused_files(folder, own_files(manifest), full_search, ignoring=manifest.url)


def _delete_the_rest(
    found: FoundModel, manifest: ManifestFile, commit: Commit, shards: list[str]
) -> list[str]:
    if commit.state is not State.DURABLE:
        return []
    return _delete_graph(found) + delete_unused(
        Folder.of(manifest.storage, manifest.url), shards, full_search
    )


def _graph_urls(found: FoundModel) -> list[str]:
    return [found.graph.url] if found.graph else []


def _delete_graph(found: FoundModel) -> list[str]:
    found.storage.delete(_graph_urls(found))
    return _graph_urls(found)
