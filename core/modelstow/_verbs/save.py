"""Saving a model."""

from collections.abc import Mapping
from typing import Any

from .._format.artifacts import ModelArtifacts
from .._format.quantization import Quantize
from .._handlers.handler import check_saveable
from .._handlers.opening import Location, open_handler
from .._log import timed
from .._storage.opening import StorageOptions
from .._storage.progress import ProgressOption, reporting
from .._stored.results import SaveResult
from .._stored.save_options import SaveOptions, ShardNames


def save(
    model: ModelArtifacts | Mapping[str, Any],
    target: Location,
    *,
    quantize: Quantize | None = None,
    shard_size: int | None = None,
    shard_names: ShardNames = "tagged",
    keep_previous: bool = False,
    label: str | None = None,
    if_version: str | None = None,
    overwrite: bool = True,
    progress: ProgressOption = None,
    storage_options: StorageOptions | None = None,
) -> SaveResult:
    """Save a model, all or nothing: after a crash or a race the target is the old model or a new one.

    Shards whose bytes have not changed stay as they are, once they have been found to be intact.

    Args:
        model: `ModelArtifacts`, or a mapping of names to arrays, `StringTensor`s or lists. If an array
            changes during the save, the stored model is intact, and has some old and some new values.
        target: A folder, a `.json` name or an IO handler.
        quantize: `"uint8"`, `"uint16"` or `"float16"` for every float32 weight; or a mapping of those,
            and of `"float32"`, to names and globs. True in place of the globs takes all other weights.
        shard_size: The most bytes in a shard. Default: 4 MiB.
        shard_names: `"plain"` gives the classic names and reproducible bytes, and changes no shard.
        keep_previous: Keep the replaced version whole, until `prune`'s grace ends.
        label: A name for the new version. It is then kept when it is replaced, and never pruned.
        if_version: Save only if this version or label is the current one.
        overwrite: False saves only if there is no model.
        progress: True for a bar, or a function of the bytes done and the bytes in all.
        storage_options: The backend's options.

    Raises:
        ConflictError: The target is not as `if_version` or `overwrite` requires, or the label is taken.
        TargetExistsError: The target is a file but not a model, or a plain shard name holds other bytes.
        UsageError: A weight cannot be stored exactly, or a partly loaded model would replace its source.
            Or the storage cannot enforce a condition or a label.
    """
    check_saveable(model)
    options = SaveOptions(
        quantize=quantize,
        shard_size=shard_size,
        shard_names=shard_names,
        keep_previous=keep_previous,
        label=label,
        if_version=if_version,
        overwrite=overwrite,
    )
    handler = open_handler(target, storage_options)
    with timed(f"Saving to {handler.name}"), reporting(progress) as reporter:
        return handler.save(model, options, reporter)
