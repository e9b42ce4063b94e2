"""The cache's folder. Each entry is a saved model, which appears and goes in one rename."""

import json
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from ..._errors import AccessDeniedError
from ..._storage.errors import guarded
from .settings import CacheSettings

_LABEL = "entry.json"
_SCRATCH = "scratch-"
_ABANDONED_AFTER = 3600
_SUPERUSER = 0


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
    file_stamps: list[str]
    marks: list[str]
    """The source's origin ids, which a part of the model must carry."""
    version: str | None = None
    """The source's. The entries of modelstow 0.1 have none."""
    archive_stamp: str | None = None
    """That of the archive which held the model."""

    @classmethod
    def parse(cls, data: bytes) -> Label:
        """Other releases may record more."""
        known = {field.name for field in fields(cls)}
        return cls(**{name: value for name, value in dict(json.loads(data)).items() if name in known})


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


def _is_trusted(folder: Path, user: int) -> bool:
    """A container's volumes belong to a group, which Kubernetes lets write on each mount."""
    status = folder.lstat()
    return status.st_uid == user and stat.S_ISDIR(status.st_mode) and not status.st_mode & stat.S_IWOTH


def _folder_of(user: int, settings: CacheSettings) -> Path:
    """A folder of our own, so that the one the user named may be shared or hold other things."""
    return Path(settings.folder, f"models-v1-{user}")


class CacheFolder:
    """The entries of one user, within a limit of size. It may be read-only, or not exist yet."""

    def __init__(self, settings: CacheSettings) -> None:
        self.limit = settings.size
        self._user = os.getuid() if hasattr(os, "getuid") else None
        self.root = _folder_of(self._user or 0, settings)
        self._readable: list[Path] = []
        with suppress(FileNotFoundError):
            self._check_root()
            self._readable.append(self.root)
        of_the_image = _folder_of(_SUPERUSER, settings)  # An image is built as root, and run as another user.
        with suppress(OSError):
            if self._user and _is_trusted(of_the_image, _SUPERUSER):
                self._readable.append(of_the_image)

    def _check_root(self) -> None:
        if self._user is not None and not _is_trusted(self.root, self._user):
            raise AccessDeniedError(
                f"the cache's folder {self.root.name} must be yours alone, or your group's; give it mode 700"
            )

    def entries(self, prefix: str = "") -> list[Entry]:
        return [
            entry
            for folder in self._readable
            for entry in guarded(str(folder), {}, self._entries_in, folder, prefix)
        ]

    def _entries_in(self, folder: Path, prefix: str) -> list[Entry]:
        found, names = [], []
        with suppress(FileNotFoundError, PermissionError):
            names = [name for name in os.listdir(folder) if name.startswith(prefix)]
        for path in (folder / name for name in names if not name.startswith(_SCRATCH)):
            try:
                found.append(Entry(path, Label.parse((path / _LABEL).read_bytes())))
            except PermissionError:
                continue
            except FileNotFoundError, NotADirectoryError, ValueError, TypeError:
                self.discard(path)
        return found

    def discard(self, path: Path) -> None:
        with suppress(OSError), self.scratch() as bin_:
            path.rename(bin_ / "discarded")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        self.root.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.root.mkdir(0o700, exist_ok=True)
        self._check_root()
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
        for entry in sorted(self._entries_in(self.root, ""), key=Entry.last_used, reverse=True):
            limit -= entry.size()
            if limit < 0:
                self.discard(entry.path)
