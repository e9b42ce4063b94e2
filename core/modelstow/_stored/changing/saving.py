"""The all-or-nothing save: new shards first, then the commit, and only then the old shards go."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ..._errors import CorruptModelError, ModelstowError, StorageError, UsageError
from ..._format.shards import new_tag
from ..._log import warn
from ..._plugins.store import Upload
from ..._storage.errors import with_url
from ..._storage.progress import Progress
from ..._storage.storage import within_all
from ..._text import Url, shown
from ..._workers import Workers, run_all
from ..finding import FoundModel, ManifestFile, read_if_present
from ..model import origin_ids_of
from ..options import SaveOptions
from ..results import SaveResult
from .announcing import Survival, look_for
from .cleanup import delete_unused, quick_search
from .commit import Commit, State, manifest_upload
from .draft import Cutting, Draft
from .replaced import delete_replaced, note_what_stays
from .shard_writer import BUFFERED, ShardWriter
from .target import Readers, Target

_IN_FLIGHT_FROM_STORAGE, _IN_FLIGHT_FROM_MEMORY = 64 << 20, 256 << 20
_MOST_ATTEMPTS = 5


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
    """Make a draft the model at a target.

    One attempt nearly always does it. Another follows if a deletion that the storage's swap could not
    exclude has hit the new files just as they were published.
    """
    attempts: list[_Attempt] = []
    while len(attempts) < _MOST_ATTEMPTS:
        attempt = _Attempt(draft, target, options, terms, tuple(attempts))
        attempts.append(attempt)
        attempt.publish(progress)
        survival = None
        with _only_a_warning():
            survival = attempt.look_for_files()
        if survival and attempt.was_hit(survival):
            continue
        if attempt.commit.state is State.DURABLE and target.storage.can("delete"):
            listing = survival.listing if survival else None
            with _only_a_warning():
                for old in (each.occupant for each in attempts if each.occupant):
                    delete_replaced(old, target, attempt.names, listing, keep_previous=options.keep_previous)
        return Saved(attempt.result(), attempt.manifest, attempts[0].occupant)
    raise with_url(StorageError, target.url, "its files are deleted as fast as they are written")


@contextmanager
def _only_a_warning() -> Iterator[None]:
    """After the commit the model is saved, whatever else fails."""
    try:
        yield
    except ModelstowError as error:
        warn("The model was saved, but the shards that it replaced remain: %s", error)


class _Attempt:
    """One pass through a save, under one tag. Making one checks that the target may be replaced."""

    def __init__(
        self, draft: Draft, target: Target, options: SaveOptions, terms: Terms, earlier: Sequence[_Attempt]
    ) -> None:
        self._draft, self._target, self._options, self._terms = draft, target, options, terms
        self._folder, self._earlier = target.folder, earlier
        try:
            self._cutting = Cutting(
                draft, options.shard_size, new_tag() if options.shard_names == "tagged" else None
            )
        except CorruptModelError as error:
            raise with_url(UsageError, target.url, f"the model could not be loaded again: {error}") from None
        try:
            self.commit = Commit.begin(target.storage, target.url)
        except CorruptModelError:
            raise target.not_a_model() from None
        self._checked_base = self.commit.base
        self.occupant, self._readers = self._check(self.commit.base)
        self.names = [file.name for file in self._cutting.files]
        self.manifest = b""

    def _check(self, base: ManifestFile | None) -> tuple[FoundModel | None, Readers]:
        """Return the model that would be replaced, and who may read the new one."""
        occupant = self._target.occupant(base)
        if occupant is None:
            return None, self._earlier[-1]._readers if self._earlier else self._terms.readers
        if not (base and any(base.holds(attempt.manifest) for attempt in self._earlier)):
            _refuse_a_loss(self._draft, self._target, occupant)
            if self._terms.check_occupant:
                self._terms.check_occupant(occupant)
        return occupant, Readers.of(occupant).within(self._terms.readers)

    def publish(self, progress: Progress) -> None:
        files = self._cutting.files
        advance = progress.start(sum(file.size for file in files))
        writer = ShardWriter(self._folder, self._readers.shards, advance, self._taken_names())
        try:
            checksums = run_all(writer.write, files, self._workers())
            self._folder.storage.flush([self._folder.url_of(name) for name in self.names])
            self.manifest = self._cutting.manifest(
                dict(zip(self.names, checksums, strict=True)), self._target.name
            )
            self.commit.publish(self._plan)
        except BaseException:
            if self.commit.state is State.UNCHANGED and self._folder.storage.can("delete"):
                with suppress(ModelstowError):  # The first failure is the one to report; prune gets the rest.
                    delete_unused(self._folder, sorted(writer.created), quick_search)
            raise

    def _plan(self, base: ManifestFile | None) -> Upload:
        if base is not self._checked_base:
            self._checked_base = base
            self.occupant, self._readers = self._check(base)
        survival = self.look_for_files()
        if survival and not survival.is_whole:
            raise _lost_shards(self._target, survival)
        if self.occupant:
            listing, keep = survival.listing if survival else {}, self._options.keep_previous
            note_what_stays(
                self.occupant,
                self._target,
                listing.keys() - self.names,
                self._readers.manifest,
                keep_previous=keep,
            )
        return manifest_upload(self.manifest, self._readers.manifest)

    def look_for_files(self) -> Survival | None:
        return look_for(self._folder, self.names, self._target.name)

    def was_hit(self, survival: Survival) -> bool:
        """Return whether the published model has lost files, other than by being replaced or removed."""
        storage, url = self._target.storage, self._target.url
        if self._target.name not in survival.listing:
            # A move may have meant to delete the old manifest, if its delete could have no condition.
            return (
                survival.is_whole
                and storage.swap_support(url) != "full"
                and not read_if_present(storage, url)
            )
        if survival.is_whole:
            return False
        current = read_if_present(storage, url)
        return current is not None and current.holds(self.manifest)

    def _taken_names(self) -> set[str]:
        survival = self.look_for_files() if self._options.shard_names == "plain" else None
        return set(self.names).intersection(survival.listing) if survival else set()

    def _workers(self) -> Workers:
        source, base = self._draft.source_workers, self.commit.base
        own = self._folder.storage.workers(base.latency if base else 0.0)
        largest = min(max((file.size for file in self._cutting.files), default=1), BUFFERED)
        in_flight = _IN_FLIGHT_FROM_STORAGE if source else _IN_FLIGHT_FROM_MEMORY
        return within_all([own, source or own]).at_most(in_flight // max(largest, 1))

    def result(self) -> SaveResult:
        payloads = self._draft.payloads
        return SaveResult(
            Url(self._target.url),
            sum(payload.size for payload in payloads),
            tuple(file.name for file in self._cutting.shards),
            tuple(report for payload in payloads for report in payload.reports),
        )


def _refuse_a_loss(draft: Draft, target: Target, occupant: FoundModel) -> None:
    if draft.origin_ids and draft.origin_ids & origin_ids_of(occupant):
        cause = "only some weights were loaded from this model, so saving over it would lose the others"
        raise with_url(UsageError, occupant.url, cause)
    if occupant.graph and not target.named_by_folder and not draft.head.has_topology:
        cause = (
            f"these weights would be paired with the old graph, {shown(occupant.graph.url)}; to keep that "
            "graph, load the folder, change the model with with_weights(), and save it to the folder"
        )
        raise with_url(UsageError, target.url, cause)


def _lost_shards(target: Target, survival: Survival) -> ModelstowError:
    if survival.doomed_by:
        cause = "it says that this save's shards are being deleted; if nothing else is running, delete it"
        return with_url(StorageError, survival.doomed_by, cause)
    cause = "it vanished before the save ended (was it pruned?), so the old model stays"
    return with_url(StorageError, target.folder.url_of(survival.missing[0]), cause)
