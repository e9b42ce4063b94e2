"""One pass through a save, from checking the target to the swap."""

import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ..._errors import CorruptModelError, TargetExistsError, UsageError
from ..._format.history import History, files_of
from ..._format.record import Record, version_of
from ..._format.shards import new_tag
from ..._plugins.store import Upload
from ..._storage.errors import with_url
from ..._storage.progress import Progress
from ..._text import Url, shown
from ..finding import FoundModel, ManifestFile, read_if_present
from ..model import refuse_a_part_over_its_whole
from ..results import SaveResult
from ..save_options import SaveOptions
from .announcing import Survival, look_for
from .carrying import CarriedVersion, write_versions
from .commit import Commit, manifest_upload
from .conditions import Conditions
from .draft import Draft
from .edition import Edition
from .named_files import NamedFiles, replacing
from .new_files import NewFiles
from .predecessor import Predecessor
from .reuse import Stock
from .shard_writer import ShardWriter
from .target import Readers, Target


class Terms(NamedTuple):
    """What a move asks of the save that it makes."""

    check_occupant: Callable[[FoundModel], None] | None = None
    """Raises if the model at the target must not be replaced."""
    readers: Readers = Readers()
    """Nobody else may be able to read the result."""
    history: Sequence[CarriedVersion] = ()
    saved_at: str | None = None


