"""Saving a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from .._errors import OptionError, UsageError
from .._format.artifacts import ModelArtifacts, assemble, contents_of
from .._format.group import Group
from .._format.quantization import Quantize, choose_dtypes, quantize as quantize_group
from .._storage.progress import Progress, ProgressOption, reporting
from .._stored.payloads import InMemory
from .._stored.saving import SaveResult, Sharding, manifest_url, save_model
from .._text import Url
from .places import Location, Place, StorageOptions, open_place


def save(
    model: ModelArtifacts | Mapping[str, Any],
    target: Location,
    *,
    quantize: Quantize | None = None,
    shard_size: int | None = None,
    shard_names: Literal["tagged", "plain"] = "tagged",
    keep_previous: bool = False,
    progress: ProgressOption = None,
    storage_options: StorageOptions | None = None,
) -> SaveResult:
    """Save a model, all or nothing: after a crash or a race the target is the old model or a new one.

    Args:
        model: `ModelArtifacts`, or a mapping of names to arrays, `StringTensor`s or lists.
        target: A folder, a `.json` name or an IO handler.
        quantize: `"uint8"`, `"uint16"` or `"float16"` for every float32 weight; or a mapping of those,
            and of `"float32"`, to names and globs. True in place of the globs takes all other weights.
        shard_size: The most bytes in a shard. Default: 4 MiB.
        shard_names: `"plain"` gives the classic names and reproducible bytes, and overwrites no shard.
        keep_previous: Keep the replaced model's shards, for browsers that hold its manifest.
        progress: True for a bar, or a function of the bytes done and the bytes in all.
        storage_options: The backend's options.

    Raises:
        TargetExistsError: The target is a file but not a model, or a plain shard name is taken.
        UsageError: A weight cannot be stored exactly, or a partly loaded model would replace its source.
    """
    sharding = Sharding(shard_size, shard_names, keep_previous)
    with reporting(progress) as reporter:
        return save_to(open_place(target, storage_options), model, quantize, sharding, reporter)[0]


def takes_files(place: Place) -> bool:
    return place.is_store and (place.has("write") or not place.has("save"))


def target_url(place: Place) -> str:
    place.storage.require(place.address, "save", "write")
    return manifest_url(place.storage, place.address)


def save_to(
    place: Place,
    model: ModelArtifacts | Mapping[str, Any],
    quantize: Quantize | None,
    sharding: Sharding,
    progress: Progress,
) -> tuple[SaveResult, bytes]:
    if isinstance(model, ModelArtifacts):
        document, groups, origin_ids = (
            contents_of(model).document,
            contents_of(model).groups,
            contents_of(model).origin_ids,
        )
    elif isinstance(model, Mapping):
        # A handler may keep the model, so only a Store may borrow the caller's arrays.
        document, groups, origin_ids = {}, (Group.from_values(model, borrow=takes_files(place)),), frozenset()
    else:
        raise OptionError(f"expected ModelArtifacts or a mapping of arrays first, not {type(model).__name__}")
    dtypes = choose_dtypes(quantize, [spec["name"] for group in groups for spec in group.specs])
    if takes_files(place):
        url = target_url(place)
        payloads = [InMemory(group, dtypes) for group in groups]
        return save_model(place.storage, url, document, payloads, sharding, progress, origin_ids=origin_ids)

    if sharding != Sharding():
        raise OptionError(f"{place.name}: this backend takes whole models, so shard options do not apply")
    if origin_ids & place.marks():
        raise UsageError(
            f"{place.name}: only some weights were loaded from here; saving would lose the others"
        )
    converted = [quantize_group(group, dtypes) for group in groups]
    if dtypes or not isinstance(model, ModelArtifacts):
        model = assemble(document, [group for group, _ in converted], origin_ids)
    size = sum(tensor.nbytes for group, _ in converted for tensor in group.stored)
    advance = progress.start(size)
    response = place.call("save", model)
    advance(size)
    reports = tuple(report for _, found in converted for report in found)
    return SaveResult(place.url and Url(place.url), size, quantized=reports, response=response), b""
