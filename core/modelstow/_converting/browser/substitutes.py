"""Other ways to say what TF.js lacks, or would compute differently from TensorFlow."""

from collections.abc import Callable
from functools import partial

from ..._frozen import dtypes
from ..._frozen.graph.body import attribute
from ..._frozen.graph.shapes import BATCH_NORMS
from ..._frozen.graph.workarounds import channels_last, has_channels_first
from . import products, windows
from .rewrite import Rewrite
from .routine import Analysis, Routine

_BOOL = dtypes.CODES["DT_BOOL"]
_SIGN = -(2**31)


def substitute(routine: Routine, analysis: Analysis) -> bool:
    """Return whether any node changed."""
    changed = False
    for node in routine.body:
        if rule := channels_last if has_channels_first(node) else _RULES.get(node.op):
            rule(new := Rewrite(routine, node, analysis))
            changed |= (node.op, node.input) != (new.old.op, new.old.input)
    return changed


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


def _cast(new: Rewrite) -> None:
    """The WebAssembly backend casts a number to a flag by keeping its lowest byte."""
    (x,) = new.operands
    if new.analysis.port(new.old.name).dtype == _BOOL:
        new.finish(new.apply("NotEqual", x, new.cast(new.fraction(0, x), new.analysis.port(x).dtype)))


def _as_floats(new: Rewrite) -> None:
    """The WebAssembly backend takes every element for a float when it reverses or strides."""
    x, *others = new.operands
    dtype = new.analysis.port(x).dtype
    steps = new.routine.array(others[-1])
    strides = new.old.op == "StridedSlice" and (steps is None or (steps != 1).any())
    if (dtype == _BOOL and (strides or new.old.op != "StridedSlice")) or (strides and _has_integers(new)):
        moved = new.step(new.old.op, new.cast(x, dtypes.FLOAT), *others, keep=set(new.old.attr) - {"T"})
        new.finish(new.cast(moved.name, dtype))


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


def _running_total(new: Rewrite) -> None:
    """TF.js misreads an axis that is counted from the end."""
    x, axis = new.operands
    if (value := new.routine.array(axis)) is not None and value < 0:
        forward = new.integers(int(value) + len(new.shape(x)), x)
        new.step(new.old.op, x, forward, last=True, keep=("exclusive", "reverse"))


def _along_channels(new: Rewrite, vector: str) -> str:
    """Shape a vector so that it broadcasts along the channels of the first operand."""
    if not attribute(new.old, "data_format", "s", b"").startswith(b"NC"):
        return vector
    return new.apply("Reshape", vector, [-1, *[1] * (len(new.shape(new.operands[0])) - 2)])


def _bias(new: Rewrite) -> None:
    x, bias = new.operands
    new.step("AddV2", x, _along_channels(new, bias), last=True)


def _batch_norm(new: Rewrite) -> None:
    """As a scale and an offset, it can be folded. TF.js would also ignore `is_training` and `data_format`."""
    x = new.operands[0]
    scale, offset, mean, variance = (_along_channels(new, one) for one in new.operands[1:])
    if attribute(new.old, "is_training", "b", True):
        rank, channels_first = (
            len(new.shape(x)),
            attribute(new.old, "data_format", "s", b"").startswith(b"NC"),
        )
        axes = [axis for axis in range(rank) if axis != (1 if channels_first else rank - 1)]
        mean = _along_channels(new, new.apply("Mean", x, axes))
        variance = _along_channels(new, new.apply("Mean", new.apply("SquaredDifference", x, mean), axes))
    epsilon = new.fraction(attribute(new.old, "epsilon", "f", 1e-4), x)
    factor = new.apply("Mul", scale, new.apply("Rsqrt", new.apply("AddV2", variance, epsilon)))
    if attribute(new.old, "is_training", "b", True):
        result = new.apply("AddV2", new.apply("Mul", new.apply("Sub", x, mean), factor), offset)
    else:
        shift = new.apply("Sub", offset, new.apply("Mul", mean, factor))
        result = new.apply("AddV2", new.apply("Mul", x, factor), shift)
    new.step("IdentityN", result, *new.operands[3:], *new.operands[3:], new.operands[3], last=True)


def _select(new: Rewrite) -> None:
    """A vector of flags picks rows, where broadcasting would pick columns."""
    flags, *choices = new.operands
    if len(new.shape(flags)) == 1:
        flags = new.apply("Reshape", flags, [-1, *[1] * (len(new.shape(choices[0])) - 1)])
    new.step("SelectV2", flags, *choices, last=True)


def _select_flags(new: Rewrite) -> None:
    """The WebAssembly backend would read each flag as a float, and so past the end."""
    if new.analysis.port(new.old.name).dtype == _BOOL:
        flags, first, second = new.operands
        otherwise = new.apply("LogicalAnd", new.apply("LogicalNot", flags), second)
        new.finish(new.apply("LogicalOr", new.apply("LogicalAnd", flags, first), otherwise))


