"""Loading through the cache, which serves a model only after the storage has vouched for it."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from contextlib import suppress
from dataclasses import replace

from .._cache.entries import CacheFolder, Entry, Label
from .._cache.settings import CacheSettings
from .._errors import CorruptModelError, ModelNotFoundError, StorageError, UsageError
from .._format.artifacts import ModelArtifacts, assemble
from .._format.shards import MANIFEST
from .._text import redact
from .._transfer.failures import located
from .._transfer.loading import Wishes, load_model
from .._transfer.payloads import InMemory
from .._transfer.progress import Progress
from .._transfer.reader import current_version, settled_version
from .._transfer.saving import Sharding, save_model
from .._transfer.shard import Shard
from .._transfer.source import Source, digest, marks_of
from .._workers import run_all
from .places import Place, open_place

log = logging.getLogger("modelstow")

_NO_VERSION = "unknown"  # Such an entry serves offline loads only.
_ENTRY_SHARDS = Sharding(size=16 << 20)


def _key(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, default=lambda value: getattr(value, "__qualname__", str(value)))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def load_through(
    settings: CacheSettings, place: Place, wishes: Wishes, progress: Progress, *, use_records: bool
) -> ModelArtifacts:
    cached = _CachedLoad(CacheFolder(settings), place, wishes, progress, use_records)
    if model := cached.without_manifest(offline=settings.offline):
        return model
    if settings.offline:
        raise located(ModelNotFoundError, place.address, "it is not in the cache, and offline mode is on")
    return place.with_model(cached.with_manifest, use_records=use_records)


class _CachedLoad:
    """An entry is named `<location>-<request>-<weights>`. A request includes the query and the options."""

    def __init__(
        self, folder: CacheFolder, place: Place, wishes: Wishes, progress: Progress, use_records: bool
    ) -> None:
        self._folder, self._place, self._wishes, self._progress = folder, place, wishes, progress
        self._verified = use_records
        storage = place.storage
        # A folder and its model.json are one model.
        name = storage.split(place.address)[1]
        named = name.lower().endswith((".json", ".pb"))
        self._likely_url = (
            place.address if named else storage.join(storage.as_folder(place.address), MANIFEST)
        )
        self._location = _key(redact(storage.identity(self._likely_url)))
        where = (place.weights_manifest, place.weight_path_prefix, place.weight_url_converter)
        self._request = f"{self._location}-{_key(self._likely_url, place.options, *where)}"
        self._name = f"{self._request}-{_key(wishes.weights)}"

    def _usable(self, pattern: str) -> list[Entry]:
        entries = self._folder.entries(f"{pattern}-*")
        return [e for e in entries if not e.label.partial or e.path.name.endswith(_key(self._wishes.weights))]

    def without_manifest(self, *, offline: bool) -> ModelArtifacts | None:
        for entry in sorted(self._usable(self._request), key=Entry.last_used, reverse=True):
            if (offline or self._is_unchanged(entry.label)) and (model := self._read(entry)):
                return model
        return None

    def _is_unchanged(self, label: Label) -> bool:
        # Only a manifest with checksums says anything about its shards.
        if label.file_versions or not label.manifest_version:
            return False
        for url in (self._likely_url, self._place.address):
            if _key(url) == label.manifest_key:
                with suppress(ModelNotFoundError):
                    return current_version(self._place.storage, url) == label.manifest_version
        return False

    def with_manifest(self, source: Source) -> ModelArtifacts:
        source_digest = digest(source.files.data)
        for entry in self._usable(self._location):
            own = entry.path.name.startswith(self._request)
            if entry.label.source_digest != source_digest or not self._files_match(source, entry.label):
                if own:
                    self._folder.discard(entry.path)
            elif model := self._read(entry):
                if own and entry.label.manifest_version != _manifest_version(source):
                    with suppress(OSError):
                        self._folder.write_label(
                            entry.path, replace(entry.label, manifest_version=_manifest_version(source))
                        )
                return model
        for entry in self._folder.entries(f"{self._request}-*"):
            if entry.label.source_digest != source_digest:
                self._folder.discard(entry.path)
        model = load_model(source, self._wishes, self._progress)
        try:
            label = self._keep(source, model)
        except (OSError, UsageError) as error:
            log.warning("The model was loaded, but not cached: %s", error)
            return model
        for entry in self._folder.entries(self._name) if self._wishes.mmap else []:
            if entry.label == label:
                return self._read(entry, Progress()) or model
        return model

    def _files_match(self, source: Source, label: Label) -> bool:
        def version_key(shard: Shard) -> str:
            with suppress(ModelNotFoundError):
                return _key(shard.url, current_version(shard.storage, shard.url))
            return ""

        known = set(label.file_versions)
        if not known or _NO_VERSION in known:
            return not known
        return known <= set(run_all(version_key, [s for s in source.shards if not s.record], source.workers))

    def _keep(self, source: Source, model: ModelArtifacts) -> Label | None:
        size = sum(tensor.nbytes for group in model._groups for tensor in group.stored)
        unrecorded = [shard for shard in source.shards if not shard.record and shard.size]
        if not self._verified or size > self._folder.limit:
            return None
        with self._folder.scratch() as scratch:
            place = open_place(scratch / MANIFEST, {"scratch": True})
            payloads = [InMemory(group, {}) for group in model._groups]
            _, written = save_model(
                place.storage,
                place.address,
                model._document,
                payloads,
                _ENTRY_SHARDS,
                Progress(),
                for_tfjs=False,
            )
            label = Label(
                url=redact(source.files.url),
                source_digest=digest(source.files.data),
                own_digest=digest(written),
                manifest_key=_key(source.url),
                manifest_version=_manifest_version(source),
                file_versions=[
                    _key(s.url, s.settled_version) if s.settled_version else _NO_VERSION for s in unrecorded
                ],
                marks=sorted(marks_of(source.storage, source.url, source.files.data)),
                partial=self._wishes.weights is not None,
            )
            self._folder.commit(scratch, self._name, label)
        return label

    def _read(self, entry: Entry, progress: Progress | None = None) -> ModelArtifacts | None:
        """Return None, and drop the entry, if it is damaged."""
        wishes = replace(self._wishes, weights=None) if entry.label.partial else self._wishes
        with suppress(CorruptModelError, StorageError, FileNotFoundError):
            os.utime(entry.path)
            files = open_place(entry.path / MANIFEST).locate()
            if digest(files.data) == entry.label.own_digest:
                model = load_model(Source(files), wishes, progress or self._progress)
                marks = frozenset(entry.label.marks if entry.label.partial or model._part_of else ())
                return assemble(model._document, model._groups, marks, model.weights)
        self._folder.discard(entry.path)
        return None


def _manifest_version(source: Source) -> str | None:
    return settled_version(source.files.download) if source.files.download else None
