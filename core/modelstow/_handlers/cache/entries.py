"""The cache's folder. Each entry is a saved model, which appears and goes in one rename."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ..._errors import AccessDeniedError
from .settings import CacheSettings

_LABEL = "entry.json"
_SCRATCH = "scratch-"
_ABANDONED_AFTER = 3600


@dataclass(frozen=True)
class Label:
    """What an entry is a copy of. It holds digests where the original could hold a secret."""

    url: str
    requests: list[str]
    """The keys of the requests that have loaded this model, newest first."""
    selection: str | None
    """The key of the patterns that chose its weights. None if it has all."""
    source_digest: str
    """The hash of the source's manifest."""
    own_digest: str
    """The hash of the entry's own manifest."""
    manifest_key: str
    """The key of the URL at which the source's manifest was found."""
    manifest_size: int
    manifest_stamp: str
    file_stamps: list[str]
    marks: list[str]
    """The source's origin ids, which a part of the model must carry."""
    version: str | None = None
    """The source's. The entries of modelstow 0.1 have none."""


@dataclass(frozen=True)
class Entry:
    """One cached model."""

    path: Path
    label: Label

    def size(self) -> int:
        return _size(self.path)

    def last_used(self) -> float:
        with suppress(OSError):
            return self.path.stat().st_mtime
        return 0.0


def _size(folder: Path) -> int:
    with suppress(OSError):
        return sum(file.stat().st_size for file in folder.iterdir())
    return 0


class CacheFolder:
    """The entries of one user, within a limit of size."""

    def __init__(self, settings: CacheSettings) -> None:
        self.limit = settings.size
        # A folder of our own, so that the one the user named may be shared or hold other things.
        user = os.getuid() if hasattr(os, "getuid") else None
        self.root = Path(settings.folder, f"models-v1-{user or 0}")
        self.root.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.root.mkdir(0o700, exist_ok=True)
        status = self.root.lstat()
        if user is not None and (status.st_uid != user or status.st_mode & 0o077):
            raise AccessDeniedError(f"the cache's folder {self.root.name} must be yours alone, with mode 700")

    def entries(self, pattern: str = "*") -> list[Entry]:
        found = []
        for path in self.root.glob(pattern):
            if not path.name.startswith(_SCRATCH):
                try:
                    found.append(Entry(path, Label(**json.loads((path / _LABEL).read_bytes()))))
                except (OSError, ValueError, TypeError):
                    self.discard(path)
        return found

    def discard(self, path: Path) -> None:
        with suppress(OSError), self.scratch() as bin_:
            path.rename(bin_ / "discarded")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        path = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=self.root))
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def write_label(self, folder: Path, label: Label) -> None:
        descriptor, name = tempfile.mkstemp(dir=folder)
        with open(descriptor, "w") as file:
            json.dump(asdict(label), file)
        os.replace(name, folder / _LABEL)

    def commit(self, scratch: Path, name: str, label: Label) -> Entry | None:
        self.write_label(scratch, label)
        try:
            path = scratch.rename(self.root / name)
        except OSError:  # Another process got there first.
            return None
        self.trim(self.limit)
        return Entry(path, label)

    def trim(self, limit: int) -> None:
        """Drop the entries that were used longest ago, and what killed processes left."""
        for path in self.root.glob(f"{_SCRATCH}*"):
            with suppress(OSError):
                if not limit or path.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    shutil.rmtree(path)
        for entry in sorted(self.entries(), key=Entry.last_used, reverse=True):
            limit -= entry.size()
            if limit < 0:
                self.discard(entry.path)
