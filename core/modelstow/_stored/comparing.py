"""Comparing two models. Bytes that their checksums show to be equal are not read."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._format.artifacts import FIELD_NAMES
from .._format.buffers import Array, Bytes, Rope, offsets_of, overlaps, steps
from .._format.checksums import BLOCK, exact_json
from .._format.dequantization import decode
from .._format.group import Group
from .._format.specs import Layout, Spec, as_tfjs_reads, check_specs
from .._storage.progress import Progress
from .._storage.storage import within_all
from .._text import listing
from .._workers import run_all
from .payloads import Payload, batches
from .view import ModelView

_ELEMENTS_AT_A_TIME = 1 << 20
_ELEMENTS_IN_CACHE = 1 << 16


@dataclass(frozen=True)
class ModelDiff:
    """How one model differs from another. It is false if nothing does.

    Attributes:
        added: The weights that only the second has.
        removed: The weights that only the first has.
        changed: The largest absolute difference of each weight whose spec or stored bytes differ. It is None
            for strings and for a changed shape, and infinite where only one value is NaN.
        parts: What else differs: fields of `ModelArtifacts`, unknown keys of the manifest, and
            `"weight_order"`.
    """

    added: tuple[str, ...]
    removed: tuple[str, ...]
    changed: dict[str, float | None]
    parts: tuple[str, ...]

    def __repr__(self) -> str:
        kinds = {"added": self.added, "removed": self.removed, "changed": self.changed, "parts": self.parts}
        shown = [f"{kind} {len(names)} ({listing(names, 3)})" for kind, names in kinds.items() if names]
        return f"<ModelDiff: {'; '.join(shown) or 'no difference'}>"

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed or self.parts)


class _Blocks(NamedTuple):
    """Where the checksummed blocks of a group begin, and their checksums. Empty if it has none."""

    starts: list[int]
    checksums: list[str]

    @classmethod
    def of(cls, payload: Payload) -> _Blocks:
        sizes = (stop - start for shard in payload.checksums for start, stop in steps(0, shard.size, BLOCK))
        return cls(offsets_of(sizes), [block for shard in payload.checksums for block in shard.blocks])


class _Span(NamedTuple):
    payload: Payload
    start: int
    stop: int


class _Weight(NamedTuple):
    """One tensor, and where its bytes are. The elements of a string tensor count as its bytes."""

    spec: Spec
    layout: Layout
    span: _Span
    blocks: _Blocks

    @property
    def size(self) -> int:
        return self.span.stop - self.span.start

    @property
    def is_text(self) -> bool:
        return self.layout.stored_as is None

    @property
    def width(self) -> int:
        return 1 if self.layout.stored_as is None else self.layout.stored_as.itemsize

    def span_of(self, elements: tuple[int, int]) -> _Span:
        payload, start, _ = self.span
        return _Span(payload, start + elements[0] * self.width, start + elements[1] * self.width)

    def covering_blocks(self) -> list[tuple[int, int, str]]:
        """The start, the stop and the checksum of each block that it touches, from its own start."""
        (starts, checksums), (_, start, stop) = self.blocks, self.span
        touched = [index for index, _, _ in overlaps(starts, start, stop)] if checksums else []
        return [(starts[index] - start, starts[index + 1] - start, checksums[index]) for index in touched]

    def values(self, data: Bytes) -> Array:
        stored = np.frombuffer(data, self.layout.stored_as)
        return np.asarray(decode(Group([self.spec], [stored]))[0]) if self.layout.quantized else stored


class _Piece(NamedTuple):
    """Some elements of one weight, which must be read from both models."""

    name: str
    old: _Weight
    new: _Weight
    is_stored_alike: bool
    elements: tuple[int, int]

    @property
    def size(self) -> int:
        return (self.elements[1] - self.elements[0]) * max(self.old.width, self.new.width)


def compare(a: ModelView, b: ModelView, progress: Progress) -> ModelDiff:
    old, new = _weights_of(a), _weights_of(b)
    shared = [name for name in old if name in new]
    changed: dict[str, float | None] = {}
    pieces: list[_Piece] = []
    for name in shared:
        pair = old[name], new[name]
        if alike := _is_stored_alike(*pair):
            unknown = _not_known_to_be_equal(*pair)
        elif pair[0].layout.shape == pair[1].layout.shape and not (pair[0].is_text or pair[1].is_text):
            changed[name], unknown = 0.0, [(0, pair[0].layout.count)]
        else:
            changed[name], unknown = None, []
        pieces += [
            _Piece(name, *pair, alike, part) for span in unknown for part in steps(*span, _ELEMENTS_AT_A_TIME)
        ]

    advance = progress.start(sum(piece.size for piece in pieces))

    def read_and_compare(batch: range) -> list[tuple[str, float | None]]:
        chosen = pieces[batch.start : batch.stop]
        found = list(_differences(chosen))
        advance(sum(piece.size for piece in chosen))
        return found

    work = list(batches([piece.size for piece in pieces]))
    for found in run_all(read_and_compare, work, within_all([a.workers, b.workers])):
        for name, difference in found:
            changed[name] = difference if difference is None else max(difference, changed.get(name) or 0.0)

    is_reordered = shared != [name for name in new if name in old]
    return ModelDiff(
        added=tuple(name for name in new if name not in old),
        removed=tuple(name for name in old if name not in new),
        changed={name: changed[name] for name in shared if name in changed},
        parts=(*_differing_parts(a.document, b.document), *(["weight_order"] if is_reordered else [])),
    )


def _weights_of(view: ModelView) -> dict[str, _Weight]:
    weights = {}
    for payload in view.payloads:
        blocks, string_sizes, start = _Blocks.of(payload), iter(payload.string_sizes), 0
        for spec, layout in zip(*check_specs(list(map(as_tfjs_reads, payload.specs))), strict=True):
            stop = start + (next(string_sizes) if layout.stored_as is None else layout.nbytes or 0)
            weights[spec["name"]] = _Weight(spec, layout, _Span(payload, start, stop), blocks)
            start = stop
    return weights


def _is_stored_alike(old: _Weight, new: _Weight) -> bool:
    return old.size == new.size and exact_json(old.spec) == exact_json(new.spec)


def _not_known_to_be_equal(old: _Weight, new: _Weight) -> list[tuple[int, int]]:
    """The ranges of elements that lie outside the blocks which both have at the same place."""
    equal = sorted(set(old.covering_blocks()).intersection(new.covering_blocks()))
    starts, stops = [0, *(stop for _, stop, _ in equal)], [*(start for start, _, _ in equal), old.size]
    gaps = [(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]
    return [(start // old.width, -(-stop // old.width)) for start, stop in gaps]


def _differences(pieces: Sequence[_Piece]) -> Iterator[tuple[str, float | None]]:
    olds = _read([piece.old.span_of(piece.elements) for piece in pieces])
    news = _read([piece.new.span_of(piece.elements) for piece in pieces])
    for piece, old, new in zip(pieces, olds, news, strict=True):
        if piece.is_stored_alike and _are_same_bytes(old, new):
            continue
        yield (
            piece.name,
            None if piece.old.is_text else _largest(piece.old.values(old), piece.new.values(new)),
        )


def _are_same_bytes(old: Bytes, new: Bytes) -> bool:
    """They are of one length. `==` on memoryviews would compare them a byte at a time."""
    return all(bytes(old[part]) == bytes(new[part]) for part in _parts(len(old)))


def _parts(length: int) -> Iterator[slice]:
    """Slices whose temporary copies stay in the CPU's cache."""
    return (slice(*step) for step in steps(0, length, _ELEMENTS_IN_CACHE))


