"""JSON text, within our limits."""

import json
from typing import Any

import numpy as np

from .._errors import CorruptModelError, UsageError
from .._native import ffi, lib
from . import limits
from .diagnosis import detect_wrong_file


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
        text = data.decode(json.detect_encoding(data))
        _check_limits(text.encode())
        return json.loads(text)
    except CorruptModelError:
        raise
    except ValueError as error:
        cause = detect_wrong_file(data) or (f"it is not valid JSON: {error}" if data else "it is empty")
    raise NotJsonError(cause)


def serialize(value: Any) -> bytes:
    try:
        data = json.dumps(value, separators=(",", ":"), allow_nan=False, default=_from_numpy).encode()
        _check_limits(data)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"the model cannot be written as JSON: {error}") from None
    return data


def _from_numpy(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"it holds a value of type {type(value).__name__}")
