"""Who can read an object, in a bucket without uniform access."""

from __future__ import annotations

from typing import NamedTuple


class Acl(NamedTuple):
    """An object's ACL. Another bucket has rules of its own, so it counts only in `bucket`."""

    bucket: str
    entries: frozenset[tuple[str, str]]
    """Each entity, and its role. Every role can read."""

    def __and__(self, other: Acl) -> Acl:
        if other.bucket != self.bucket:
            return self
        readers = {entity for entity, _ in other.entries}
        return self._replace(entries=frozenset(entry for entry in self.entries if entry[0] in readers))

    def to_json(self) -> list[dict[str, str]]:
        return [{"entity": entity, "role": role} for entity, role in sorted(self.entries)]
