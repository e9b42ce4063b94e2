"""A Store and a URL, as a handler."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

from .._errors import ModelNotFoundError, StorageError, UsageError
from .._format.artifacts import Contents, ModelArtifacts, contents_of
from .._format.group import Group
from .._plugins.choice import split_scheme
from .._storage.errors import with_url
from .._storage.opening import Opened, UrlOrPath, open_storage, scheme_and_url
from .._storage.progress import Progress
from .._storage.storage import Storage
from .._stored.finding import FoundModel, find_graph, read_manifest
from .._stored.locating import locate_model
from .._stored.model import ShardLocator, StoredModel, checked_path, describe_found
from .._stored.options import LoadOptions, UrlConverter, check_version
from .._stored.pinning import load_pinned, verify_pinned
from .._stored.reading.attempt import ModelReader
from .._stored.reading.restarting import read_current
from .._text import shown
from .handler import Handler

if TYPE_CHECKING:
    from .._format.info import ModelInfo
    from .._stored.luggage import Luggage
    from .._stored.results import SaveResult
    from .._stored.save_options import CopyOptions, SaveOptions
    from .._stored.versions import VersionInfo
    from .._stored.view import ModelView


@dataclass(frozen=True, repr=False)
class StoreHandler(Handler):
    """A model, or a folder of models, in a Store."""

    opened: Opened
    weight_path_prefix: UrlOrPath | None = None
    weight_url_converter: UrlConverter | None = None
    weights_manifest: UrlOrPath | Literal[False] | None = None
    version: str | None = None
    offline: bool = False
    """Whether the files of a local model must be local too."""

    @cached_property
    def storage(self) -> Storage:
        return self.opened.storage()

    @cached_property
    def url(self) -> str:
        return self.storage.normalize(self.opened.url)

    @property
    def name(self) -> str:
        return shown(self.opened.url)

    # As a source

    def load(self, options: LoadOptions, progress: Progress) -> ModelArtifacts:
        return self.read(
            lambda reader: load_pinned(reader, options, progress), verify_checksums=options.verify_checksums
        )

    def inspect(self) -> ModelInfo:
        from .outlining import outline_of

        return describe_found(self.find(), outline_of)

    def label_files(self, *, offline: bool) -> dict[str, bytes]:
        from .._stored.luggage import pack

        if offline and self.storage.remote:
            return {}
        return self.read(lambda reader: pack(reader.model.found, ()).files)

    def verify(self, digest: str | None, progress: Progress) -> ModelInfo:
        from .._stored.reading.verifying import verify_model

        def check(reader: ModelReader) -> ModelInfo:
            if digest is None:
                verify_model(reader, progress)
            else:
                verify_pinned(reader, digest, progress)
            return reader.model.info()

        return self.read(check)

    def view[T](self, action: Callable[[ModelView], T]) -> T:
        from .._stored.view import ModelView

        return self.read(lambda reader: action(ModelView.of_stored(reader)))

    def copy_to(self, target: Handler, options: CopyOptions, progress: Progress) -> SaveResult:
        from .._stored.luggage import pack

        def send(reader: ModelReader) -> SaveResult:
            luggage = pack(reader.model.found, options.globs)
            if options.digest:
                reader.hold_still()
                verify_pinned(reader, options.digest, Progress())
            return target.receive_copy(reader, luggage, options, progress)

        return self.read(send)

    def move_to(self, target: Handler, options: CopyOptions, progress: Progress) -> SaveResult:
        from .._stored.changing import refuse_a_kept_version, remove_if_unchanged
        from .._stored.companions import fingerprint_of
        from .._stored.luggage import pack

        def send(reader: ModelReader) -> tuple[FoundModel, Luggage, SaveResult]:
            found = _changeable(reader.model.found)
            refuse_a_kept_version(found)
            luggage = pack(found, options.globs)
            return found, luggage, target.receive_move(reader, luggage, options, progress)

        self.storage.require(self.url, "move", "delete", "list")
        copied, luggage, result = self.read(send)
        moved = {name: fingerprint_of(luggage.files[name]) for name in result.carried}
        if not self._change(lambda: remove_if_unchanged(copied, fingerprints=moved)):
            cause = "it was replaced during the move, so it was copied but not removed"
            raise with_url(StorageError, copied.url, cause)
        return result

    def at_version(self, version: str | None) -> Handler:
        check_version("version", version)
        return self if version is None else replace(self, version=version)

    def with_shards_at(self, prefix: UrlOrPath | None, converter: UrlConverter | None) -> Handler:
        if prefix is None and converter is None:
            return self
        return replace(self, weight_path_prefix=prefix, weight_url_converter=converter)

    def with_weights_manifest(self, manifest: UrlOrPath | Literal[False]) -> Handler:
        return replace(self, weights_manifest=manifest)

    def find(self) -> FoundModel:
        if self.version is None:
            return self._find_current()
        from .._stored.versions import find_version

        return find_version(self._find_current, self.version)

    def _find_current(self) -> FoundModel:
        if self.weights_manifest is None:
            return locate_model(self.storage, self.url)
        graph = find_graph(self.storage, self.url)
        if self.weights_manifest is False:
            return FoundModel(self.storage, None, graph)
        storage, url = self._file_opener()(self.weights_manifest)
        return FoundModel(self.storage, read_manifest(storage, url), graph)

    def read[T](
        self,
        action: Callable[[ModelReader], T],
        *,
        verify_checksums: bool = True,
        found: FoundModel | None = None,
    ) -> T:
        """Run `action` on the current model, and again if another writer replaces the model meanwhile."""
        snapshot = partial(StoredModel.of, locate=self._shard_locator(), verify_checksums=verify_checksums)
        return read_current(found or self.find(), self.find, snapshot, action)

    def _file_opener(self) -> Callable[[UrlOrPath], tuple[Storage, str]]:
        """Files of this scheme share this storage and its options. Any other scheme is opened once."""
        storages = {split_scheme(self.opened.url)[0]: self.storage}

        def open_file(location: UrlOrPath) -> tuple[Storage, str]:
            scheme, url = scheme_and_url(location)
            if scheme not in storages:
                ceiling = {"connections": self.opened.connections} if self.opened.connections else {}
                storages[scheme], _ = open_storage(location, ceiling)
            if self.offline and storages[scheme].remote:
                cause = "offline mode is on, and the cache holds only models whose manifest is remote too"
                raise with_url(ModelNotFoundError, url, cause)
            return storages[scheme], storages[scheme].normalize(url)

        return open_file

    def _shard_locator(self) -> ShardLocator | None:
        convert, prefix = self.weight_url_converter, self.weight_path_prefix
        if convert is not None:
            open_file = self._file_opener()
            return lambda path: open_file(convert(path))
        if prefix is None:
            return None
        storage, url = self._file_opener()(prefix)
        folder, stem = storage.split(url) if isinstance(prefix, str) else (storage.as_folder(url), "")
        return lambda path: (storage, storage.join(folder, stem + checked_path(self.url, path)))

    # As a target

    def save(
        self, model: ModelArtifacts | Mapping[str, Any], options: SaveOptions, progress: Progress
    ) -> SaveResult:
        from .._stored.changing import Draft, Target, save_model

        target = Target.of(self.storage, self.url)
        if isinstance(model, ModelArtifacts):
            draft = Draft.of_contents(contents_of(model), options.quantize, borrowed=False)
        else:
            contents = Contents({}, (Group.from_values(model, borrow=True),))
            draft = Draft.of_contents(contents, options.quantize, borrowed=True)
        return save_model(draft, target, options, progress).result

    def save_with_files(
        self, model: ModelArtifacts, files: Mapping[str, bytes], options: SaveOptions, progress: Progress
    ) -> SaveResult:
        from .._stored.changing import Draft, NamedFile, Target, save_model

        draft = Draft.of_contents(contents_of(model), options.quantize, borrowed=False)
        draft = replace(draft, files={name: NamedFile(data) for name, data in files.items()})
        return save_model(draft, Target.of(self.storage, self.url), options, progress).result

    def receive_copy(
        self, source: ModelReader, luggage: Luggage, options: CopyOptions, progress: Progress
    ) -> SaveResult:
        from .._stored.changing import Draft, NamedFile, Target, save_model

        target = Target.of(self.storage, self.url)
        metadata = options.with_metadata(source.model.manifest.document.get("userDefinedMetadata"))
        files = {name: NamedFile(data) for name, data in luggage.files.items()}
        draft = replace(Draft.of_stored(source, options.quantize, metadata), files=files)
        return replace(save_model(draft, target, options, progress).result, left=luggage.left)

    def receive_move(
        self, source: ModelReader, luggage: Luggage, options: CopyOptions, progress: Progress
    ) -> SaveResult:
        from .._stored.changing import Target, copy_and_verify

        result = copy_and_verify(source, luggage.files, Target.of(self.storage, self.url), options, progress)
        return replace(result, left=luggage.left)

    # Managing

    def versions(self) -> list[VersionInfo]:
        from .._stored.versions import list_versions

        return list_versions(self.find)

    def restore(self, version: str, if_version: str | None) -> SaveResult:
        from .._stored.changing import restore_version

        self.storage.require(self.url, "restore", "write")
        return self._change(lambda: restore_version(self._find_for(if_version), version, if_version))

    def remove(self, version: str | None, if_version: str | None, *, dry_run: bool) -> list[str]:
        from .._stored.changing import remove_model, remove_version

        self.storage.require(self.url, "remove", "delete", "list")
        if version is None:
            return self._change(lambda: remove_model(self._find_for(if_version), if_version, dry_run=dry_run))
        self.storage.require(self.url, "remove a version", "write")
        return self._change(
            lambda: remove_version(self._find_for(if_version), version, if_version, dry_run=dry_run)
        )

    def _change[T](self, action: Callable[[], T]) -> T:
        return self.storage.as_one_change(self.url, action)

    def _find_for(self, if_version: str | None) -> FoundModel:
        from .._stored.changing import no_model_at

        try:
            return _changeable(self.find())
        except ModelNotFoundError:
            if if_version is None:
                raise
            raise no_model_at(self.url, if_version) from None

    def prune(self, grace: float, *, dry_run: bool) -> list[str]:
        from .._stored.changing import prune_tree

        self.storage.require(self.url, "prune", "delete", "list")
        return self._change(lambda: prune_tree(self.storage, self.url, grace, dry_run=dry_run))

    def list_models(self) -> list[ModelInfo]:
        from .._stored.listing import list_models

        self.storage.require(self.url, "list", "list")
        return list_models(self.storage, self.storage.as_folder(self.url))


def _changeable(found: FoundModel) -> FoundModel:
    if found.archive:
        raise with_url(
            UsageError, found.archive.url, "a model in an archive cannot be changed; copy it out first"
        )
    return found


class PostingHandler(StoreHandler):
    """A Store that is read file by file, but takes a model only whole, as HTTP does."""

    @property
    def sender(self) -> Handler:
        from .whole import WholeModelHandler

        return WholeModelHandler.of(self.opened)

    def save(
        self, model: ModelArtifacts | Mapping[str, Any], options: SaveOptions, progress: Progress
    ) -> SaveResult:
        return self.sender.save(model, options, progress)

    def save_with_files(
        self, model: ModelArtifacts, files: Mapping[str, bytes], options: SaveOptions, progress: Progress
    ) -> SaveResult:
        return self.sender.save_with_files(model, files, options, progress)

    def receive_copy(
        self, source: ModelReader, luggage: Luggage, options: CopyOptions, progress: Progress
    ) -> SaveResult:
        return self.sender.receive_copy(source, luggage, options, progress)

    def receive_move(
        self, source: ModelReader, luggage: Luggage, options: CopyOptions, progress: Progress
    ) -> SaveResult:
        return self.sender.receive_move(source, luggage, options, progress)
