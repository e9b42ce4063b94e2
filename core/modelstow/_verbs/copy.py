"""Copying and moving a model between any two places."""

from collections.abc import Iterable, Mapping
from typing import Any

from .._format.quantization import Quantize
from .._handlers.handler import Handler
from .._handlers.opening import Location, open_handler
from .._log import timed
from .._storage.opening import StorageOptions
from .._storage.progress import ProgressOption, reporting
from .._stored.results import SaveResult
from .._stored.save_options import CopyOptions, ShardNames


def copy(
    source: Location,
    target: Location,
    *,
    version: str | None = None,
    digest: str | None = None,
    include: str | Iterable[str] | None = None,
    metadata: Mapping[str, Any] | None = None,
    quantize: Quantize | None = None,
    shard_size: int | None = None,
    shard_names: ShardNames = "tagged",
    keep_previous: bool = False,
    label: str | None = None,
    if_version: str | None = None,
    overwrite: bool = True,
    progress: ProgressOption = None,
    storage_options: StorageOptions | None = None,
    source_options: StorageOptions | None = None,
    target_options: StorageOptions | None = None,
) -> SaveResult:
    """Copy a model, all or nothing, checking the source on the way.

    Between Stores it streams, in a fixed amount of memory. Stored bytes and shard sizes are kept, unless
    `quantize` or `shard_size` is given. The label files of the usual exporters go with the model, and its
    kept versions do not. The options are those of `save`, and:

    Args:
        version: The source's version or label. Default: the current one.
        digest: What the source must be. It is held in a temporary file and checked before anything is sent.
        include: Names or globs of other files beside the model that go with it.
        metadata: Keys to set in the copy's `userDefinedMetadata`. None removes a key.
        storage_options: For both sides.
        source_options: For the source, in place of `storage_options`.
        target_options: For the target, in place of `storage_options`.
    """
    options = CopyOptions(
        digest=digest,
        include=include,
        metadata=metadata,
        quantize=quantize,
        shard_size=shard_size,
        shard_names=shard_names,
        keep_previous=keep_previous,
        label=label,
        if_version=if_version,
        overwrite=overwrite,
    )
    origin = _open_side(source, source_options, storage_options).at_version(version)
    destination = _open_side(target, target_options, storage_options)
    with timed(f"Copying {origin.name} to {destination.name}"), reporting(progress) as reporter:
        return origin.copy_to(destination, options, reporter)


def move(
    source: Location,
    target: Location,
    *,
    include: str | Iterable[str] | None = None,
    shard_size: int | None = None,
    shard_names: ShardNames = "tagged",
    keep_previous: bool = False,
    if_version: str | None = None,
    overwrite: bool = True,
    progress: ProgressOption = None,
    storage_options: StorageOptions | None = None,
    source_options: StorageOptions | None = None,
    target_options: StorageOptions | None = None,
) -> SaveResult:
    """Copy a model, read the copy back, and only then remove the source. The options are those of `copy`.

    The kept versions go along, with their labels and under new `version` names. The conditions are about
    the target.

    Raises:
        ConflictError: The target is not as a condition requires, or has one of the source's labels.
        UsageError: The target is the source, under any spelling, or cannot be read back. Or the target is a
            folder that holds a model, and the source's manifest is not called `model.json`.
        StorageError: The source was replaced meanwhile, so it was copied but not removed.
    """
    options = CopyOptions(
        include=include,
        shard_size=shard_size,
        shard_names=shard_names,
        keep_previous=keep_previous,
        if_version=if_version,
        overwrite=overwrite,
    )
    origin = _open_side(source, source_options, storage_options)
    destination = _open_side(target, target_options, storage_options)
    with timed(f"Moving {origin.name} to {destination.name}"), reporting(progress) as reporter:
        return origin.move_to(destination, options, reporter)


def _open_side(location: Location, own: StorageOptions | None, shared: StorageOptions | None) -> Handler:
    return open_handler(location, shared if own is None else own)
