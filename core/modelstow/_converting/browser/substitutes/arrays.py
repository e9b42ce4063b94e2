"""Ops that choose and move elements, and that TF.js lacks or reads differently."""

from ...._frozen.graph.body import attribute
from .rewrite import Rewrite, Rules


def _select(new: Rewrite) -> None:
    """A vector of flags picks rows, where broadcasting would pick columns."""
    flags, *choices = new.operands
    if len(new.shape(flags)) == 1:
        flags = new.apply("Reshape", flags, [-1, *[1] * (len(new.shape(choices[0])) - 1)])
    new.step("SelectV2", flags, *choices, last=True)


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


RULES: Rules = {
    "MatrixBandPart": _band,
    "OneHot": _one_hot,
    "Select": _select,
    "ShapeN": _shapes,
    "SpaceToDepth": _space_to_depth,
}
