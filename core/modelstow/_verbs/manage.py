"""Looking at stored models, and removing them."""

from __future__ import annotations

import logging
from dataclasses import replace

from .._errors import CorruptModelError, ModelNotFoundError
from .._format import manifest
from .._format.info import ModelInfo, describe
from .._format.jsontext import NotAModelError
from .._format.shards import BARE_MANIFEST, LEGACY_TOPOLOGY
from .._format.upload import to_files
from .._storage.errors import naming_file
from .._storage.progress import ProgressOption, reporting
from .._stored.locating import locate
from .._stored.ownership import unshared
from .._stored.source import Files, Source
from .._stored.verifying import verify_model
from .._text import Url
from .._workers import run_all
from .load import load_from_handler
from .places import Location, Place, StorageOptions, open_place

log = logging.getLogger("modelstow")


def inspect(source: Location, *, storage_options: StorageOptions | None = None) -> ModelInfo:
    """Describe a model from its manifest. No weights are read, except from a backend of whole models."""
    place = open_place(source, storage_options)
    return Source(place.locate()).info() if place.is_store else _describe_loaded(place)


def verify(
    source: Location, *, progress: ProgressOption = None, storage_options: StorageOptions | None = None
) -> ModelInfo:
    """Read a whole model without keeping it, and raise what `load` would raise.

    Unless the result is `checksummed`, only sizes and structure could be checked.
    """
    place = open_place(source, storage_options)
    if not place.is_store:
        return _describe_loaded(place)

    def check(found: Source) -> ModelInfo:
        verify_model(found, reporter)
        return found.info()

    with reporting(progress) as reporter:
        return place.with_model(check)


def _describe_loaded(place: Place) -> ModelInfo:
    data = bytes(next(iter(to_files(load_from_handler(place)).values()))[0])
    parsed = manifest.parse(data)
    info = describe(Url(place.url or ""), parsed, binary_topology=bool(parsed.topology))
    return replace(info, shards=(), checksummed=False)


def list_models(url: Location, *, storage_options: StorageOptions | None = None) -> dict[str, ModelInfo]:
    """Describe every model below a folder, by URL. It finds manifests whose names end in `.json`."""
    place = open_place(url, storage_options)
    storage = place.storage
    storage.require(place.address, "list", "list")
    urls = set(storage.list(storage.as_folder(place.address), deep=True))

    def describe_one(candidate: str) -> ModelInfo | None:
        folder, name = storage.split(candidate)
        if name == BARE_MANIFEST and (legacy := storage.join(folder, LEGACY_TOPOLOGY)) in urls:
            candidate = legacy
        try:
            return Source(locate(storage, candidate)).info()
        except (NotAModelError, ModelNotFoundError):
            return None
        except CorruptModelError as error:
            log.warning("Not listed: %s", error)
            return None

    candidates = sorted(found for found in urls if storage.split(found)[1].lower().endswith(".json"))
    return {info.url: info for info in run_all(describe_one, candidates, storage.workers) if info}


def remove(
    source: Location, *, dry_run: bool = False, storage_options: StorageOptions | None = None
) -> list[str]:
    """Delete a model's manifest, then the shards in its folder that no other manifest there names.

    Returns:
        The URLs that were deleted or, with `dry_run`, would be.
    """
    place = open_place(source, storage_options)
    place.storage.require(place.address, "remove", "delete", "list")
    files = place.locate()
    urls = files_to_remove(files)
    if not dry_run:
        remove_files(files, urls)
    return list(map(Url, urls))


def files_to_remove(files: Files) -> list[str]:
    storage, url = files.storage, files.manifest_url
    topology = [files.topology.url] if files.topology else []
    # The manifest beside a `.pb` of another name may belong to some other graph.
    if url is None or (topology and storage.split(topology[0])[1] != LEGACY_TOPOLOGY):
        return topology
    with naming_file(url):
        paths = manifest.outline(files.data).paths
    return [url, *topology, *unshared(storage, storage.split(url)[0], paths, ignoring=[url])]


def remove_files(files: Files, urls: list[str]) -> None:
    files.storage.delete(urls[:1])  # First, so that no failure leaves a model with holes.
    files.storage.delete(urls[1:])
