"""A group of weights in storage: its shards, read as one run of bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from .._errors import CorruptModelError, MissingShardError, ModelstowError
from .._format.buffers import Bytes, offsets_of, overlaps
from .._format.diagnosis import detect_wrong_file, irregular, suspects, wrong_size
from .._format.manifest import ManifestGroup
from .._format.shards import DEFAULT_SIZE
from .._format.specs import check_total, known_sizes, least_size, measure
from .._storage.errors import corrupt, names_its_file
from .._text import quoted
from .._workers import Workers, run_all
from .shard import Shard, WrongGuessError


class StoredGroup:
    def __init__(self, manifest_url: str, entry: ManifestGroup, shards: list[Shard]) -> None:
        self.manifest_url, self.entry, self.shards = manifest_url, entry, shards
        self.starts = offsets_of(shard.size for shard in shards)
        self.sized = entry.checksums is not None
        """Whether the shards' real sizes are known."""
        self.tensor_sizes = entry.tensor_sizes
        """Set once they are known to agree with the shards' sizes."""

    @property
    def size(self) -> int:
        return self.starts[-1]

    def parts(self, start: int, stop: int) -> Iterator[tuple[Shard, int, int]]:
        return ((self.shards[index], begin, end) for index, begin, end in overlaps(self.starts, start, stop))

    def widen(self, start: int, stop: int) -> tuple[int, int]:
        if start == stop:
            return start, stop
        (first, begin, _), (last, _, end) = next(self.parts(start, stop)), next(self.parts(stop - 1, stop))
        return start - begin + first.widen(begin, begin)[0], stop - end + last.widen(end, end)[1]

    def stream(self, start: int, stop: int) -> Iterator[memoryview]:
        for shard, begin, end in self.parts(start, stop):
            yield from shard.stream(begin, end)

    def read(self, start: int, stop: int) -> bytes:
        return b"".join(self.stream(start, stop))

    def can_guess(self) -> bool:
        return bool(self.shards) and bool(sum(known_sizes(self.entry.layouts) or []))

    def guess(self) -> None:
        """Assume equal shards and a tail, to save a request for each. Every reply then checks this."""
        sizes = known_sizes(self.entry.layouts) or []
        total, full = sum(sizes), len(self.shards) - 1
        usual = not full or full * DEFAULT_SIZE < total <= (full + 1) * DEFAULT_SIZE
        step = DEFAULT_SIZE if usual else self.shards[0].probe()[0]
        if not step or total <= full * step:
            raise WrongGuessError
        for shard in self.shards:
            shard.size, shard.guessed = step, True
        self.shards[-1].size = total - full * step
        self.starts, self.tensor_sizes = offsets_of(shard.size for shard in self.shards), sizes

    def measure_shard(self, shard: Shard) -> None:
        try:
            shard.measure()
        except MissingShardError:
            # TF.js names a file even for a group with no bytes, and then does not upload it.
            if any(layout.count for layout in self.entry.layouts):
                raise

    def accept_measures(self) -> None:
        self.starts, self.sized, self.tensor_sizes = offsets_of(s.size for s in self.shards), True, None
        if known_sizes(self.entry.layouts) is not None or least_size(self.entry.layouts) > self.size:
            self.place_tensors()

    def place_tensors(self, read: Callable[[int, int], Bytes] | None = None) -> list[int]:
        """Return each tensor's size, having checked them against the shards. Strings must be walked."""
        if self.tensor_sizes is not None:
            return self.tensor_sizes
        specs, layouts, read = self.entry.specs, self.entry.layouts, read or self.read
        sizes = known_sizes(layouts)
        if all(layout.stored_as is not None for layout in layouts):
            self._refuse_wrong_files()
        try:
            sizes = sizes or measure(specs, layouts, self.size, read)
            check_total(specs, sizes, self.size, read)
            if sum(sizes) < self.size and self._surplus_is_inside(sum(sizes)):
                raise CorruptModelError(f"the weights need {sum(sizes)} bytes, but there are {self.size}")
        except CorruptModelError as error:
            if names_its_file(error):
                raise
            problem = str(error)
        else:
            self.tensor_sizes = sizes
            return sizes
        self._refuse_wrong_files()
        raise self._blame(problem, None if sizes is None else sum(sizes) - self.size)

    def _surplus_is_inside(self, needed: int) -> bool:
        """Final zeros pass for padding even when an earlier shard grew, and shifted all that follows."""
        sizes = [shard.size for shard in self.shards]
        found = suspects(sizes, needed - self.size)
        return bool(found) and len(sizes) - 1 not in found

    def _refuse_wrong_files(self) -> None:
        for shard in self.shards:
            if cause := detect_wrong_file(shard.head):
                raise corrupt(shard.url, cause)

    def _blame(self, problem: str, missing: int | None) -> ModelstowError:
        sizes = [shard.size for shard in self.shards]
        found = [] if missing is None else suspects(sizes, missing)
        if len(found) == 1 and missing:
            shard = self.shards[found[0]]
            return corrupt(
                shard.url, f"{wrong_size(shard.size_text(shard.size), shard.size + missing)} ({problem})"
            )
        if len(sizes) == 1:
            return corrupt(self.shards[0].url, problem)
        shown_sizes = ", ".join(
            f"{quoted(self.entry.paths[i])} has {sizes[i]} bytes"
            + (f" and may need {sizes[i] + missing}" if found and missing else "")
            for i in (found or irregular(sizes) if sizes else [])[:8]
        )
        return corrupt(self.manifest_url, f"{problem}; {shown_sizes or 'the group lists no shards'}")


def measure_groups(groups: Sequence[StoredGroup], workers: Workers) -> None:
    """Ask the storage for the sizes that the manifest does not record."""
    groups = [group for group in groups if not group.sized]
    shards = [(group, shard) for group in groups for shard in group.shards]
    run_all(lambda pair: pair[0].measure_shard(pair[1]), shards, workers)
    for group in groups:
        group.accept_measures()
