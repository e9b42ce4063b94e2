"""Keeping flags and integers from the kernels of TF.js's WebAssembly backend that take them for floats."""

from ...._frozen import dtypes
from .rewrite import Rewrite, Rules

_BOOL = dtypes.CODES["DT_BOOL"]


def _cast(new: Rewrite) -> None:
    """It casts a number to a flag by keeping its lowest byte."""
    (x,) = new.operands
    if new.dtype == _BOOL:
        new.finish(new.apply("NotEqual", x, new.cast(new.fraction(0, x), new.analysis.port(x).dtype)))


def _select_flags(new: Rewrite) -> None:
    """It would read each flag as a float, and so past the end."""
    if new.dtype == _BOOL:
        flags, first, second = new.operands
        otherwise = new.apply("LogicalAnd", new.apply("LogicalNot", flags), second)
        new.finish(new.apply("LogicalOr", new.apply("LogicalAnd", flags, first), otherwise))


def _as_floats(new: Rewrite) -> None:
    x, *others = new.operands
    moved = new.step(new.old.op, new.cast(x, dtypes.FLOAT), *others, keep=set(new.old.attr) - {"T"})
    new.finish(new.cast(moved.name, new.dtype))


def _reverse(new: Rewrite) -> None:
    """It moves four bytes for each element."""
    if new.dtype == _BOOL:
        _as_floats(new)


def _stride(new: Rewrite) -> None:
    """With steps other than 1, it takes every element for a float."""
    steps = new.routine.array(new.operands[-1])
    if (new.dtype == _BOOL or new.gives_integers) and (steps is None or (steps != 1).any()):
        _as_floats(new)


RULES: Rules = {
    **dict.fromkeys(["Reverse", "ReverseV2"], _reverse),
    "Cast": _cast,
    "SelectV2": _select_flags,
    "StridedSlice": _stride,
}
