"""One stored file of a model. Every byte that leaves here has been checked as far as it can be."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from .._errors import MissingShardError, ModelNotFoundError, ModelstowError
from .._format import limits
from .._format.buffers import allocate, steps
from .._format.checksums import BLOCK, ShardChecksums
from .._format.diagnosis import HEAD_BYTES, detect_wrong_file, wrong_size
from .._storage.errors import corrupt, naming_file, with_url
from .._storage.reader import SLICE, Reader, changed, settled_version
from .._storage.spool import Spool, Spooled
from .._storage.storage import Storage
from .._text import shown


class WrongGuessError(Exception):
    """A shard is not of the size that we guessed."""


class Shard:
    """`size` is recorded, guessed, or found by `probe`. `most` bounds a body that states no length."""

    def __init__(
        self, storage: Storage, url: str, record: ShardChecksums | None, spool: Spool, most: int
    ) -> None:
        self.storage, self.url, self.record = storage, url, record
        self.size = record.size if record else 0
        self.guessed = False
        self.head = b""
        self.settled_version: str | None = None
        self._versions: set[str] = set()
        self._most = min(record.size if record else most, limits.UNSIZED_BYTES)
        self._spool = spool
        self._spooled: Spooled | None = None
        self._lock = threading.Lock()

    def missing(self, error: ModelNotFoundError) -> ModelstowError:
        cause = str(error).removeprefix(f"{shown(self.url)}: ")
        return with_url(MissingShardError, self.url, f"this file of the model is missing ({cause})")

    def _reader(self, start: int = 0, stop: int | None = None) -> Reader:
        try:
            reader = Reader(self.storage, self.url, start, stop, checksummed=self.record is not None)
        except ModelNotFoundError as error:
            raise self.missing(error) from None
        if not self.record and reader.first.version:
            self._versions.add(reader.first.version)
            if len(self._versions) > 1:
                with reader:
                    raise changed(self.url)
            self.settled_version = settled_version(reader.first)
        return reader

    def _spool_whole(self) -> Spooled:
        with self._lock:
            if self._spooled is None:
                with self._reader() as opened, naming_file(self.url):
                    self._spooled = Spooled(self._spool, opened, max(opened.first.size or 0, self._most))
                    if opened.first.size is None:
                        _check_unsized(self._spooled.size)
            return self._spooled

    def probe(self) -> tuple[int, bytes]:
        """Return the file's real size and its first bytes."""
        if self._spooled is None and self.storage.can("stow_download"):
            with self._reader(0, HEAD_BYTES) as reader:
                if reader.first.size is not None:
                    return reader.first.size, reader.read_up_to(HEAD_BYTES)
        spooled, head = self._spool_whole(), memoryview(bytearray(HEAD_BYTES))
        return spooled.size, head[: spooled.read_into(0, head)].tobytes()

    def measure(self) -> None:
        self.size, self.head = self.probe()
        self.guessed = False

    def reject_size(self) -> NoReturn:
        if self.guessed:
            raise WrongGuessError
        if not self.record:
            raise changed(self.url)
        size, head = self.probe()
        if size == self.size:
            raise changed(self.url)
        raise corrupt(self.url, detect_wrong_file(head) or wrong_size(self.size_text(size), self.size))

    def size_text(self, size: int) -> str:
        return f"at least {size}" if self._spooled and self._spooled.cut_off else str(size)

    def widen(self, start: int, stop: int) -> tuple[int, int]:
        """Extend a range to the blocks that have checksums."""
        return (start - start % BLOCK, min(stop + -stop % BLOCK, self.size)) if self.record else (start, stop)

    def check(self, start: int, data: memoryview) -> None:
        if self.record and (bad := self.record.first_bad_block(start, data)) is not None:
            cause = detect_wrong_file(data) if start == 0 else None
            raise corrupt(
                self.url, cause or f"it is damaged: the checksum of the block at byte {bad} is wrong"
            )
        if self.guessed and start == 0:
            self.head = data[:HEAD_BYTES].tobytes()
            if detect_wrong_file(self.head):
                raise WrongGuessError

    @contextmanager
    def _open(self, start: int, stop: int) -> Iterator[Callable[[int, memoryview], int]]:
        whole = (start, stop) == (0, self.size)
        if self._spooled is None and (whole or self.storage.can("stow_download")):
            # Services check their own checksum only without a range: worth having if we have none.
            with self._reader(start, None if whole and not self.record else stop) as reader:
                size = reader.first.size
                if size not in (None, self.size):
                    self.reject_size()
                if size is None:
                    with naming_file(self.url):
                        _check_unsized(self.size)
                if reader.first.start == start:
                    yield lambda _, view: reader.fill(view)
                    if stop == self.size and reader.read_up_to(1):
                        self.reject_size()
                    return
        spooled = self._spool_whole()
        if spooled.size != self.size:
            self.reject_size()
        yield spooled.read_into

    def _fill(self, read: Callable[[int, memoryview], int], start: int, view: memoryview) -> None:
        if read(start, view) < len(view):
            self.reject_size()
        self.check(start, view)

    def read_into(self, start: int, view: memoryview, advance: Callable[[int], None]) -> None:
        """Fill `view`. The range must be one that `widen` gives."""
        with self._open(start, start + len(view)) as read:
            for begin, end in steps(0, len(view), SLICE):
                self._fill(read, start + begin, view[begin:end])
                advance(end - begin)

    def stream(self, start: int, stop: int) -> Iterator[memoryview]:
        low, high = self.widen(start, stop)
        with self._open(low, high) as read:
            for begin, end in steps(low, high, SLICE):
                view = allocate(end - begin)
                self._fill(read, begin, view)
                yield view[max(start - begin, 0) : stop - begin]


def _check_unsized(size: int) -> None:
    limits.check(size, limits.UNSIZED_BYTES, "bytes in a file that is compressed or sent without a length")
