"""Who can read an object, in a bucket that has ACLs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

_PARAMETERS = {
    "READ": "GrantRead",
    "READ_ACP": "GrantReadACP",
    "WRITE_ACP": "GrantWriteACP",
    "FULL_CONTROL": "GrantFullControl",
}
_GRANTEES = {"ID": "id", "URI": "uri", "EmailAddress": "emailAddress"}


class Grants(NamedTuple):
    """An object's ACL. Another bucket has rules of its own, so it counts only in `bucket`."""

    bucket: str
    owner: str
    entries: frozenset[tuple[str, str]]
    """Each permission, and its grantee as a header spells it."""

    @classmethod
    def of(cls, bucket: str, reply: Mapping[str, Any]) -> Grants | None:
        """Read the reply to GetObjectAcl. A service without ACLs, such as MinIO, names no owner."""
        owner = reply.get("Owner", {}).get("ID")
        entries = frozenset(
            (grant["Permission"], f'{word}="{grant["Grantee"][field]}"')
            for grant in reply.get("Grants", [])
            for field, word in _GRANTEES.items()
            if grant["Permission"] in _PARAMETERS and field in grant["Grantee"]
        )
        return cls(bucket, f'id="{owner}"', entries) if owner else None

    def __and__(self, other: Grants) -> Grants:
        if other.bucket != self.bucket:
            return self
        return self._replace(
            entries=frozenset(e for e in self.entries if e in other.entries or e[1] == self.owner)
        )

    def parameters(self, bucket: str) -> dict[str, str]:
        """What an upload must be given. A private object needs nothing, and most buckets accept nothing."""
        if bucket != self.bucket or all(grantee == self.owner for _, grantee in self.entries):
            return {}
        grantees: dict[str, list[str]] = defaultdict(list)
        for permission, grantee in sorted(self.entries):
            grantees[_PARAMETERS[permission]].append(grantee)
        return {parameter: ", ".join(names) for parameter, names in grantees.items()}
