"""An archive as the target of a save."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .._errors import (
    AccessDeniedError,
    ConflictError,
    CorruptModelError,
    ModelNotFoundError,
    OptionError,
    TargetExistsError,
    UsageError,
)
from .._format.artifacts import ModelArtifacts, contents_of
from .._format.shards import inside_folder
from .._storage.archives.packing import pack
from .._storage.errors import with_url
from .._storage.files import read_head, upload
from .._storage.opening import open_url
from .._storage.progress import Progress
from .._stored.archived import Archive
from .._stored.finding import FoundModel
from .._stored.luggage import Luggage
from .._stored.model import origin_ids_of
from .._stored.options import CopyOptions, SaveOptions
from .._stored.reading.attempt import ModelReader
from .._stored.results import SaveResult
from .._text import Url, listing
from .._workers import rehearsal
from .store import StoreHandler

_NEED_A_FOLDER = ("keep_previous", "label", "if_version")


class ArchiveHandler(StoreHandler):
    """A `.zip` or a `.tar.gz`. A model is saved in a temporary folder, which is then sent as one file."""

    def save(
        self, model: ModelArtifacts | Mapping[str, Any], options: SaveOptions, progress: Progress
    ) -> SaveResult:
        origin_ids = contents_of(model).origin_ids if isinstance(model, ModelArtifacts) else frozenset()
        return self._write(lambda folder, plain: folder.save(model, plain, progress), options, origin_ids)

    def save_with_files(
        self, model: ModelArtifacts, files: Mapping[str, bytes], options: SaveOptions, progress: Progress
    ) -> SaveResult:
        return self._write(
            lambda folder, plain: folder.save_with_files(model, files, plain, progress), options
        )

    def receive_copy(
        self, source: ModelReader, luggage: Luggage, options: CopyOptions, progress: Progress
    ) -> SaveResult:
        return self._write(
            lambda folder, plain: folder.receive_copy(source, luggage, plain, progress), options
        )

    def receive_move(
        self, source: ModelReader, luggage: Luggage, options: CopyOptions, progress: Progress
    ) -> SaveResult:
        raise with_url(UsageError, self.url, "cannot move into an archive; use copy, then remove")

    def _write[T: SaveOptions](
        self,
        fill: Callable[[StoreHandler, T], SaveResult],
        options: T,
        origin_ids: frozenset[str] = frozenset(),
    ) -> SaveResult:
        self.storage.require(self.url, "save", "write")
        if refused := [name for name in options.only_for_stores if name in _NEED_A_FOLDER]:
            raise OptionError(
                f"{self.name}: an archive has one version, so it cannot obey {' or '.join(refused)}"
            )
        is_taken = self._is_taken()
        if is_taken and not options.overwrite:
            raise with_url(ConflictError, self.url, "it exists, and overwrite is off")
        with TemporaryDirectory(prefix="modelstow-") as scratch:
            folder, packed = Path(scratch, "model"), Path(scratch, "archive")
            with rehearsal():
                result = fill(
                    StoreHandler(open_url(folder, {"scratch": True})), replace(options, shard_names="plain")
                )
            files = {file.relative_to(folder).as_posix(): file for file in _files_below(folder)}
            if is_taken:
                self._refuse_a_loss(files, origin_ids)
            pack(files, packed, as_zip=self.storage.split(self.url)[1].lower().endswith(".zip"))
            upload(packed, self.storage, self.url, overwrite=options.overwrite)
        return replace(result, url=Url(self.url))

    def _is_taken(self) -> bool:
        try:
            return bool(read_head(self.storage, self.url)[0])
        except ModelNotFoundError, AccessDeniedError:  # Without the right to list, S3 says the latter.
            return False

    def _refuse_a_loss(self, new_paths: Collection[str], origin_ids: frozenset[str]) -> None:
        """An archive is replaced only if nothing but its model would go."""
        advice = "choose another name, or delete it with another tool"
        try:
            archive = Archive(self.storage, self.url)
            old = archive.locate()
            own_files = _files_of(old) if isinstance(old, FoundModel) else set()
        except CorruptModelError, ModelNotFoundError, UsageError:
            raise with_url(TargetExistsError, self.url, f"it exists and is not one model; {advice}") from None
        if isinstance(old, FoundModel) and origin_ids & origin_ids_of(old):
            cause = "only some weights were loaded from this model, so saving over it would lose the others"
            raise with_url(UsageError, self.url, cause)
        folder = archive.storage.split(old.url)[0]
        replaced = own_files | {folder + path for path in new_paths}
        if lost := [path for path in archive.paths if archive.root + path not in replaced]:
            raise with_url(TargetExistsError, self.url, f"it also holds {listing(lost)}; {advice}")


def _files_below(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.is_file())


def _files_of(model: FoundModel) -> set[str]:
    if (manifest := model.manifest) is None:
        return {model.url}
    paths = filter(None, map(inside_folder, manifest.outline().files))
    return {model.url, manifest.url, *map(manifest.beside, paths)}
