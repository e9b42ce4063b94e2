"""One attempt to read a stored model."""

import io
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from ..._format import limits
from ..._format.diagnosis import detect_wrong_file
from ..._format.graphdef import check_graph_def
from ..._format.jsontext import with_all_resolved
from ..._format.specs import known_sizes, least_size
from ..._storage.errors import corrupt, naming_file
from ..._storage.spool import Spool
from ..._storage.storage import within_all
from ..._workers import run_all
from ..finding import FoundModel, ManifestFile
from ..model import StoredGroup, StoredModel
from .confirming import confirm_one_version
from .file import FileReader
from .indexing import IndexedGroup, index_group
from .layout import GroupLayout, can_guess, guessed_shards, measured_shard, recorded_shards
from .shard import Shard

_SPARE_SPOOL = 1 << 20
"""Room for files that are a little too long, so that the error can say which they are."""


class ModelReader:
    """One attempt to read a snapshot. It holds a FileReader for each file, and the spool that they share.

    With `by_bytes`, the versions of files without checksums are not believed. Replicas may differ in them.
    """

    def __init__(self, model: StoredModel, *, by_bytes: bool = False) -> None:
        self.model = model
        self.latency = model.found.manifest.latency if model.found.manifest else 0.0
        storages = {model.found.storage, *(file.storage for file in model.files)}
        self.workers = within_all([storage.workers(self.latency) for storage in storages])

        longest = {group: _longest_size(group) for group in model.groups}
        self.spool = _spool_for(model, longest.values())
        reader_of = partial(FileReader, spool=self.spool, by_bytes=by_bytes)
        self._files = {
            group: [reader_of(file, longest=longest[group] or limits.SPOOLED_BYTES) for file in group.files]
            for group in model.groups
        }
        self._topology = model.topology and reader_of(model.topology, longest=limits.TOPOLOGY_BYTES)

    @classmethod
    def of_manifest(cls, manifest: ManifestFile, *, verify_checksums: bool = True) -> ModelReader:
        """Read the model of a manifest whose files are beside it."""
        return cls(StoredModel.of(FoundModel(manifest.storage, manifest), verify_checksums=verify_checksums))

    @property
    def files(self) -> list[FileReader]:
        shards = [file for files in self._files.values() for file in files]
        return [*shards, self._topology] if self._topology else shards

    def measured_layouts(self, groups: Sequence[StoredGroup]) -> list[GroupLayout]:
        """Lay groups out by their recorded sizes, or else by asking the storage for each shard's."""
        unsized = [(group, file) for group in groups for file in self._files[group] if not file.checksums]
        shards = run_all(lambda pair: measured_shard(pair[0].entry, pair[1]), unsized, self.workers)
        measured = {shard.file: shard for shard in shards}
        layouts = []
        for group in groups:
            files = self._files[group]
            layout = self._layout(group, recorded_shards(files) or [measured[file] for file in files])
            if group.entry.checksums is None and _can_be_checked_without_reading(layout):
                index_group(layout)  # Refuses a false claim before any memory is taken for it.
            layouts.append(layout)
        return layouts

    def guessed_layouts(self) -> list[GroupLayout]:
        """Lay all groups out with as few requests as can be. Reading may then raise WrongGuessError."""
        groups = self.model.groups
        guessable = [group for group in groups if group.entry.checksums is None and can_guess(group.entry)]
        if not guessable:
            return self.measured_layouts(groups)
        shards = run_all(
            lambda group: guessed_shards(group.entry, self._files[group]), guessable, self.workers
        )
        layouts = dict(zip(guessable, map(self._layout, guessable, shards, strict=True), strict=True))
        others = [group for group in groups if group not in layouts]
        layouts.update(zip(others, self.measured_layouts(others), strict=True))
        return [layouts[group] for group in groups]

    def indexed(self, groups: Sequence[StoredGroup]) -> list[IndexedGroup]:
        """Learn where each tensor of some groups is, and check the sizes."""
        return run_all(index_group, self.measured_layouts(groups), self.workers)

    def hold_still(self) -> None:
        """Fetch every file into the spool, so that reading it twice gives the same bytes."""
        groups = self.indexed(self.model.groups)
        shards = [shard for group in groups for shard in group.layout.shards if shard.size]
        run_all(Shard.confirm_size, shards, self.workers)
        files = [shard.file for shard in shards] + ([self._topology] if self._topology else [])
        run_all(FileReader.spool, files, self.workers)

    def confirm_unchanged(self) -> None:
        """Raise ChangedError if the files that were read may be of two versions of the model."""
        if read := [file for file in self.files if file.is_unconfirmed]:
            confirm_one_version(read, self.model.found.manifest, self.workers)

    def _layout(self, group: StoredGroup, shards: Sequence[Shard]) -> GroupLayout:
        return GroupLayout(self.model.url, group.entry, shards)

    def document(self) -> dict[str, Any]:
        """Return the manifest's top-level keys, with the topology in its place."""
        return with_all_resolved(self.deferred_document())

    def deferred_document(self) -> dict[str, Any]:
        """Like `document`, but a JSON topology may be left `Deferred`."""
        if self._topology is None:
            return self.model.manifest.document
        graph = _read_whole(self._topology)
        if self.model.found.graph:
            with naming_file(self._topology.url):
                check_graph_def(graph)
        return {**self.model.manifest.document, "modelTopology": graph}


def _spool_for(model: StoredModel, longest: Collection[int | None]) -> Spool:
    """The groups whose size cannot be told share one allowance."""
    budget = sum(filter(None, longest)) + (limits.SPOOLED_BYTES if None in longest else 0) + _SPARE_SPOOL
    if model.topology:
        return Spool(budget + limits.TOPOLOGY_BYTES, min(budget + limits.UNSIZED_BYTES, limits.SPOOLED_BYTES))
    return Spool(budget, min(budget, limits.SPOOLED_BYTES))


def _longest_size(group: StoredGroup) -> int | None:
    """The most bytes that a group's shards can rightly hold, with three of padding. None if unknown."""
    sizes = group.entry.tensor_sizes or known_sizes(group.entry.layouts)
    return None if sizes is None else sum(sizes) + 3


def _can_be_checked_without_reading(layout: GroupLayout) -> bool:
    tensors = layout.entry.layouts
    return known_sizes(tensors) is not None or least_size(tensors) > layout.size


def _read_whole(file: FileReader) -> bytes:
    size = file.checksums.size if file.checksums else file.probe().size
    if cause := detect_wrong_file(file.head) if size else "it is empty":
        raise corrupt(file.url, cause)
    with naming_file(file.url):
        limits.check(size, limits.TOPOLOGY_BYTES, "bytes in a binary topology")
    memory = io.BytesIO(bytes(size))  # The one way to fill a bytes object in place.
    Shard(file, size).read_into(0, memory.getbuffer(), lambda _: None)
    return memory.getvalue()