class SaveAttempt:
    """A save under one tag. `earlier` is an attempt that was published, and then lost some of its files."""

    def __init__(
        self, draft: Draft, target: Target, options: SaveOptions, terms: Terms, earlier: SaveAttempt | None
    ) -> None:
        self._draft, self._target, self._options, self._terms = draft, target, options, terms
        self._earlier = earlier
        try:
            self._edition = Edition(
                draft, options.shard_size, new_tag() if options.shard_names == "tagged" else None
            )
        except CorruptModelError as error:
            raise with_url(UsageError, target.url, f"the model could not be loaded again: {error}") from None
        try:
            self.commit = Commit.begin(target.storage, target.url)
        except CorruptModelError:
            raise target.not_a_model() from None
        labels = [options.label, *(version.kept.label for version in terms.history)]
        self._conditions = Conditions(options.if_version, options.overwrite, tuple(filter(None, labels)))
        self.new = NewFiles(self.commit)
        self.old, self.readers = Predecessor(), Readers()
        self._old_readers = Readers()
        self.manifest = b""
        self._record = Record()
        self._history: History = ()
        self._carried: History | None = None
        self._planned_against: bytes | None = None

    def publish(self, progress: Progress) -> None:
        advance = progress.start(self._edition.size)
        with self.new.taken_back_on_failure():
            self.commit.publish(lambda base: self._plan(base, advance))

    def _plan(self, base: ManifestFile | None, advance: Callable[[int], None]) -> Upload:
        """A request that is tried again must carry the same bytes, so only another base gives a new plan."""
        base_data = base.data if base else None
        if not self.manifest or base_data != self._planned_against:
            self.manifest, self._planned_against = b"", base_data
            self._examine(base)
            self._write_files(base, advance)
        needs_base = bool(self._edition.reused or self._history or self._conditions != Conditions())
        snapshot = self.commit.confirm(self._files(), needs_base=needs_base and self.commit.can_swap)
        if not self.manifest:
            old_names = snapshot.listing.keys() - self.new.names if snapshot else set()
            self.old.note_what_0_1_kept(self.commit, old_names, self.readers.manifest)
            self.manifest = self._edition.manifest(
                self._target.name, self._record, snapshot.stamps if snapshot else {}
            )
        return manifest_upload(self.manifest, self.readers.manifest)

    def _is_repair(self, base: ManifestFile | None) -> bool:
        return self._earlier is not None and (
            base is None or base.version == version_of(self._earlier.manifest)
        )

    def _examine(self, base: ManifestFile | None) -> None:
        """Learn what would be replaced, and who may read the new model. Raise if it must not be replaced."""
        if self._earlier and self._is_repair(base):
            self.old, self.readers = self._earlier.old if base else Predecessor(), self._earlier.readers
            return
        occupant = self._target.occupant(base)
        if base and not self._target.storage.replaces:
            cause = "it already exists, and this storage cannot replace it in one step; remove it first"
            raise with_url(TargetExistsError, base.url, cause)
        self.old = Predecessor.read(self.commit, occupant)
        self._conditions.check(self.commit, occupant, self.old.history)
        if occupant:
            _refuse_a_loss(self._draft, self._target, occupant)
            if self._terms.check_occupant:
                self._terms.check_occupant(occupant)
        self._old_readers = Readers.of(occupant)
        self.readers = self._old_readers.within(self._terms.readers)

    def _write_files(self, base: ManifestFile | None, advance: Callable[[int], None]) -> None:
        draft, edition, access = self._draft, self._edition, self.readers.manifest
        displaced = NamedFiles(self.commit).displaced_by(draft.files, self.old)
        workers = self._target.storage.workers(base.latency if base else 0.0)
        writer = ShardWriter(self.new, self.readers.shards, advance, self._taken_names())
        edition.store(writer, self._stock(base), workers)
        if self._carried is None:
            self._carried = write_versions(
                self._terms.history, self._target.name, edition, self.new, self.readers, workers
            )

        is_kept = self._options.keep_previous or self.old.label
        older = self.old.kept(self.commit, self.new, displaced, access) if is_kept else self.old.history
        self._history = self._carried + older
        self._record = self._new_record(self.old.pointer_to(self._history, self.new, access), displaced)
        self.new.flush()

    def _new_record(self, history: str | None, displaced: Mapping[str, bytes]) -> Record:
        """With plain names it has as little as can be, so that the save is reproducible."""
        tag, label, access = self._edition.tag, self._options.label, self.readers.manifest
        saved_at = self._terms.saved_at or _now()
        if tag is None:
            return Record(new_tag(), saved_at, label, history=history) if label else Record(history=history)
        own = NamedFiles(self.commit).put_own_copies(self._draft.files, self.new, access)
        return Record(tag, saved_at, label, replacing(own, displaced), history)

    def _stock(self, base: ManifestFile | None) -> Stock:
        """The old shards that may be named again: only a swap keeps them alive until then."""
        may_reuse = (
            base is not None
            and base is self.old.manifest
            and not self._is_repair(base)
            and self._edition.tag is not None
            and self.readers.shards == self._old_readers.shards
            and self.commit.can_swap
        )
        self._edition.give_up_reused(unless_in=self.old.reach() if may_reuse and self._edition.reused else ())
        return Stock.of(base, self._edition.names, self.commit.look) if base and may_reuse else Stock({})

    def _taken_names(self) -> set[str]:
        """The plain shard names that are in the folder already."""
        if self._edition.tag:
            return set()
        names = {file.name for file in self._edition.files}
        survival = look_for(self.commit.folder, names, self._target.name)
        return names.difference(survival.missing) if survival else set()

    def reach(self) -> set[str]:
        """Every file that the new manifest needs, for itself and for its kept versions."""
        companions = (own.path for own in self._record.companions.values())
        return {
            *self._edition.names,
            *companions,
            *filter(None, [self._record.history]),
            *files_of(self._history),
        }

    def _files(self) -> list[str]:
        """The files for which this save answers. A kept version that lost one earlier does not stop it."""
        return sorted(self.reach() & self.new.names | set(self._edition.names))

    def look_for_files(self) -> Survival | None:
        return look_for(self.commit.folder, self._files(), self._target.name)

    def was_hit(self, survival: Survival) -> bool:
        """Return whether the published model has lost files, other than by being replaced or removed."""
        storage, url = self._target.storage, self._target.url
        if self._target.name not in survival.snapshot.listing:
            # A move may have meant to delete the old manifest, if its delete could have no condition.
            may_be_a_mistake = self.commit.support != "full" and not self.commit.had_a_turn
            return survival.is_whole and may_be_a_mistake and not read_if_present(storage, url)
        if survival.is_whole:
            return False
        current = read_if_present(storage, url)
        return current is not None and current.holds(self.manifest)

    def result(self) -> SaveResult:
        payloads = self._draft.payloads
        return SaveResult(
            Url(self._target.url),
            sum(payload.size for payload in payloads),
            tuple(self._edition.shard_names),
            tuple(report for payload in payloads for report in payload.reports),
            version=version_of(self.manifest),
            label=self._options.label,
            reused=tuple(name for name in self._edition.reused if name.endswith(".bin")),
            carried=tuple(self._draft.files),
        )


def _now() -> str:
    return datetime.fromtimestamp(time.time(), UTC).isoformat(timespec="milliseconds")


def _refuse_a_loss(draft: Draft, target: Target, occupant: FoundModel) -> None:
    refuse_a_part_over_its_whole(draft.origin_ids, occupant, occupant.url)
    if occupant.graph and not target.named_by_folder and not draft.head.has_topology:
        cause = (
            f"these weights would be paired with the old graph, {shown(occupant.graph.url)}; to keep that "
            "graph, load the folder, change the model with with_weights(), and save it to the folder"
        )
        raise with_url(UsageError, target.url, cause)
