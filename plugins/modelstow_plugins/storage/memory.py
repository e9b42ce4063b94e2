"""`memory://`: models that live as long as this process."""

from __future__ import annotations

import builtins

import numpy as np

import modelstow
from modelstow.plugin import Download, Upload

from . import BUILT_IN

_objects: dict[str, bytes] = {}


@modelstow.hookimpl
def modelstow_backends() -> list[modelstow.Backend]:
    return [modelstow.Backend(schemes=("memory",), open=MemoryStore, priority=BUILT_IN)]


class _Stream:
    def __init__(self, data: memoryview) -> None:
        self._rest = data

    def readinto(self, buffer: memoryview) -> int:
        count = min(len(buffer), len(self._rest))
        # Unlike BytesIO, numpy copies without the GIL.
        np.copyto(np.frombuffer(buffer, np.uint8, count), np.frombuffer(self._rest, np.uint8, count))
        self._rest = self._rest[count:]
        return count

    def close(self) -> None:
        pass


class MemoryStore:
    stow_remote = False

    def __init__(self, url: str) -> None:
        pass

    def stow_normalize(self, url: str) -> str:
        return "memory://" + url.removeprefix("memory://").lstrip("/")

    def read(self, url: str) -> bytes:
        try:
            return _objects[url]
        except KeyError:
            raise FileNotFoundError(url) from None

    def stow_download(self, url: str, start: int, stop: int | None) -> Download:
        data = self.read(url)
        return Download(
            stream=_Stream(memoryview(data)[start:]), size=len(data), start=start, version=str(id(data))
        )

    def write(self, url: str, data: bytes) -> None:
        _objects[url] = bytes(data)

    def stow_upload(self, url: str, upload: Upload) -> None:
        data = b"".join(upload.chunks)
        if not upload.exclusive:
            _objects[url] = data
        elif _objects.setdefault(url, data) is not data:
            raise FileExistsError("it already exists")

    def delete(self, url: str) -> None:
        _objects.pop(url, None)

    def list(self, url: str) -> builtins.list[str]:
        return [found for found in _objects.copy() if found.startswith(url)]
