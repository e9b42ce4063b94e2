"""The all-or-nothing save: new shards first, then the commit, and only then the old shards go."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ..._errors import CorruptModelError, ModelNotFoundError, ModelstowError, StorageError, UsageError
from ..._format.shards import new_tag, tag_of
from ..._plugins.store import Upload
from ..._storage.errors import with_url
from ..._storage.progress import Progress
from ..._storage.storage import within_all
from ..._text import Url, shown
from ..._workers import Workers, run_all
from ..finding import FoundModel, ManifestFile, read_manifest
from ..model import origin_ids_of
from ..options import SaveOptions
from ..results import SaveResult
from .cleanup import delete_unused, own_files, quick_search, unused_files
from .commit import Commit, State, manifest_upload
from .draft import Cutting, Draft
from .folder import Listing
from .notes import Kind, Survival, look_for, write_note
from .removing import remove_model
from .shard_writer import BUFFERED, ShardWriter
from .target import Readers, Target

log = logging.getLogger("modelstow")

_IN_FLIGHT_FROM_STORAGE, _IN_FLIGHT_FROM_MEMORY = 64 << 20, 256 << 20
_ATTEMPTS = 3


class Terms(NamedTuple):
    """What a move asks of the save that it makes."""

    check_occupant: Callable[[FoundModel], None] | None = None
    """Raises if the model at the target must not be replaced."""
    readers: Readers = Readers()
    """Nobody else may be able to read the result."""


_NO_TERMS = Terms()


class Saved(NamedTuple):
    """A finished save."""

    result: SaveResult
    manifest: bytes
    replaced: FoundModel | None


def save_model(
    draft: Draft, target: Target, options: SaveOptions, progress: Progress, terms: Terms = _NO_TERMS
) -> Saved:
    """Make a draft the model at a target."""
    attempts: list[_Attempt] = []
    while len(attempts) < _ATTEMPTS:
        attempt = _Attempt(
            draft, target, options, terms, retrying=attempts[-1].manifest if attempts else None
        )
        attempts.append(attempt)
        attempt.publish(progress)
        try:
            survival = look_for(target.folder, attempt.names)
        except ModelstowError as error:
            log.warning("The model was saved, but its folder could not be checked or cleaned: %s", error)
            break
        # Where the swap cannot exclude it, a clean-up may have taken the new shards for leftovers.
        if survival is None or survival.is_whole or not attempt.is_current():
            for each in attempts if attempt.commit.state is State.DURABLE else ():
                each.clean_up(survival.listing if survival else None)
            break
    else:
        raise with_url(StorageError, target.url, "its shards are deleted as fast as they are written")
    return Saved(attempt.result(), attempt.manifest, attempts[0].occupant)


class _Attempt:
    """One pass through a save, under one tag. `retrying` is the manifest of a pass whose shards were lost."""

    def __init__(
        self, draft: Draft, target: Target, options: SaveOptions, terms: Terms, retrying: bytes | None
    ) -> None:
        self._draft, self._target, self._options, self._terms = draft, target, options, terms
        self._folder, self._retrying = target.folder, retrying
        try:
            self._cutting = Cutting(
                draft, options.shard_size, new_tag() if options.shard_names == "tagged" else None
            )
        except CorruptModelError as error:
            raise with_url(UsageError, target.url, f"the model could not be loaded again: {error}") from None
        self.names = [file.name for file in self._cutting.files]
        try:
            self.commit = Commit.begin(target.storage, target.url)
        except CorruptModelError:
            raise target.not_a_model() from None
        self._checked = self.commit.current
        self.occupant = self._replaceable_occupant(self._checked)
        self._readers = Readers.of(self.occupant).within(terms.readers)
        self.manifest = b""

    def publish(self, progress: Progress) -> None:
        files, storage = self._cutting.files, self._folder.storage
        advance = progress.start(sum(file.size for file in files))
        writer = ShardWriter(self._folder, self._readers.shards, advance, self._taken_names())
        try:
            checksums = run_all(writer.write, files, self._workers())
            storage.flush([self._folder.url_of(name) for name in self.names])
            self.manifest = self._cutting.manifest(
                dict(zip(self.names, checksums, strict=True)), self._target.name
            )
            self.commit.publish(self._plan)
        except BaseException:
            if self.commit.state is State.UNCHANGED:
                self._take_back(sorted(writer.created))
            raise

    def _plan(self, current: ManifestFile | None) -> Upload:
        if current is not self._checked:
            self._checked, self.occupant = current, self._replaceable_occupant(current)
            self._readers = Readers.of(self.occupant).within(self._terms.readers)
        survival = look_for(self._folder, self.names)
        if survival and not survival.is_whole:
            raise self._vanished(survival)
        if survival and self.occupant and self.occupant.manifest:
            self._leave_notes(self.occupant.manifest, survival.listing)
        return replace(manifest_upload(self.manifest), access=self._readers.manifest)

    def _replaceable_occupant(self, current: ManifestFile | None) -> FoundModel | None:
        occupant = self._target.occupant(current)
        if occupant is None or occupant.data == self._retrying:
            return occupant
        if self._draft.origin_ids and self._draft.origin_ids & origin_ids_of(occupant):
            cause = "only some weights were loaded from this model, so saving over it would lose the others"
            raise with_url(UsageError, occupant.url, cause)
        if current and occupant.graph and not self._draft.head.has_topology:
            cause = (
                f"these weights would be paired with the old graph, {shown(occupant.graph.url)}; to keep "
                "that graph, load the folder, change the model with with_weights(), and save to the folder"
            )
            raise with_url(UsageError, current.url, cause)
        if self._terms.check_occupant:
            self._terms.check_occupant(occupant)
        return occupant

    def _taken_names(self) -> set[str]:
        survival = look_for(self._folder, self.names) if self._options.shard_names == "plain" else None
        return set(self.names).intersection(survival.listing) if survival else set()

    def _workers(self) -> Workers:
        source, base = self._draft.source_workers, self.commit.current
        own = self._folder.storage.workers(base.latency if base else 0.0)
        largest = min(max((file.size for file in self._cutting.files), default=1), BUFFERED)
        in_flight = _IN_FLIGHT_FROM_STORAGE if source else _IN_FLIGHT_FROM_MEMORY
        return within_all([own, source or own]).at_most(in_flight // max(largest, 1))

    def _leave_notes(self, old: ManifestFile, listing: Listing) -> None:
        """Tell `prune` from when to count its grace. After the swap would be too late, if a crash came."""
        outline = old.outline()
        old_shards = set(filter(tag_of, outline.paths))
        if old_shards and self._options.keep_previous:
            write_note(self._folder, Kind.REPLACED, old_shards, self._readers.manifest)
        # Version 0.1 left no notes, so any other shard here may be one that its last save kept.
        is_from_0_1 = bool(old_shards) and outline.commit is None
        if is_from_0_1 and (others := set(filter(tag_of, listing)).difference(old_shards, self.names)):
            write_note(self._folder, Kind.UNUSED, others, self._readers.manifest)

    def _vanished(self, survival: Survival) -> ModelstowError:
        if survival.doomed_by:
            cause = "it says that this save's shards are being deleted; if nothing else is running, delete it"
            return with_url(StorageError, survival.doomed_by, cause)
        cause = "it vanished before the save ended (was it pruned?), so the old model stays"
        return with_url(StorageError, self._folder.url_of(survival.missing[0]), cause)

    def _take_back(self, names: list[str]) -> None:
        if names and self._folder.storage.can("delete"):
            with suppress(ModelstowError):  # The first failure is the one to report; prune gets the rest.
                delete_unused(self._folder, names, quick_search)

    def is_current(self) -> bool:
        with suppress(ModelNotFoundError):
            return read_manifest(self._target.storage, self._target.url).data.startswith(self.manifest)
        return False

    def clean_up(self, listing: Listing | None) -> None:
        """Delete what only the replaced model used. `listing` is None if the storage will not list."""
        old, keep = self.occupant, self._options.keep_previous
        if old is None or old.manifest is None or not self._folder.storage.can("delete"):
            return
        try:
            if old.manifest.url != self._target.url:  # A legacy model, which the new model.json now hides.
                remove_model(old, only_if_unchanged=True, keep_shards=keep or listing is None)
                return
            if old.graph:
                self._folder.storage.delete([old.graph.url])
            if listing is not None and not keep:
                paths = sorted(set(own_files(old.manifest)).difference(self.names))
                unused = unused_files(
                    self._folder, paths, quick_search, listing=listing, ignoring=self._target.url
                )
                delete_unused(self._folder, unused, quick_search)
        except ModelstowError as error:
            log.warning("The model was saved, but the shards that it replaced remain: %s", error)

    def result(self) -> SaveResult:
        payloads = self._draft.payloads
        return SaveResult(
            Url(self._target.url),
            sum(payload.size for payload in payloads),
            tuple(file.name for file in self._cutting.shards),
            tuple(report for payload in payloads for report in payload.reports),
        )
