"""What a model may claim. docs/guarantees.md states these; a save obeys them too."""

from .._errors import CorruptModelError

MANIFEST_BYTES = 64 << 20
NESTING = 200
JSON_VALUES = 5_000_000
WEIGHTS = 500_000
SHARDS = 100_000
RANK = 32
ELEMENTS = 1 << 48
PATH_CHARACTERS = 1024
COMPANIONS = 1000
COMPANION_BYTES = 256 << 20
TOPOLOGY_BYTES = (2 << 30) - 1  # protobuf's own limit
UNSIZED_BYTES = 1 << 30
SPOOLED_BYTES = 4 << 30
ARCHIVE_MEMBERS = 200_000
EXPANSION = 20


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise CorruptModelError(f"it is past the limit of {limit:,} {what}")


def check_unpacked(unpacked: int, packed: int) -> None:
    """Raise CorruptModelError if a file of `packed` bytes would grow to more than modelstow allows."""
    check(unpacked, max(UNSIZED_BYTES, EXPANSION * packed), "unpacked bytes")
