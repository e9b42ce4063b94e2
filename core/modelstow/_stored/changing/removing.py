"""Removing a model: its manifest first, so that no failure leaves a model with holes."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from ..._errors import ModelNotFoundError, StorageError
from ..._format.shards import LEGACY_TOPOLOGY
from ..._storage.errors import with_url
from ..finding import FoundModel, GraphFile, ManifestFile, find_graph
from .cleanup import delete_unused, own_files, unused_files
from .commit import Commit, State
from .folder import Folder
from .neighbours import possible_manifests


class SourceReplacedError(StorageError):
    """The model to be removed is no longer the one that was read."""


def files_to_remove(found: FoundModel) -> list[str]:
    """Return the URLs that `remove_model` would delete."""
    manifest, graph = _own_manifest(found), [found.graph.url] if found.graph else []
    if manifest is None:
        return graph
    return [
        manifest.url,
        *graph,
        *map(Folder.of(manifest.storage, manifest.url).url_of, _unshared_shards(manifest)),
    ]


def remove_model(found: FoundModel, *, only_if_unchanged: bool, keep_shards: bool = False) -> list[str]:
    """Delete a model, and return the URLs.

    If another model has replaced it, that one is deleted, unless `only_if_unchanged` makes this an error.
    """
    storage, manifest = found.storage, _own_manifest(found)
    if found.graph and only_if_unchanged:
        _check_graph(found, found.graph)
    graph = [found.graph.url] if found.graph else []
    if manifest is None:
        storage.delete(graph)
        return graph
    shards: list[str] = []

    def check(current: ManifestFile | None) -> None:
        if current is None:  # Another removal came first, or this one's reply was lost.
            return
        if only_if_unchanged and current.data.rstrip() != manifest.data.rstrip():
            raise _replaced(found)
        shards[:] = [] if keep_shards else _unshared_shards(current)

    commit = Commit(storage, manifest.url, manifest)
    commit.remove(check)
    if commit.state is not State.DURABLE:
        return [manifest.url]
    storage.delete(graph)
    return [manifest.url, *graph, *delete_unused(Folder.of(storage, manifest.url), shards, _full_search)]


def _own_manifest(found: FoundModel) -> ManifestFile | None:
    """The manifest beside a `.pb` of another name than the converter's may belong to some other graph."""
    if found.graph and found.storage.split(found.graph.url)[1] != LEGACY_TOPOLOGY:
        return None
    return found.manifest


def _full_search(folder: Folder, names: Iterable[str]) -> list[str]:
    return possible_manifests(names)


def _unshared_shards(manifest: ManifestFile) -> list[str]:
    folder = Folder.of(manifest.storage, manifest.url)
    return unused_files(folder, own_files(manifest), _full_search, ignoring=manifest.url)


def _check_graph(found: FoundModel, graph: GraphFile) -> None:
    with suppress(ModelNotFoundError):
        if find_graph(found.storage, graph.url) != graph:
            raise _replaced(found)


def _replaced(found: FoundModel) -> Exception:
    return with_url(SourceReplacedError, found.url, "it was replaced meanwhile, so it was not removed")
