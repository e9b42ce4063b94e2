"""Choosing weights by name or glob."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

from .._errors import OptionError, UsageError
from .._text import listing, quoted


def match(patterns: str | Iterable[str], names: Sequence[str]) -> tuple[set[str], list[str]]:
    """Return the names that match, and the patterns that match none. An exact name is never a glob."""
    known = set(names)
    found: set[str] = set()
    unmatched = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        if not isinstance(pattern, str):
            raise OptionError(f"a weight's name or glob must be a str, not {quoted(pattern)}")
        hits = (
            [pattern]
            if pattern in known
            else list(filter(re.compile(fnmatch.translate(pattern)).match, names))
        )
        found.update(hits)
        if not hits:
            unmatched.append(pattern)
    return found, unmatched


def select(patterns: str | Iterable[str], groups: Sequence[Sequence[str]]) -> list[list[int]]:
    """Return the indices of the chosen weights in each group. Of equal names, the last counts."""
    places = {name: (g, i) for g, names in enumerate(groups) for i, name in enumerate(names)}
    found, unmatched = match(patterns, list(places))
    if unmatched:
        raise UsageError(f"no weight matches {listing(unmatched)}; the model has {listing(places)}")
    chosen: list[list[int]] = [[] for _ in groups]
    for group, index in sorted(places[name] for name in found):
        chosen[group].append(index)
    return chosen
