"""Cutting an upload into the parts that a service wants."""

from collections.abc import Iterable, Iterator

from modelstow.plugin import checkpoint

_BETWEEN_CHECKS = 128 << 10


def parts_of(chunks: Iterable[memoryview], size: int) -> Iterator[list[memoryview]]:
    """Regroup chunks, without copying, into parts of `size` bytes and a shorter last one."""
    part: list[memoryview] = []
    room = size
    for chunk in chunks:
        while chunk:
            if not room:
                yield part
                part, room = [], size
            part.append(chunk[:room])
            chunk, room = chunk[room:], room - len(part[-1])
    yield part


def interruptible(chunks: Iterable[bytes | memoryview]) -> Iterator[memoryview]:
    for chunk in chunks:
        for at in range(0, len(chunk), _BETWEEN_CHECKS):
            checkpoint()
            yield memoryview(chunk)[at : at + _BETWEEN_CHECKS]
