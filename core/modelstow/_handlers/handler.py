"""What the verbs ask of any place that holds a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from .._errors import OptionError
from .._format.artifacts import ModelArtifacts
from .._storage.opening import UrlOrPath, needs_a_store
from .._storage.progress import Progress
from .._stored.options import LoadOptions, UrlConverter
from .._stored.reading.attempt import ModelReader

if TYPE_CHECKING:
    from .._format.info import ModelInfo
    from .._stored.luggage import Luggage
    from .._stored.results import SaveResult
    from .._stored.save_options import CopyOptions, SaveOptions
    from .._stored.versions import VersionInfo
    from .._stored.view import ModelView


class Handler(ABC):
    """A place that holds a model. What only a Store can do is refused here, and StoreHandler overrides it."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The place's name in messages."""

    # As a source

    @abstractmethod
    def load(self, options: LoadOptions, progress: Progress) -> ModelArtifacts: ...

    @abstractmethod
    def inspect(self) -> ModelInfo: ...

    @abstractmethod
    def verify(self, digest: str | None, progress: Progress) -> ModelInfo: ...

    @abstractmethod
    def view[T](self, action: Callable[[ModelView], T]) -> T:
        """Run `action` on the model, and again if it is replaced meanwhile."""

    @abstractmethod
    def copy_to(self, target: Handler, options: CopyOptions, progress: Progress) -> SaveResult: ...

    def move_to(self, target: Handler, options: CopyOptions, progress: Progress) -> SaveResult:
        raise needs_a_store(self.name)

    def label_files(self, *, offline: bool) -> dict[str, bytes]:
        """Return the files of the usual exporters that are beside the model, by name."""
        return {}

    def at_version(self, version: str | None) -> Handler:
        """Return a handler that reads one version, or this one for None."""
        if version is None:
            return self
        raise needs_a_store(self.name)

    def with_shards_at(self, prefix: UrlOrPath | None, converter: UrlConverter | None) -> Handler:
        """Return a handler that looks for shards elsewhere than beside the manifest."""
        if prefix is None and converter is None:
            return self
        raise OptionError(f"{self.name}: an IO handler has no shard URLs to change")

    def with_weights_manifest(self, manifest: UrlOrPath | Literal[False]) -> Handler:
        """Return a handler that reads this place as a `.pb`, with that manifest or with none."""
        raise needs_a_store(self.name)

    # As a target

    @abstractmethod
    def save(
        self, model: ModelArtifacts | Mapping[str, Any], options: SaveOptions, progress: Progress
    ) -> SaveResult: ...

    @abstractmethod
    def save_with_files(
        self, model: ModelArtifacts, files: Mapping[str, bytes], options: SaveOptions, progress: Progress
    ) -> SaveResult:
        """Save a model, with small files beside it where that is possible."""

    @abstractmethod
    def receive_copy(
        self, source: ModelReader, luggage: Luggage, options: CopyOptions, progress: Progress
    ) -> SaveResult:
        """Save a stored model."""

    @abstractmethod
    def receive_move(
        self, source: ModelReader, luggage: Luggage, options: CopyOptions, progress: Progress
    ) -> SaveResult:
        """Save a stored model, and raise unless it is then safe to delete the source."""

    # Managing

    def versions(self) -> list[VersionInfo]:
        raise needs_a_store(self.name)

    def restore(self, version: str, if_version: str | None) -> SaveResult:
        raise needs_a_store(self.name)

    def remove(self, version: str | None, if_version: str | None, *, dry_run: bool) -> list[str]:
        raise needs_a_store(self.name)

    def prune(self, grace: float, *, dry_run: bool) -> list[str]:
        raise needs_a_store(self.name)

    def list_models(self) -> list[ModelInfo]:
        raise needs_a_store(self.name)


def check_saveable(model: object) -> None:
    if not isinstance(model, ModelArtifacts | Mapping):
        raise OptionError(f"expected ModelArtifacts or a mapping of arrays first, not {type(model).__name__}")