def _clip(new: Rewrite) -> None:
    x, least, greatest = new.operands
    if _has_integers(new) or (new.analysis.shape(least), new.analysis.shape(greatest)) != ((), ()):
        new.finish(new.apply("Maximum", new.apply("Minimum", x, greatest), least))


def _one_hot(new: Rewrite) -> None:
    """TF.js puts the new axis last, and some of its backends take only whole numbers as the two values."""
    indices, depth, on, off = new.operands
    axis, rank = attribute(new.old, "axis", "i", -1), len(new.shape(indices))
    axis = rank if axis < 0 else axis
    places = new.apply("Reshape", new.apply("Range", 0, depth, 1), [-1, *[1] * (rank - axis)])
    new.finish(
        new.apply("SelectV2", new.apply("Equal", new.apply("ExpandDims", indices, axis), places), on, off)
    )


def _band(new: Rewrite) -> None:
    x, below, above = new.operands
    rows, columns = (
        new.apply("Range", 0, new.apply("Reshape", new.vector([size]), []), 1) for size in new.sizes(x)[-2:]
    )
    distance = new.apply("Sub", new.apply("ExpandDims", rows, 1), columns)

    def within(steps: str, limit: str) -> str:
        return new.apply("LogicalOr", new.apply("Less", limit, 0), new.apply("LessEqual", steps, limit))

    inside = new.apply("LogicalAnd", within(distance, below), within(new.apply("Neg", distance), above))
    new.finish(new.apply("SelectV2", inside, x, new.number(0)))


def _has_integers(new: Rewrite) -> bool:
    return "int" in dtypes.name_of(new.analysis.port(new.old.name).dtype)


def _mean(new: Rewrite) -> None:
    if _has_integers(new):
        x, axes = new.operands
        mean = new.step("Mean", new.cast(x, dtypes.FLOAT), axes, keep=("keep_dims",))
        new.finish(new.cast(mean.name, new.old.attr["T"].type))


def _toward_zero(new: Rewrite) -> str:
    x, y = new.operands
    quotient = new.apply("FloorDiv", new.apply("Abs", x), new.apply("Abs", y))
    return new.apply("Mul", quotient, new.apply("Mul", new.apply("Sign", x), new.apply("Sign", y)))


def _divide(new: Rewrite) -> None:
    new.finish(
        _toward_zero(new)
        if _has_integers(new) or new.old.op != "Div"
        else new.apply("RealDiv", *new.operands)
    )


def _remainder(new: Rewrite) -> None:
    x, y = new.operands
    new.finish(new.apply("Sub", x, new.apply("Mul", _toward_zero(new), y)))


def _shapes(new: Rewrite) -> None:
    """TF.js gives these as floats."""
    shapes = [new.step("Shape", x, keep=("out_type",)).name for x in new.operands]
    new.step("IdentityN", *shapes, last=True)


def _space_to_depth(new: Rewrite) -> None:
    (x,), block = new.operands, new.old.attr["block_size"].i
    batch, *lengths, channels = new.sizes(x)
    rows, columns = (
        size // block if isinstance(size, int) else new.apply("FloorDiv", size, block) for size in lengths
    )
    blocks = new.reshape(x, [batch, rows, block, columns, new.product([block, channels])])
    moved = new.transpose(blocks, [0, 1, 3, 2, 4])
    new.finish(new.reshape(moved, [batch, rows, columns, new.product([block, block, channels])]))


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


_RULES: dict[str, Callable[[Rewrite], None]] = {
    **dict.fromkeys(["BatchMatMulV2", "BatchMatMulV3"], products.batch_product),
    **dict.fromkeys(["Conv2D", "Conv3D", "DepthwiseConv2dNative"], windows.convolution),
    **dict.fromkeys(["AvgPool3D", "MaxPool3D"], windows.cut_unread_margin),
    **dict.fromkeys(["BiasAdd", "BiasAddV1"], _bias),
    **dict.fromkeys(["Div", "TruncateDiv"], _divide),
    **dict.fromkeys(["Mod", "TruncateMod"], _remainder),
    **dict.fromkeys(BATCH_NORMS, _batch_norm),
    **dict.fromkeys(["Reverse", "ReverseV2", "StridedSlice"], _as_floats),
    **dict.fromkeys(["Cumprod", "Cumsum"], _running_total),
    "BitwiseAnd": _sign_bit,
    "Cast": _cast,
    "ClipByValue": _clip,
    "Conv2DBackpropInput": windows.transposed_convolution,
    "Einsum": products.einsum,
    "Erfc": _erfc,
    "Inv": partial(_rename, "Reciprocal"),
    "MatrixBandPart": _band,
    "Mean": _mean,
    "MulNoNan": _product_without_nan,
    "OneHot": _one_hot,
    "RFFT": _real_transform,
    "Rint": partial(_rename, "Round"),
    "Select": _select,
    "SelectV2": _select_flags,
    "ShapeN": _shapes,
    "Softsign": _softsign,
    "SpaceToDepth": _space_to_depth,
}
