"""One load's search of the cache, and filling the cache when the search fails."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..._errors import CorruptModelError, ModelNotFoundError, UsageError
from ..._format.artifacts import ModelArtifacts, assemble, contents_of, subset
from ..._format.checksums import ShardChecksums
from ..._format.shards import MANIFEST
from ..._log import info, warn
from ..._storage.opening import open_storage
from ..._storage.progress import Progress
from ..._storage.secrets import comparable_options
from ..._stored.finding import FoundModel, find_model, usual_url
from ..._stored.model import StoredFile, StoredModel, origin_ids_of, short_hash
from ..._stored.options import LoadOptions
from ..._stored.pinning import load_pinned, require_digest
from ..._stored.reading.attempt import ModelReader
from ..._stored.reading.loading import load_model
from ..._text import redact, shown
from ..store import StoreHandler
from .entries import CacheFolder, Entry, Label
from .filling import write_entry
from .freshness import archive_stamp, current_archive_stamp, file_stamps, files_match, key_of
from .lending import files_on_disk, with_lent_files

_REQUESTS_REMEMBERED = 16


class Lookup:
    """One load's search for its entry, from the cheapest proof that an entry is fresh to the dearest.

    A request is a location with its query, version and storage options. An entry serves the requests that
    have loaded it before. If checksums cover all its files, it also serves others that get the same manifest.
    """

    def __init__(
        self, folder: CacheFolder, remote: StoreHandler, options: LoadOptions, progress: Progress
    ) -> None:
        self._folder, self._remote, self._progress = folder, remote, progress
        # A digest is of the whole model, so then the weights are chosen only after it has been checked.
        self._options = replace(options, weights=None) if options.digest else options
        self._chosen_last = options.patterns if options.digest else None
        url = usual_url(remote.storage, remote.url)  # A folder and its model.json are one model.
        self._location = key_of(redact(remote.storage.identity(url)))
        where = (remote.weights_manifest, remote.weight_path_prefix, bool(remote.weight_url_converter))
        self._request = key_of(
            url, comparable_options(remote.storage.options), *where, *filter(None, [remote.version])
        )
        self._selection = None if self._options.patterns is None else key_of(self._options.patterns)
        self._not_as_pinned: dict[Path, CorruptModelError] = {}

    def offline(self) -> ModelArtifacts | None:
        # Nothing tells two converters apart, so only checksums can vouch for what one led to.
        converted = self._remote.weight_url_converter is not None
        model = self._first_readable(
            e for e in self._own_entries() if not (converted and e.label.file_stamps)
        )
        if model is None and self._not_as_pinned:
            raise next(iter(self._not_as_pinned.values()))
        return model

    def by_the_archive_alone(self) -> ModelArtifacts | None:
        """Serve a model from an archive that is still the same, without fetching the archive."""
        if not (entries := [entry for entry in self._own_entries() if entry.label.archive_stamp]):
            return None
        stamp = current_archive_stamp(self._remote.storage, self._remote.url)
        return self._first_readable(entry for entry in entries if entry.label.archive_stamp == stamp)

    def by_the_manifest_alone(self, found: FoundModel) -> ModelArtifacts | None:
        """Serve a model whose checksums cover all its files, without parsing its manifest."""
        wanted = (short_hash(found.data), found.version)
        return self._first_readable(
            entry
            for entry in self._own_entries()
            if (entry.label.source_digest, entry.label.version) == wanted
            and not entry.label.file_stamps
            and entry.label.archive_stamp == self._archive_stamp(found)
        )

    def by_all_files(self, reader: ModelReader) -> ModelArtifacts:
        fresh, stale = self._sort_entries(reader)
        for entry in fresh:
            if (model := self._read(self._relabel(entry, reader.model), self._progress)) is not None:
                self._discard(stale)
                return model
        model, on_disk = self._fetch(reader)
        stale += [entry for entry in fresh if entry.path in self._not_as_pinned]
        try:
            kept = self._keep(reader, model, on_disk, stale)
        except (OSError, UsageError) as error:
            warn("The model was loaded, but not cached: %s", error)
            kept = None
        if kept is None:
            self._discard(stale)
        else:
            info("Cached %s", shown(self._remote.url))
        mapped = self._read(kept, Progress()) if kept and self._options.mmap else None
        return self._chosen(model, origin_ids_of(reader.model.found)) if mapped is None else mapped

    def _chosen(self, model: ModelArtifacts, origin_ids: frozenset[str]) -> ModelArtifacts:
        return model if self._chosen_last is None else subset(model, self._chosen_last, origin_ids)

    def _fetch(self, reader: ModelReader) -> tuple[ModelArtifacts, Mapping[ShardChecksums, StoredFile]]:
        """Load the model, with as many shards as can be from its other versions. Return those too."""
        wanted = {file.checksums for file in reader.model.files}
        # A file without checksums must be read through `reader`, which collects its stamp.
        cached = {} if None in wanted else files_on_disk(self._entries())
        on_disk = {checksums: file for checksums, file in cached.items() if checksums in wanted}
        info(
            "Fetching %s; the cache has %d of its %d files",
            shown(self._remote.url),
            len(on_disk),
            len(reader.files),
        )
        if on_disk and not self._not_as_pinned:
            with suppress(CorruptModelError):  # One may be damaged, or may have been dropped just now.
                mixed = ModelReader(with_lent_files(reader.model, on_disk))
                return load_pinned(mixed, self._options, self._progress), on_disk
        return load_pinned(reader, self._options, self._progress), {}

    def _discard(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry.path.exists():
                self._folder.discard(entry.path)

    def _entries(self) -> list[Entry]:
        return sorted(self._folder.entries(f"{self._location}-"), key=Entry.last_used, reverse=True)

    def _own_entries(self) -> list[Entry]:
        return [
            e for e in self._entries() if self._request in e.label.requests and self._has_the_weights(e.label)
        ]

    def _has_the_weights(self, label: Label) -> bool:
        return label.selection in (None, self._selection)

    def _sort_entries(self, reader: ModelReader) -> tuple[list[Entry], list[Entry]]:
        """Return the entries that hold this model, and this request's entries of other versions."""
        fresh, stale = list[Entry](), list[Entry]()
        manifest_hash = short_hash(reader.model.found.data)
        for entry in self._entries():
            label = entry.label
            is_own = self._request in label.requests
            if label.source_digest != manifest_hash:
                if is_own:
                    stale.append(entry)
            elif self._has_the_weights(label) and (is_own or not label.file_stamps):
                (fresh if files_match(reader, label.file_stamps) else stale).append(entry)
        return fresh, stale

    def _relabel(self, entry: Entry, source: StoredModel) -> Entry:
        others = [request for request in entry.label.requests if request != self._request]
        label = replace(
            entry.label,
            requests=[self._request, *others][:_REQUESTS_REMEMBERED],
            version=source.found.version,
            archive_stamp=self._archive_stamp(source.found),
        )
        if label != entry.label:
            with suppress(OSError):
                self._folder.write_label(entry.path, label)
        return Entry(entry.path, label)

    def _archive_stamp(self, found: FoundModel) -> str | None:
        """An archive does not vouch for shards that are elsewhere."""
        has_all_files = self._remote.weight_path_prefix is None and self._remote.weight_url_converter is None
        return archive_stamp(found.archive) if found.archive and has_all_files else None

    def _keep(
        self,
        reader: ModelReader,
        model: ModelArtifacts,
        on_disk: Mapping[ShardChecksums, StoredFile],
        stale: list[Entry],
    ) -> Entry | None:
        contents, found = contents_of(model), reader.model.found
        size = sum(tensor.nbytes for group in contents.groups for tensor in group.stored)
        if not self._options.verify_checksums or size > self._folder.limit:
            return None
        with self._folder.scratch() as scratch:
            label = Label(
                url=redact(found.url),
                requests=[self._request],
                selection=self._selection if contents.origin_ids else None,
                source_digest=short_hash(found.data),
                own_digest=short_hash(write_entry(scratch, contents, reader.model, on_disk)),
                file_stamps=file_stamps(reader),
                marks=sorted(origin_ids_of(found)),
                version=found.version,
                archive_stamp=self._archive_stamp(found),
            )
            self._discard(stale)  # Before the cache is trimmed, or a model that is still wanted might go.
            name = f"{self._location}-{key_of(self._request, label.selection, label.source_digest)}"
            return self._folder.commit(scratch, name, label)

    def _first_readable(self, entries: Iterable[Entry]) -> ModelArtifacts | None:
        models = (self._read(entry, self._progress) for entry in entries)
        return next((model for model in models if model is not None), None)

    def _read(self, entry: Entry, progress: Progress) -> ModelArtifacts | None:
        """Return None, and drop the entry, if it is damaged. Any other failure says nothing against it."""
        options = replace(self._options, weights=None if entry.label.selection else self._options.patterns)
        with suppress(OSError):
            os.utime(entry.path)
        model = None
        with suppress(CorruptModelError, ModelNotFoundError):
            found = find_model(*open_storage(entry.path / MANIFEST))
            if short_hash(found.data) == entry.label.own_digest:
                model = load_model(ModelReader(StoredModel.of(found)), options, progress)
        if model is None:
            info("Dropping a damaged copy of %s from the cache", shown(self._remote.url))
            self._folder.discard(entry.path)
            return None
        try:
            require_digest(model, self._options.digest, self._remote.url)
        except CorruptModelError as error:  # The storage may yet have what the entry lacks.
            self._not_as_pinned[entry.path] = error
            return None
        info("Read %s from the cache", shown(self._remote.url))
        (document, groups, own_ids), marks = contents_of(model), frozenset(entry.label.marks)
        origin_ids = marks if entry.label.selection or own_ids else frozenset()
        return self._chosen(assemble(document, groups, origin_ids, model.weights, entry.label.version), marks)
