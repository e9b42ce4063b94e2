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
    ModelstowError,
    OptionError,
    TargetExistsError,
    UsageError,
)
from .._format.artifacts import ModelArtifacts, contents_of
from .._format.shards import inside_folder
from .._storage.archives.packing import pack
from .._storage.errors import with_url
from .._storage.files import files_below, read_head, upload
from .._storage.opening import open_url
from .._storage.progress import Progress
from .._stored.archived import Archive
from .._stored.finding import FoundModel
from .._stored.luggage import Luggage
from .._stored.model import refuse_a_part_over_its_whole
from .._stored.reading.attempt import ModelReader
from .._stored.results import SaveResult
from .._stored.save_options import CopyOptions, SaveOptions
from .._text import Url, listing, quoted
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
        origin_ids = contents_of(model).origin_ids
        return self._write(
            lambda folder, plain: folder.save_with_files(model, files, plain, progress), options, origin_ids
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
        head = self._head()
        if head and not options.overwrite:
            raise self._conflict()
        with TemporaryDirectory(prefix="modelstow-") as scratch:
            folder, packed = Path(scratch, "model"), Path(scratch, "archive")
            staging = StoreHandler(open_url(folder, {"scratch": True}))
            with rehearsal():
                result = fill(staging, replace(options, shard_names="plain"))
            files = files_below(folder)
            if head:
                self._refuse_a_loss(files, origin_ids)
            pack(files, packed, as_zip=self.storage.split(self.url)[1].lower().endswith(".zip"))
            try:
                upload(packed, self.storage, self.url, overwrite=options.overwrite and head is not None)
            except TargetExistsError:
                if options.overwrite:
                    raise
                raise self._conflict() from None
        return replace(result, url=Url(self.url))

    def _conflict(self) -> ModelstowError:
        return with_url(ConflictError, self.url, "it exists, and overwrite is off")

    def _head(self) -> bytes | None:
        """The first bytes of what is there now. None if it cannot be read, and so must not be replaced."""
        try:
            return read_head(self.storage, self.url)[0]
        except ModelNotFoundError:
            return b""
        except AccessDeniedError:  # Without the right to list, S3 says this of a missing file too.
            return None

    def _refuse_a_loss(self, new_paths: Collection[str], origin_ids: frozenset[str]) -> None:
        """An archive is replaced only if nothing but its model would go."""
        try:
            archive = Archive(self.storage, self.url)
            old = archive.locate()
            outline = old.manifest.outline() if isinstance(old, FoundModel) and old.manifest else None
        except CorruptModelError, ModelNotFoundError, UsageError:
            outline = None
        if outline is None or not isinstance(old, FoundModel):
            raise self._taken("it exists and is not one model")
        if outline.record.label:
            raise self._taken(f"its model is labelled {quoted(outline.record.label)}")
        refuse_a_part_over_its_whole(origin_ids, old, self.url)
        folder = archive.storage.split(old.home.url)[0]
        paths = filter(None, map(inside_folder, [*outline.files, *new_paths]))
        replaced = {old.url, old.home.url, *(folder + path for path in paths)}
        if lost := [path for path in archive.paths if archive.root + path not in replaced]:
            raise self._taken(f"it also holds {listing(lost)}")

    def _taken(self, cause: str) -> ModelstowError:
        return with_url(
            TargetExistsError, self.url, f"{cause}; choose another name, or delete it with another tool"
        )
