"""Turning a caller's value into a tensor of an input's type and shape."""

from typing import Any

import numpy as np

from .._errors import OptionError, UsageError
from .._format.buffers import Array
from .._format.coercion import Tensor, innermost
from .._format.strings import StringTensor
from .._text import printable, quoted
from . import dtypes
from .binding.graph import Port

# The kinds of numpy value that each kind of input takes.
_TAKES = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}


def convert(value: Any, port: Port, key: str) -> Tensor:
    if type(value) is list:
        rank_of(value)  # numpy may never finish with a list that contains itself.
    tensor = _strings(value, key) if port.dtype == dtypes.STRING else _numbers(value, port, key)
    shape = port.shape
    if shape is not None and tensor.shape != shape and not _fits(tensor.shape, shape):
        hint = "; it may lack the batch dimension" if _fits((1, *tensor.shape), shape) else ""
        raise UsageError(f"input {quoted(key)} must have the shape {shape}, not {tensor.shape}{hint}")
    return tensor


def rank_of(value: Any) -> int:
    try:
        item, depth = innermost(value)
    except UsageError as error:
        raise UsageError(f"an input is not an array: {error}") from None
    return depth + len(getattr(item, "shape", ()))


def _fits(shape: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    if len(shape) != len(wanted):
        return False
    for size, fixed in zip(shape, wanted):  # noqa: B905, SIM110 (every call comes through here)
        if size != fixed and fixed is not None:
            return False
    return True


def _strings(value: Any, key: str) -> StringTensor:
    try:
        return value if isinstance(value, StringTensor) else StringTensor(value)
    except UsageError as error:
        raise type(error)(f"input {quoted(key)} must hold strings: {error}") from None


def _numbers(value: Any, port: Port, key: str) -> Array:
    wanted = dtypes.NUMPY[port.dtype]
    if type(value) is not np.ndarray:
        value = _to_array(value, wanted, key)
    if value.dtype == wanted:
        return value if value.flags.c_contiguous else value.copy()  # type: ignore[no-any-return]
    if value.size and value.dtype.kind not in _TAKES[wanted.kind]:
        given = "strings" if value.dtype.kind in "SUT" else value.dtype
        hint = f"; if that is meant, apply .astype('{wanted}') first" if value.dtype.kind in "iufc" else ""
        raise OptionError(f"input {quoted(key)} must be {wanted}, not {given}{hint}")
    if value.size and wanted.kind in "iu":
        _check_range(int(value.min()), int(value.max()), wanted, key)
    try:
        with np.errstate(over="raise"):
            return value.astype(wanted, order="C") if value.size else np.empty(value.shape, wanted)
    except FloatingPointError:
        raise UsageError(f"input {quoted(key)} must be {wanted}, but has values too large for it") from None


def _to_array(value: Any, wanted: np.dtype[Any], key: str) -> Array:
    if isinstance(value, StringTensor):
        raise OptionError(f"input {quoted(key)} must be {wanted}, not strings")
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise UsageError(f"input {quoted(key)} has masked values; fill them first")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise UsageError(f"input {quoted(key)} is not an array: {printable(str(error))}") from None
    # Python's integers may not fit any one type that numpy would choose.
    if wanted.kind in "iu" and array.dtype.kind in "fO" and array.size and not hasattr(value, "dtype"):
        items = np.asarray(value, object)
        if all(isinstance(item, int) for item in items.flat):
            _check_range(min(items.flat), max(items.flat), wanted, key)
            return items.astype(wanted)
    return array


def _check_range(least: int, greatest: int, wanted: np.dtype[Any], key: str) -> None:
    limits = np.iinfo(wanted)
    if least < limits.min or greatest > limits.max:
        raise UsageError(
            f"input {quoted(key)} must be {wanted}, from {limits.min} to {limits.max}, but has the value "
            f"{least if least < limits.min else greatest}"
        )
