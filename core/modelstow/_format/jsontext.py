"""JSON text, within our limits."""

import json
from functools import cached_property
from typing import Any

import numpy as np

from .._errors import CorruptModelError, UsageError
from .._native import lib
from .._text import printable
from . import limits
from .diagnosis import detect_gzip, detect_wrong_file


class NotAModelError(CorruptModelError):
    """The file is something else altogether."""


class NotJsonError(NotAModelError):
    """The file may be a manifest that was damaged."""


class Deferred:
    """An object or a list whose text is known to be valid, and is parsed only if someone reads it."""

    def __init__(self, utf8: bytes) -> None:
        self.utf8 = utf8

    @cached_property
    def value(self) -> Any:
        return json.loads(self.utf8)


def resolved(value: Any) -> Any:
    return value.value if isinstance(value, Deferred) else value


def with_all_resolved(members: dict[str, Any]) -> dict[str, Any]:
    return {key: resolved(value) for key, value in members.items()}


def _survey(utf8: bytes, key: str = "") -> tuple[int, int]:
    """Check our limits. Return where the value of a top-level key is, if it can be deferred."""
    limits.check(len(utf8), limits.MANIFEST_BYTES, "bytes in a manifest")
    found = lib.ms_survey_json(utf8, len(utf8), key.encode())
    limits.check(found.depth, limits.NESTING, "levels of nesting")
    limits.check(found.values, limits.JSON_VALUES, "JSON values")
    return found.start, found.stop


def parse(data: bytes, *, deferring: str = "") -> Any:
    """Return the value of JSON text. What is under the top-level key `deferring` may be left `Deferred`."""
    try:
        encoding = json.detect_encoding(data)
        text = data.decode(encoding)
        utf8 = data if encoding == "utf-8" else text.encode()
        start, stop = _survey(utf8, deferring)
        if not (deferring and stop):
            return json.loads(text)
        # Strict JSON has no NaN of its own, so one can hold the value's place.
        deferred = Deferred(utf8[start:stop])
        return json.loads(
            f"{utf8[:start].decode()}NaN{utf8[stop:].decode()}", parse_constant=lambda _: deferred
        )
    except CorruptModelError:
        raise
    except ValueError as error:
        cause = (
            detect_wrong_file(data)
            or detect_gzip(data)
            or (f"it is not valid JSON: {error}" if data else "it is empty")
        )
    raise NotJsonError(cause)


def serialize(value: Any) -> bytes:
    try:
        data = json.dumps(value, separators=(",", ":"), allow_nan=False, default=_from_numpy).encode()
        _survey(data)
    except (TypeError, ValueError, RecursionError) as error:
        cause = _first_non_finite(value) or error
        raise UsageError(f"the model cannot be written as JSON: {cause}") from None
    return data


def join_objects(first: bytes, second: bytes) -> bytes:
    """Return one object with the members of two that `serialize` gave. The second has at least one."""
    data = second if first == b"{}" else b"%s,%s" % (first[:-1], second[1:])
    try:
        _survey(data)
    except CorruptModelError as error:
        raise UsageError(f"the model cannot be written as JSON: {error}") from None
    return data


def plain_copy(value: Any) -> Any:
    """Return a value as a reader would get it back: with no tuples, numpy values or keys that are numbers."""
    return json.loads(serialize(value))


def _first_non_finite(root: Any) -> str | None:
    """Say where a NaN or an infinity is. Python reads them in JSON, but no browser does."""
    pending, seen = [("", root)], set()
    while pending:
        path, value = pending.pop()
        if isinstance(value, float | np.floating) and not np.isfinite(value):
            return f"{printable(path.removeprefix('.'))} is {value}, which JSON cannot hold"
        if isinstance(value, dict | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            items = value.items() if isinstance(value, dict) else enumerate(value)
            pending += reversed([(f"{path}.{key}", item) for key, item in items])
    return None


def _from_numpy(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"it holds a value of type {type(value).__name__}")
