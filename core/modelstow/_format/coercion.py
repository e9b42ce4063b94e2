"""Turning a caller's values into tensors that the format can hold, exactly or not at all."""

from typing import Any

import numpy as np

from .._errors import OptionError, UsageError
from .._text import quoted
from .buffers import Array, frozen_copy, is_frozen
from .strings import StringTensor

type Tensor = Array | StringTensor

_DTYPE_FOR_KIND = {"b": "bool", "i": "int32", "u": "int32", "f": "float32", "c": "complex64"}
_NARROW = ("float16", "uint8", "int8", "uint16", "int16")
"""The format has these only as the codes of a quantized weight."""
_STORABLE = frozenset(map(np.dtype, [*_DTYPE_FOR_KIND.values(), *_NARROW]))
_DEEPEST = 64


def to_tensor(name: str, value: Any, *, borrow: bool) -> Tensor:
    """With `borrow`, the result may share memory that the caller can still change."""
    if not isinstance(name, str):
        raise OptionError(f"a weight's name must be a str, not {quoted(name)}")
    try:
        if isinstance(value, StringTensor):
            return value if is_frozen(value.wire) else StringTensor.from_wire(bytes(value.wire), value.shape)
        if type(value) is not np.ndarray:
            if isinstance(innermost(value)[0], str | bytes):  # numpy would drop trailing NULs.
                return StringTensor(value)
            if np.ma.is_masked(value):
                raise UsageError("the format has no masks; fill the array first")
            value = _from_list(value) if isinstance(value, list | tuple) else np.asarray(value)
        if value.dtype.kind in "OSUT":
            return StringTensor(value)
    except TypeError as error:
        raise OptionError(f"weight {quoted(name)}: {error}") from None
    except ValueError as error:
        raise UsageError(f"weight {quoted(name)}: {error}") from None
    array: Array = value if value.dtype in _STORABLE else _convert(name, value)
    return array if array.flags.c_contiguous and (borrow or is_frozen(array)) else frozen_copy(array)


def _from_list(items: Any) -> Array:
    """numpy would turn numbers among strings into text, and round large integers among floats."""
    array: Array = np.asarray(items)
    if array.dtype.kind in "SU":
        return np.array(items, object)
    if array.dtype.kind in "fc" and (abs(array) >= 2**53).any():
        exact = np.array(items, object)
        if ((exact != array.astype(object)) & (array == array)).any():
            raise UsageError(
                "no dtype holds all its values exactly; make it an array of the dtype that you want"
            )
    return array


def innermost(value: Any) -> tuple[Any, int]:
    """Follow the first items of nested lists. Return what is not a list, and how many lists held it."""
    depth = 0
    while isinstance(value, list | tuple):
        value, depth = value[0] if value else None, depth + 1
        if depth > _DEEPEST:
            raise UsageError(f"its lists are nested more than {_DEEPEST} deep, or one contains itself")
    return value, depth


def _convert(name: str, array: Array) -> Array:
    kind = array.dtype.kind
    dtype = _DTYPE_FOR_KIND.get(kind, "float32" if np.can_cast(array.dtype, "float32") else None)
    if dtype is None:
        raise OptionError(f"weight {quoted(name)}: the format cannot hold dtype {array.dtype}")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        parts = [(array.real, converted.real), (array.imag, converted.imag)] if kind == "c" else []
        for old, new in parts or [(array, converted)]:
            changed = (old != new) & (old == old)
            if changed.any():
                raise UsageError(
                    f"weight {quoted(name)}: the format has no {array.dtype.name}, and {dtype} would change "
                    f"the value {old[changed].flat[0]}; if that is fine, apply .astype('{dtype}') first"
                )
    return converted
