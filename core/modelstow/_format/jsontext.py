"""JSON text, within our limits."""

import json
from typing import Any

import numpy as np

from .._errors import CorruptModelError, UsageError
from .._native import ffi, lib
from .._text import printable
from . import limits
from .diagnosis import detect_gzip, detect_wrong_file


class NotAModelError(CorruptModelError):
    """The file is something else altogether."""


class NotJsonError(NotAModelError):
    """The file may be a manifest that was damaged."""


def _check_limits(utf8: bytes) -> None:
    limits.check(len(utf8), limits.MANIFEST_BYTES, "bytes in a manifest")
    depth, values = ffi.new("size_t *"), ffi.new("size_t *")
    lib.ms_measure_json(utf8, len(utf8), depth, values)
    limits.check(depth[0], limits.NESTING, "levels of nesting")
    limits.check(values[0], limits.JSON_VALUES, "JSON values")


def parse(data: bytes) -> Any:
    try:
        encoding = json.detect_encoding(data)
        text = data.decode(encoding)
        _check_limits(data if encoding == "utf-8" else text.encode())
        return json.loads(text)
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
        _check_limits(data)
    except (TypeError, ValueError, RecursionError) as error:
        cause = _first_non_finite(value) or error
        raise UsageError(f"the model cannot be written as JSON: {cause}") from None
    return data


def join_objects(first: bytes, second: bytes) -> bytes:
    """Return one object with the members of two that `serialize` gave. The second has at least one."""
    data = second if first == b"{}" else b"%s,%s" % (first[:-1], second[1:])
    try:
        _check_limits(data)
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
