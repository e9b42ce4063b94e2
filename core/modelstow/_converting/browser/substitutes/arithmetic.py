"""Arithmetic that TF.js lacks, or computes differently."""

from functools import partial

from ...._frozen import dtypes
from .rewrite import Rewrite, Rules

_SIGN = -(2**31)


def _rename(op: str, new: Rewrite) -> None:
    new.step(op, *new.operands, last=True)


def _erfc(new: Rewrite) -> None:
    """GELU takes it of `-x * c`. Without the two negations it is shorter, and TFLite knows it again."""
    scaled = new.routine.source(new.operands[0])
    if scaled.op == "Mul" and (negated := new.routine.source(scaled.input[0])).op == "Neg":
        erf = new.apply("Erf", new.apply("Mul", negated.input[0], scaled.input[1]))
        new.finish(new.apply("AddV2", erf, new.number(1)))
    else:
        new.finish(new.apply("Sub", new.number(1), new.apply("Erf", *new.operands)))


def _softsign(new: Rewrite) -> None:
    (x,) = new.operands
    new.finish(new.apply("RealDiv", x, new.apply("AddV2", new.apply("Abs", x), new.number(1))))


def _product_without_nan(new: Rewrite) -> None:
    x, y = new.operands
    zero = new.number(0)
    new.finish(new.apply("SelectV2", new.apply("Equal", y, zero), zero, new.apply("Mul", x, y)))


def _sign_bit(new: Rewrite) -> None:
    """Keras's `argmax` masks the bits of a float to find a negative zero."""
    bits, mask = new.routine.source(new.operands[0]), new.routine.array(new.operands[1])
    if (
        bits.op == "Bitcast"
        and bits.attr["T"].type == dtypes.FLOAT
        and mask is not None
        and mask.tolist() == _SIGN
    ):
        x = bits.input[0]
        zero = new.fraction(0, x)
        is_negative = new.apply("Less", new.apply("AddV2", x, new.apply("Reciprocal", x)), zero)
        new.finish(new.apply("SelectV2", is_negative, _SIGN, 0))


def _clip(new: Rewrite) -> None:
    x, least, greatest = new.operands
    if new.gives_integers or (new.analysis.shape(least), new.analysis.shape(greatest)) != ((), ()):
        new.finish(new.apply("Maximum", new.apply("Minimum", x, greatest), least))


def _mean(new: Rewrite) -> None:
    if new.gives_integers:
        x, axes = new.operands
        mean = new.step("Mean", new.cast(x, dtypes.FLOAT), axes, keep=("keep_dims",))
        new.finish(new.cast(mean.name, new.old.attr["T"].type))


def _running_total(new: Rewrite) -> None:
    """TF.js misreads an axis that is counted from the end."""
    x, axis = new.operands
    if (value := new.routine.array(axis)) is not None and value < 0:
        forward = new.integers(int(value) + len(new.shape(x)), x)
        new.step(new.old.op, x, forward, last=True, keep=("exclusive", "reverse"))


def _toward_zero(new: Rewrite) -> str:
    x, y = new.operands
    quotient = new.apply("FloorDiv", new.apply("Abs", x), new.apply("Abs", y))
    return new.apply("Mul", quotient, new.apply("Mul", new.apply("Sign", x), new.apply("Sign", y)))


def _divide(new: Rewrite) -> None:
    truncates = new.gives_integers or new.old.op == "TruncateDiv"
    new.finish(_toward_zero(new) if truncates else new.apply("RealDiv", *new.operands))


def _remainder(new: Rewrite) -> None:
    x, y = new.operands
    new.finish(new.apply("Sub", x, new.apply("Mul", _toward_zero(new), y)))


def _real_transform(new: Rewrite) -> None:
    """TF.js ignores the length, to which TensorFlow pads or cuts the signal."""
    x, length = new.operands
    *outer, given = new.shape(x)
    if (wanted := new.routine.array(length)) is None or given is None:
        raise new.refusal("a length that is not known")
    if (missing := int(wanted[0]) - given) > 0:
        x = new.apply("Pad", x, [*[[0, 0]] * len(outer), [0, missing]])
    elif missing < 0:
        x = new.apply("Slice", x, [0] * (len(outer) + 1), [*[-1] * len(outer), given + missing])
    new.step("RFFT", x, length, last=True)


RULES: Rules = {
    **dict.fromkeys(["Cumprod", "Cumsum"], _running_total),
    **dict.fromkeys(["Div", "TruncateDiv"], _divide),
    **dict.fromkeys(["Mod", "TruncateMod"], _remainder),
    "BitwiseAnd": _sign_bit,
    "ClipByValue": _clip,
    "Erfc": _erfc,
    "Inv": partial(_rename, "Reciprocal"),
    "Mean": _mean,
    "MulNoNan": _product_without_nan,
    "RFFT": _real_transform,
    "Rint": partial(_rename, "Round"),
    "Softsign": _softsign,
}
