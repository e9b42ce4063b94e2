"""Loading through the cache, which serves a model only after the storage has vouched for it."""

from __future__ import annotations

import logging
import os
from contextlib import suppress
from dataclasses import replace

from .._cache.entries import CacheFolder, Entry, Label
from .._cache.freshness import file_stamps, files_match, key_of, manifest_matches, manifest_stamp
from .._cache.settings import CacheSettings
from .._errors import CorruptModelError, ModelNotFoundError, StorageError, UsageError
from .._format.artifacts import ModelArtifacts, assemble, contents_of
from .._format.shards import MANIFEST
from .._storage.errors import with_url
from .._storage.progress import Progress
from .._storage.storage import guarded
from .._stored.loading import Wishes, load_model
from .._stored.payloads import InMemory
from .._stored.saving import Sharding, save_model
from .._stored.source import Source, digest, marks_of
from .._text import redact
from .places import Place, open_place

log = logging.getLogger("modelstow")

_ENTRY_SHARDS = Sharding(size=16 << 20)
_REQUESTS_REMEMBERED = 16


def load_through(
    settings: CacheSettings, place: Place, wishes: Wishes, progress: Progress, *, verify_checksums: bool
) -> ModelArtifacts:
    cached = _CachedLoad(
        guarded(settings.folder, {}, CacheFolder, settings), place, wishes, progress, verify_checksums
    )
    if model := cached.without_manifest(offline=settings.offline):
        return model
    if settings.offline:
        raise with_url(ModelNotFoundError, place.address, "it is not in the cache, and offline mode is on")
    return place.with_model(cached.with_manifest, verify_checksums=verify_checksums)


class _CachedLoad:
    """A request is a location with its query and options. Requests share only entries that have checksums."""

    def __init__(
        self, folder: CacheFolder, place: Place, wishes: Wishes, progress: Progress, verify_checksums: bool
    ) -> None:
        self._folder, self._place, self._wishes, self._progress = folder, place, wishes, progress
        self._verified = verify_checksums
        storage, url = place.storage, place.address
        # A folder and its model.json are one model.
        named = storage.split(url)[1].lower().endswith((".json", ".pb"))
        self._likely_url = url if named else storage.join(storage.as_folder(url), MANIFEST)
        self._location = key_of(redact(storage.identity(self._likely_url)))
        where = (place.weights_manifest, place.weight_path_prefix, bool(place.weight_url_converter))
        self._request = key_of(self._likely_url, place.options, *where)
        self._selection = None if wishes.weights is None else key_of(wishes.weights)

    def _entries(self) -> list[Entry]:
        return sorted(self._folder.entries(f"{self._location}-*"), key=Entry.last_used, reverse=True)

    def _covers(self, label: Label) -> bool:
        return label.selection in (None, self._selection)

    def without_manifest(self, *, offline: bool) -> ModelArtifacts | None:
        for entry in self._entries():
            label = entry.label
            if self._request in label.requests and self._covers(label):
                # Nothing tells two converters apart, so only checksums can vouch for what one led to.
                trusted = not (label.file_stamps and self._place.weight_url_converter)
                if (trusted if offline else self._is_unchanged(label)) and (model := self._read(entry)):
                    return model
        return None

    def _is_unchanged(self, label: Label) -> bool:
        urls = [url for url in (self._likely_url, self._place.address) if key_of(url) == label.manifest_key]
        return (
            bool(urls)
            and not label.file_stamps
            and manifest_matches(self._place.storage, urls[0], label.manifest_size, label.manifest_stamp)
        )

    def with_manifest(self, source: Source) -> ModelArtifacts:
        source_digest, usable = digest(source.files.data), []
        for entry in self._entries():
            label, own = entry.label, self._request in entry.label.requests
            same = label.source_digest == source_digest
            if own and (not same or (self._covers(label) and not files_match(source, label.file_stamps))):
                self._folder.discard(entry.path)
            elif same and self._covers(label) and (own or not label.file_stamps):
                usable.append(entry)
        for entry in usable:
            if model := self._read(entry):
                self._relabel(entry, source)
                return model
        model = load_model(source, self._wishes, self._progress)
        try:
            kept = self._keep(source, model)
        except (OSError, UsageError) as error:
            log.warning("The model was loaded, but not cached: %s", error)
            return model
        return (kept and self._wishes.mmap and self._read(kept, Progress())) or model

    def _relabel(self, entry: Entry, source: Source) -> None:
        others = [request for request in entry.label.requests if request != self._request]
        label = replace(
            entry.label,
            requests=[self._request, *others][:_REQUESTS_REMEMBERED],
            manifest_key=key_of(source.url),
            manifest_stamp=manifest_stamp(source),
        )
        if label != entry.label:
            with suppress(OSError):
                self._folder.write_label(entry.path, label)

    def _keep(self, source: Source, model: ModelArtifacts) -> Entry | None:
        payloads = [InMemory(group, {}) for group in contents_of(model).groups]
        if not self._verified or sum(payload.size for payload in payloads) > self._folder.limit:
            return None
        with self._folder.scratch() as scratch:
            place = open_place(scratch / MANIFEST, {"scratch": True})
            target = place.storage, place.address
            _, written = save_model(
                *target, contents_of(model).document, payloads, _ENTRY_SHARDS, Progress(), for_tfjs=False
            )
            label = Label(
                url=redact(source.files.url),
                requests=[self._request],
                selection=self._selection,
                source_digest=digest(source.files.data),
                own_digest=digest(written),
                manifest_key=key_of(source.url),
                manifest_size=len(source.files.data),
                manifest_stamp=manifest_stamp(source),
                file_stamps=file_stamps(source),
                marks=sorted(marks_of(source.storage, source.url, source.files.data)),
            )
            name = f"{self._location}-{key_of(self._request, self._selection, label.source_digest)}"
            return self._folder.commit(scratch, name, label)

    def _read(self, entry: Entry, progress: Progress | None = None) -> ModelArtifacts | None:
        """Return None, and drop the entry, if it is damaged."""
        wishes = replace(self._wishes, weights=None) if entry.label.selection else self._wishes
        with suppress(CorruptModelError, StorageError, FileNotFoundError):
            os.utime(entry.path)
            files = open_place(entry.path / MANIFEST).locate()
            if digest(files.data) == entry.label.own_digest:
                model = load_model(Source(files), wishes, progress or self._progress)
                marks = frozenset(
                    entry.label.marks if entry.label.selection or contents_of(model).origin_ids else ()
                )
                return assemble(contents_of(model).document, contents_of(model).groups, marks, model.weights)
        self._folder.discard(entry.path)
        return None
