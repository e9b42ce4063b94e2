"""Where a group's bytes are among its shards."""

from collections.abc import Iterator, Sequence

from ..._errors import MissingShardError
from ..._format.buffers import offsets_of, overlaps
from ..._format.manifest import ManifestGroup
from ..._format.shards import DEFAULT_SIZE
from ..._format.specs import known_sizes
from .file import FileReader
from .shard import Shard, WrongGuessError


class GroupLayout:
    """A group's shards with their sizes, read as one run of bytes. A wrong guess needs a new layout."""

    def __init__(self, manifest_url: str, entry: ManifestGroup, shards: Sequence[Shard]) -> None:
        self.manifest_url, self.entry, self.shards = manifest_url, entry, shards
        self.starts = offsets_of(shard.size for shard in shards)
        """The offset of each shard, and then the total."""

    @property
    def size(self) -> int:
        return self.starts[-1]

    def parts(self, start: int, stop: int) -> Iterator[tuple[Shard, int, int]]:
        """Split a range of the group into ranges of its shards."""
        return ((self.shards[index], begin, end) for index, begin, end in overlaps(self.starts, start, stop))

    def widen(self, start: int, stop: int) -> tuple[int, int]:
        """Extend a range to the blocks that have checksums."""
        if start == stop:
            return start, stop
        (first, begin, _), (last, _, end) = next(self.parts(start, stop)), next(self.parts(stop - 1, stop))
        return start - begin + first.widen(begin, begin)[0], stop - end + last.widen(end, end)[1]

    def stream(self, start: int, stop: int) -> Iterator[memoryview]:
        for shard, begin, end in self.parts(start, stop):
            yield from shard.stream(begin, end)

    def read(self, start: int, stop: int) -> bytes:
        return b"".join(self.stream(start, stop))


def recorded_shards(files: Sequence[FileReader]) -> list[Shard]:
    return [Shard(file, file.checksums.size) for file in files if file.checksums]


def can_guess(entry: ManifestGroup) -> bool:
    return bool(entry.paths) and bool(sum(known_sizes(entry.layouts) or []))


def guessed_shards(entry: ManifestGroup, files: Sequence[FileReader]) -> list[Shard]:
    """Assume equal shards and a shorter last one, to save a request for each. Every reply checks this."""
    total, full = sum(known_sizes(entry.layouts) or []), len(files) - 1
    usual = not full or full * DEFAULT_SIZE < total <= (full + 1) * DEFAULT_SIZE
    step = DEFAULT_SIZE if usual else files[0].probe().size
    if not step or total <= full * step:
        raise WrongGuessError
    sizes = [step] * full + [total - full * step]
    return [Shard(file, size, guessed=True) for file, size in zip(files, sizes, strict=True)]


def measured_shard(entry: ManifestGroup, file: FileReader) -> Shard:
    try:
        return Shard(file, file.probe().size)
    except MissingShardError:
        # TF.js names a file even for a group with no bytes, and then does not upload it.
        if any(layout.count for layout in entry.layouts):
            raise
        return Shard(file, 0)
