"""Choosing weights by name or glob."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

from .._errors import OptionError, UsageError
from .._text import listing, quoted


def as_patterns(given: str | Iterable[str], what: str = "weights") -> list[str]:
    patterns = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise OptionError(f"{what} are chosen by a list of names or globs, not {quoted(given)}")
    return patterns


def match(patterns: str | Iterable[str], names: Sequence[str]) -> tuple[set[str], list[str]]:
    """Return the names that match, and the patterns that match none. An exact name is never a glob."""
    known = set(names)
    found: set[str] = set()
    unmatched = []
    for pattern in as_patterns(patterns):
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
