"""A stored model whose manifest has been read."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from xxhash import xxh3_128_hexdigest

from .._format import limits, manifest
from .._format.checksums import ShardChecksums
from .._format.diagnosis import detect_wrong_file
from .._format.graphdef import check_graph_def
from .._format.info import ModelInfo, describe
from .._format.shards import inside_folder
from .._format.specs import known_sizes
from .._plugins.store import Download
from .._storage.errors import corrupt, naming_file
from .._storage.spool import Spool
from .._storage.storage import Storage, workers_for
from .._text import Url, quoted
from .._workers import Workers
from .shard import Shard
from .stored_group import StoredGroup

Placer: TypeAlias = Callable[[str], tuple[Storage, str]]
"""Says where the shard with a manifest's path is, if not beside the manifest."""


@dataclass(frozen=True)
class Files:
    """The files that stand for a model."""

    storage: Storage
    manifest_url: str | None
    """None for a frozen GraphDef on its own."""
    data: bytes = b""
    download: Download | None = None
    topology: Shard | None = None
    """A legacy `.pb`."""

    @property
    def url(self) -> str:
        return self.topology.url if self.topology else self.manifest_url or ""


def digest(value: str | bytes) -> str:
    return xxh3_128_hexdigest(value.encode(errors="surrogatepass") if isinstance(value, str) else value)


def marks_of(storage: Storage, url: str, data: bytes) -> frozenset[str]:
    """Digests of where a manifest is and of what it says. Sharing either makes two models the same."""
    return frozenset([digest(storage.identity(url)), digest(data)])


def checked_path(manifest_url: str, path: str) -> str:
    normal = inside_folder(path)
    if normal is None:
        cause = f"the shard path {quoted(path)} leads outside the model's folder"
        raise corrupt(manifest_url, f"{cause}; if you trust it, map it with weight_url_converter")
    return normal


class Source:
    def __init__(self, files: Files, placer: Placer | None = None, *, verify_checksums: bool = True) -> None:
        self.files, self.storage, self.url = files, files.storage, files.manifest_url or files.url
        self._spool = Spool()
        self._placer, self._use_records = placer, verify_checksums

    @cached_property
    def manifest(self) -> manifest.Manifest:
        if self.files.manifest_url is None:
            return manifest.Manifest({}, [])
        with naming_file(self.url):
            return manifest.parse(self.files.data, verify_checksums=self._use_records)

    @cached_property
    def folder(self) -> str:
        return self.storage.split(self.url)[0]

    def _shard(self, path: str, record: ShardChecksums | None, most: int) -> Shard:
        if self._placer:
            return Shard(*self._placer(path), record, self._spool, most)
        url = self.storage.join(self.folder, checked_path(self.url, path))
        return Shard(self.storage, url, record, self._spool, most)

    @cached_property
    def groups(self) -> list[StoredGroup]:
        groups = []
        for entry in self.manifest.groups:
            sizes = None if entry.checksums else known_sizes(entry.layouts)
            most = limits.UNSIZED_BYTES if sizes is None else sum(sizes) + 3
            records: Sequence[ShardChecksums | None] = entry.checksums or [None] * len(entry.paths)
            shards = [
                self._shard(path, record, most) for path, record in zip(entry.paths, records, strict=True)
            ]
            groups.append(StoredGroup(self.url, entry, shards))
        return groups

    @cached_property
    def topology(self) -> Shard | None:
        if self.files.topology or not self.manifest.topology:
            return self.files.topology
        return self._shard(*self.manifest.topology, limits.TOPOLOGY_BYTES)

    @property
    def shards(self) -> list[Shard]:
        return [shard for group in self.groups for shard in group.shards] + (
            [self.topology] if self.topology else []
        )

    @cached_property
    def workers(self) -> Workers:
        return workers_for(
            {self.storage, *(shard.storage for group in self.groups for shard in group.shards)}
        )

    def read_document(self) -> dict[str, Any]:
        """The top-level keys, with a binary topology in its place."""
        shard = self.topology
        if shard is None:
            return self.manifest.document
        if not shard.record and not shard.size:
            shard.measure()
        if cause := detect_wrong_file(shard.head) or (not shard.size and "it is empty"):
            raise corrupt(shard.url, cause)
        with naming_file(shard.url):
            limits.check(shard.size, limits.TOPOLOGY_BYTES, "bytes in a binary topology")
        memory = io.BytesIO(bytes(shard.size))  # The one way to fill a bytes object in place.
        shard.read_into(0, memory.getbuffer(), lambda _: None)
        if shard is self.files.topology:
            with naming_file(shard.url):
                check_graph_def(memory.getvalue())
        return {**self.manifest.document, "modelTopology": memory.getvalue()}

    def info(self) -> ModelInfo:
        binary = bool(self.files.topology or self.manifest.topology)
        return describe(Url(self.files.url), self.manifest, binary_topology=binary)
