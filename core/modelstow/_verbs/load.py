"""Loading a model."""

from collections.abc import Iterable
from typing import Literal, Unpack

from .._format.artifacts import ModelArtifacts
from .._format.buffers import ALIGNMENT
from .._handlers.handler import Handler
from .._handlers.opening import Location, loader_for, open_handler
from .._log import timed
from .._storage.opening import StorageOptions, UrlOrPath
from .._storage.progress import ProgressOption, reporting
from .._stored.options import CacheOption, LoadKeywords, LoadOptions, UrlConverter, check_load_keywords


def load(
    source: Location,
    *,
    version: str | None = None,
    digest: str | None = None,
    weights: str | Iterable[str] | None = None,
    mmap: bool = False,
    cache: CacheOption = None,
    offline: bool | None = None,
    verify_checksums: bool = True,
    weight_path_prefix: UrlOrPath | None = None,
    weight_url_converter: UrlConverter | None = None,
    progress: ProgressOption = None,
    storage_options: StorageOptions | None = None,
) -> ModelArtifacts:
    """Load a model, with exact values or an error that names the file at fault.

    Args:
        source: A URL, path or IO handler. It may name a `model.json` (under any name), its folder,
            a bare weights manifest or a legacy `.pb`.
        version: A version or a label, as `versions` lists them. Default: the current one.
        digest: What `digest` gave for the model that is wanted. Any other content is an error. With it, all
            weights are read, even if `weights` chooses a few.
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
        CorruptModelError: A file is damaged, is something else, or is past a limit. Or the model does not
            have the `digest`.
    """
    options = LoadOptions(
        version=version,
        digest=digest,
        weights=weights,
        mmap=mmap,
        cache=cache,
        offline=offline,
        verify_checksums=verify_checksums,
        weight_path_prefix=weight_path_prefix,
        weight_url_converter=weight_url_converter,
        progress=progress,
        storage_options=storage_options,
    )
    return _load(open_handler(source, options.storage_options), options)


def load_aligned(
    source: Location, manifest: UrlOrPath | Literal[False] | None = None, **keywords: Unpack[LoadKeywords]
) -> ModelArtifacts:
    """Like `load`, with large weights where TensorFlow can use them without a copy."""
    check_load_keywords(keywords)
    options = LoadOptions(**keywords, alignment=ALIGNMENT)
    handler = open_handler(source, options.storage_options)
    return _load(handler if manifest is None else handler.with_weights_manifest(manifest), options)


def _load(handler: Handler, options: LoadOptions) -> ModelArtifacts:
    with timed(f"Loading {handler.name}"), reporting(options.progress) as progress:
        return loader_for(handler, options).load(options, progress)
