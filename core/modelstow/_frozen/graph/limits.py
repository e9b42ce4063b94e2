"""What a graph may claim. docs/running.md states these."""

from ..._errors import CorruptModelError

NODES = 1_000_000
CALL_DEPTH = 50
NODE_OUTPUTS = 100_000
ALL_OUTPUTS = 5_000_000
IMPLIED_BYTES = 256 << 20


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise CorruptModelError(f"the graph is past the limit of {limit:,} {what}")
