"""Loading a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from .._cache.settings import CacheOption, cache_for
from .._errors import OptionError, PluginError
from .._format.artifacts import ModelArtifacts, subset
from .._format.buffers import ALIGNMENT
from .._format.selection import as_patterns
from .._storage.progress import ProgressOption, reporting
from .._stored.loading import Wishes, load_model
from .places import Location, Path, Place, StorageOptions, open_place

if TYPE_CHECKING:
    from typing_extensions import Unpack


class LoadOptions(TypedDict, total=False):
    weights: str | Iterable[str] | None
    mmap: bool
    cache: CacheOption
    offline: bool | None
    verify_checksums: bool
    weight_path_prefix: Path | None
    weight_url_converter: Callable[[str], Path] | None
    progress: ProgressOption
    storage_options: StorageOptions | None


def load(
    source: Location,
    *,
    weights: str | Iterable[str] | None = None,
    mmap: bool = False,
    cache: CacheOption = None,
    offline: bool | None = None,
    verify_checksums: bool = True,
    weight_path_prefix: Path | None = None,
    weight_url_converter: Callable[[str], Path] | None = None,
    progress: ProgressOption = None,
    storage_options: StorageOptions | None = None,
) -> ModelArtifacts:
    """Load a model, with exact values or an error that names the file at fault.

    Args:
        source: A URL, path or IO handler. It may name a `model.json` (under any name), its folder,
            a bare weights manifest or a legacy `.pb`.
        weights: Names or globs. Only these weights are fetched. An exact name wins over a glob.
        mmap: Map local and cached shards instead of reading them. A program that rewrites such a file
            in place changes or crashes the running model.
        cache: True or a folder, to keep remote models on disk. Default: `MODELSTOW_CACHE`, else off.
        offline: Use the cache and make no request. Default: `MODELSTOW_OFFLINE`.
        verify_checksums: False ignores the sizes and checksums in the manifest.
        weight_path_prefix: Put before each shard's path in place of the manifest's folder. As in TF.js,
            no `/` is added to a string.
        weight_url_converter: Maps each shard's path to its whole URL.
        progress: True for a bar, or a function of the bytes done and the bytes in all.
        storage_options: The backend's options, such as `headers` or `endpoint_url`.

    Raises:
        ModelNotFoundError: The model or one of its shards is missing.
        AccessDeniedError: The storage refused.
        CorruptModelError: A file is damaged, is something else, or is past a limit.
    """
    options = dict(locals())
    return _load(open_place(options.pop("source"), options.pop("storage_options")), 1, options)


def load_aligned(
    source: Location, manifest: Path | Literal[False] | None = None, **options: Unpack[LoadOptions]
) -> ModelArtifacts:
    """Like `load`, with large weights where TensorFlow can use them without a copy."""
    if unknown := options.keys() - LoadOptions.__annotations__.keys():
        raise OptionError(f"unknown option {min(unknown)!r}")
    place = open_place(source, options.get("storage_options"))
    if manifest is not None:
        address = manifest and open_place(manifest, place.options).address
        place = replace(place, weights_manifest=address or False)
    return _load(place, ALIGNMENT, dict(options))


def load_from_handler(place: Place) -> ModelArtifacts:
    model = place.call("load")
    if not isinstance(model, ModelArtifacts):
        raise PluginError(f"{place.name}: load() gave {type(model).__name__}, not ModelArtifacts")
    return model


def _load(place: Place, alignment: int, options: dict[str, Any]) -> ModelArtifacts:
    place = place.redirected(options.get("weight_path_prefix"), options.get("weight_url_converter"))
    weights = options.get("weights")
    patterns = None if weights is None else as_patterns(weights)
    if not place.is_store:
        model = load_from_handler(place)
        return model if patterns is None else subset(model, patterns, place.marks())
    wishes = Wishes(patterns, options.get("mmap", False), alignment)
    verify_checksums = options.get("verify_checksums", True)
    cache = cache_for(options.get("cache"), options.get("offline")) if place.storage.remote else None
    with reporting(options.get("progress")) as progress:
        if cache is None:
            return place.with_model(
                lambda found: load_model(found, wishes, progress), verify_checksums=verify_checksums
            )
        from .cached import load_through

        return load_through(cache, place, wishes, progress, verify_checksums=verify_checksums)
