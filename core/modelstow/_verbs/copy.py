"""Copying and moving a model between any two places."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

from .._errors import ModelNotFoundError, ModelstowError, StorageError, UsageError
from .._format.artifacts import ModelArtifacts, contents_of
from .._format.quantization import Quantize, choose_dtypes
from .._format.shards import temporary_name
from .._format.specs import as_tfjs_reads
from .._plugins.store import Upload
from .._storage.errors import with_url
from .._storage.progress import Progress, ProgressOption, reporting
from .._storage.reader import Reader, read_manifest
from .._stored.loading import Wishes, load_model
from .._stored.payloads import from_storage
from .._stored.saving import SaveResult, Sharding, save_model
from .._stored.source import Files, Source
from .._stored.verifying import check_values, place_all, verify_model
from .load import load_from_handler
from .manage import files_to_remove, remove_files
from .places import Location, Place, StorageOptions, open_place
from .save import save_to, takes_files, target_url


def copy(
    source: Location,
    target: Location,
    *,
    quantize: Quantize | None = None,
    shard_size: int | None = None,
    shard_names: Literal["tagged", "plain"] = "tagged",
    keep_previous: bool = False,
    progress: ProgressOption = None,
    storage_options: StorageOptions | None = None,
    source_options: StorageOptions | None = None,
    target_options: StorageOptions | None = None,
) -> SaveResult:
    """Copy a model, all or nothing, checking the source on the way.

    Between Stores it streams, in a fixed amount of memory. Stored bytes and shard sizes are kept, unless
    `quantize` or `shard_size` is given. The options are those of `save`, and:

    Args:
        storage_options: For both sides.
        source_options: For the source, in place of `storage_options`.
        target_options: For the target, in place of `storage_options`.
    """
    origin, destination = _open_both(source, target, storage_options, source_options, target_options)
    sharding = Sharding(shard_size, shard_names, keep_previous)
    with reporting(progress) as reporter:
        if not origin.is_store:
            return save_to(destination, load_from_handler(origin), quantize, sharding, reporter)[0]
        return origin.with_model(lambda found: _copy(found, destination, quantize, sharding, reporter))[0]


def move(
    source: Location,
    target: Location,
    *,
    shard_size: int | None = None,
    shard_names: Literal["tagged", "plain"] = "tagged",
    keep_previous: bool = False,
    progress: ProgressOption = None,
    storage_options: StorageOptions | None = None,
    source_options: StorageOptions | None = None,
    target_options: StorageOptions | None = None,
) -> SaveResult:
    """Copy a model, read the copy back, and only then remove the source. The options are those of `copy`.

    Raises:
        UsageError: The target is the source, under any spelling, or cannot be read back.
    """
    origin, destination = _open_both(source, target, storage_options, source_options, target_options)
    sharding = Sharding(shard_size, shard_names, keep_previous)
    origin.storage.require(origin.address, "move", "delete", "list")
    if not (takes_files(destination) or destination.has("load")):
        raise UsageError(f"{destination.name}: a copy here cannot be read back, so use copy, then remove")

    def copy_and_verify(found: Source) -> tuple[Files, SaveResult]:
        if takes_files(destination) and _is_same(found, destination):
            raise with_url(UsageError, found.url, "the source and the target are the same model")
        result, written = _copy(found, destination, None, sharding, reporter)
        _verify_copy(found, destination, written)
        return found.files, result

    with reporting(progress) as reporter:
        files, result = origin.with_model(copy_and_verify)
    if origin.locate().data != files.data:
        raise with_url(
            StorageError, files.url, "it was replaced during the move, so it was copied but not removed"
        )
    remove_files(files, files_to_remove(files))
    return result


def _open_both(
    source: Location,
    target: Location,
    shared: StorageOptions | None,
    for_source: StorageOptions | None,
    for_target: StorageOptions | None,
) -> tuple[Place, Place]:
    return (
        open_place(source, shared if for_source is None else for_source),
        open_place(target, shared if for_target is None else for_target),
    )


def _copy(
    source: Source, target: Place, quantize: Quantize | None, sharding: Sharding, progress: Progress
) -> tuple[SaveResult, bytes]:
    if not takes_files(target):
        return save_to(target, load_model(source, Wishes(), progress), quantize, sharding, progress)
    url, storage = target_url(target), target.storage
    dtypes = choose_dtypes(quantize, [spec["name"] for group in source.groups for spec in group.entry.specs])
    document = source.read_document()
    place_all(source)
    for group in source.groups:
        check_values(group)
    payloads = [from_storage(group, dtypes) for group in source.groups]
    return save_model(storage, url, document, payloads, sharding, progress, reading=source.storage)


def _is_same(source: Source, target: Place) -> bool:
    storage, url = target.storage, target_url(target)
    if source.storage.identity(source.url) == storage.identity(url):
        return True
    folder, name = storage.split(url)
    try:
        if read_manifest(storage, url)[0] != source.files.data:
            return False
    except ModelstowError:
        return False
    if name.lower() != source.storage.split(source.url)[1].lower() or not storage.can("delete"):
        return False
    # Equal manifests may be twins, or one file behind two addresses. A marker tells which.
    marker = temporary_name()
    storage.retried(url, storage.send, storage.join(folder, marker), Upload.of(b"\0"))
    try:
        with suppress(ModelNotFoundError), Reader(source.storage, source.storage.join(source.folder, marker)):
            return True
        return False
    finally:
        storage.delete([storage.join(folder, marker)])


def _verify_copy(source: Source, target: Place, written: bytes) -> None:
    if takes_files(target):
        url = target_url(target)
        files = Files(target.storage, url, *read_manifest(target.storage, url))
        if files.data == written:
            return verify_model(Source(files), Progress())
    else:
        ours, theirs = load_model(source, Wishes(), Progress()), load_from_handler(target)
        if _contents(ours) == _contents(theirs):
            return None
    raise StorageError(f"{target.name}: it does not hold what was written, so the source stays")


def _contents(model: ModelArtifacts) -> tuple[object, ...]:
    document = {key: value for key, value in contents_of(model).document.items() if value is not None}
    return document, list(map(as_tfjs_reads, model.weight_specs)), model.weight_data
