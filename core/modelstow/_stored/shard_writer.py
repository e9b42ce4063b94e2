"""Writing the shards of a save, and taking them back if it fails."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from .._errors import ModelstowError, TargetExistsError
from .._format.buffers import steps
from .._format.checksums import Checksummer, ShardChecksums, checksums_of
from .._plugins.store import Upload
from .._storage.errors import with_url
from .._storage.storage import Storage
from .._workers import cancelled, checkpoint
from .payloads import Payload
from .shard import Shard

BUFFERED = 16 << 20
"""A shard up to this size is held whole; a larger one is streamed."""
_FEW_CHUNKS = 64
_IMMUTABLE = "max-age=31536000, immutable"


class ShardWriter:
    def __init__(self, storage: Storage, *, tagged: bool, advance: Callable[[int], None]) -> None:
        self._storage, self._tagged, self._advance = storage, tagged, advance
        self.ours: set[str] = set()

    def write(self, url: str, payload: Payload, start: int, stop: int) -> ShardChecksums:
        upload = Upload(
            chunks=(),
            size=stop - start,
            exclusive=not self._tagged,
            flushed_later=self._storage.can("stow_flush"),
        )
        if self._tagged:  # No other save uses the name, so even a half-written file is ours.
            upload = replace(upload, cache_control=_IMMUTABLE)
            self.ours.add(url)
        try:
            record = self._copy_within(url, payload.origin(start, stop), upload) or self._send(
                url, lambda: payload.chunks(start, stop), upload
            )
            self.ours.add(url)
        except TargetExistsError:
            if self._tagged:
                raise
            raise shard_exists(url) from None
        finally:
            if cancelled() and url in self.ours:  # The save may have cleaned up before this write ended.
                self._delete([url])
        return record

    def _copy_within(self, url: str, origin: Shard | None, upload: Upload) -> ShardChecksums | None:
        storage = self._storage
        if not (origin and origin.record and self._tagged and storage.can("stow_copy")):
            return None
        if type(origin.storage.store) is not type(storage.store) or origin.storage.options != storage.options:
            return None
        upload = replace(upload, fingerprint=origin.record.fingerprint)
        if not storage.retried(url, storage.store.stow_copy, origin.url, url, upload):
            return None
        self._advance(upload.size)
        return origin.record

    def _send(self, url: str, chunks: Callable[[], Iterable[memoryview]], upload: Upload) -> ShardChecksums:
        storage = self._storage
        if upload.size <= BUFFERED:
            held = list(chunks())
            held = held if len(held) <= _FEW_CHUNKS else [memoryview(b"".join(held))]
            record = checksums_of(held)
            checkpoint()
            storage.retried(
                url, storage.send, url, replace(upload, chunks=held, fingerprint=record.fingerprint)
            )
            self._advance(upload.size)
            return record
        reported = 0

        def counted() -> Iterator[memoryview]:
            nonlocal reported
            sent = 0
            for chunk in chunks():
                for start, stop in steps(0, len(chunk), BUFFERED):
                    checkpoint()
                    yield chunk[start:stop]
                    sent += stop - start
                    self._advance(max(sent - reported, 0))
                    reported = max(sent, reported)

        def attempt() -> ShardChecksums:
            checksummer = Checksummer()
            storage.send(url, replace(upload, chunks=checksummer.watch(counted())))
            return checksummer.result()

        return storage.retried(url, attempt)

    def flush(self) -> None:
        if self.ours and self._storage.can("stow_flush"):
            urls = sorted(self.ours)
            self._storage.once(self._storage.split(urls[0])[0], self._storage.store.stow_flush, urls)

    def take_back(self) -> None:
        self._delete(sorted(self.ours))

    def _delete(self, urls: list[str]) -> None:
        if self._storage.can("delete"):
            with suppress(ModelstowError):  # The first failure is the one to report; prune gets the rest.
                self._storage.delete(urls)


def shard_exists(url: str) -> ModelstowError:
    cause = "it exists, and a save with plain shard names overwrites no shard; remove the old model first"
    return with_url(TargetExistsError, url, cause)
