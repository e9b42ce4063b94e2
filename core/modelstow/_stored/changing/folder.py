"""A model's folder."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from ..._storage.storage import Storage

Listing: TypeAlias = dict[str, str]
"""The URL of each file in a folder, by name."""


class Folder(NamedTuple):
    """A folder in a storage."""

    storage: Storage
    url: str

    @classmethod
    def of(cls, storage: Storage, file_url: str) -> Folder:
        return cls(storage, storage.split(file_url)[0])

    def url_of(self, path: str) -> str:
        return self.storage.join(self.url, path)

    def list(self) -> Listing:
        return self.storage.list_folder(self.url)
