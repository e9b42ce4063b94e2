"""Loading through the cache, which serves a model only after the storage has vouched for it."""

from dataclasses import dataclass

from ..._errors import ModelNotFoundError
from ..._format.artifacts import ModelArtifacts
from ..._storage.errors import guarded, with_url
from ..._storage.progress import Progress
from ..._stored.options import LoadOptions
from ..store import StoreHandler
from .entries import CacheFolder
from .lookup import Lookup
from .settings import CacheSettings


@dataclass(frozen=True)
class CachedHandler:
    """A remote model, read from the disk when the copy there is still right."""

    remote: StoreHandler
    settings: CacheSettings

    def load(self, options: LoadOptions, progress: Progress) -> ModelArtifacts:
        folder = guarded(self.settings.folder, {}, CacheFolder, self.settings)
        lookup = Lookup(folder, self.remote, options, progress)
        if self.settings.offline:
            if (model := lookup.offline()) is None:
                raise with_url(
                    ModelNotFoundError, self.remote.url, "it is not in the cache, and offline mode is on"
                )
            return model
        if (model := lookup.by_the_archive_alone()) is not None:
            return model
        found = self.remote.find()
        if (model := lookup.by_the_manifest_alone(found)) is not None:
            return model
        return self.remote.read(lookup.by_all_files, verify_checksums=options.verify_checksums, found=found)