def _read(spans: Sequence[_Span]) -> list[Bytes]:
    """Spans that are close together are fetched in one go."""
    runs: dict[Payload, list[list[int]]] = defaultdict(list)
    for payload, start, stop in sorted(spans, key=lambda span: span.start):
        if runs[payload] and start < runs[payload][-1][1] + BLOCK:
            runs[payload][-1][1] = max(runs[payload][-1][1], stop)
        else:
            runs[payload].append([start, stop])
    starts = {payload: [start for start, _ in found] for payload, found in runs.items()}
    data = {
        (payload, start): Rope(payload.chunks(start, stop))
        for payload, found in runs.items()
        for start, stop in found
    }

    def cut(payload: Payload, start: int, stop: int) -> Bytes:
        run = starts[payload][bisect_right(starts[payload], start) - 1]
        return data[payload, run].read(start - run, stop - run)

    return [cut(*span) for span in spans]


def _largest(old: Array, new: Array) -> float:
    """The largest difference. Two NaNs are equal, and a NaN is infinitely far from any number."""
    with np.errstate(invalid="ignore"):
        return max((_largest_in_part(old[part], new[part]) for part in _parts(len(old))), default=0.0)


def _largest_in_part(old: Array, new: Array) -> float:
    gaps = old.astype(np.result_type(old, new, np.float64))
    gaps -= new
    gaps = np.abs(gaps)
    largest = float(gaps.max())
    if not math.isfinite(largest):
        differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
        largest = float(gaps[differs].max(initial=0.0))
    return math.inf if math.isnan(largest) else largest


def _differing_parts(a: dict[str, Any], b: dict[str, Any]) -> Iterable[str]:
    def comparable(value: Any) -> tuple[bool, bytes]:
        return (True, value) if isinstance(value, bytes) else (False, exact_json(value))

    return [FIELD_NAMES.get(key, key) for key in a | b if comparable(a.get(key)) != comparable(b.get(key))]
