"""Biases and batch normalization, as plain sums and products."""

from ...._frozen.graph.body import attribute
from ...._frozen.graph.shapes import BATCH_NORMS
from .rewrite import Rewrite, Rules


def _has_channels_first(new: Rewrite) -> bool:
    return bool(attribute(new.old, "data_format", "s", b"").startswith(b"NC"))


def _along_channels(new: Rewrite, vector: str) -> str:
    """Shape a vector so that it broadcasts along the channels of the first operand."""
    if not _has_channels_first(new):
        return vector
    return new.apply("Reshape", vector, [-1, *[1] * (len(new.shape(new.operands[0])) - 2)])


def _bias(new: Rewrite) -> None:
    x, bias = new.operands
    new.step("AddV2", x, _along_channels(new, bias), last=True)


def _batch_norm(new: Rewrite) -> None:
    """As a scale and an offset, it can be folded. TF.js would also ignore `is_training` and `data_format`."""
    x, *_, stored = new.operands
    scale, offset, mean, variance = (_along_channels(new, one) for one in new.operands[1:])
    if is_training := attribute(new.old, "is_training", "b", True):
        mean, variance = _moments(new, x)
    epsilon = new.fraction(attribute(new.old, "epsilon", "f", 1e-4), x)
    factor = new.apply("Mul", scale, new.apply("Rsqrt", new.apply("AddV2", variance, epsilon)))
    if is_training:
        result = new.apply("AddV2", new.apply("Mul", new.apply("Sub", x, mean), factor), offset)
    else:
        shift = new.apply("Sub", offset, new.apply("Mul", mean, factor))
        result = new.apply("AddV2", new.apply("Mul", x, factor), shift)
    new.step(
        "IdentityN", result, *new.operands[3:], *[stored] * 3, last=True
    )  # Only training reads the rest.


def _moments(new: Rewrite, x: str) -> tuple[str, str]:
    axes = list(range(len(new.shape(x))))
    del axes[1 if _has_channels_first(new) else -1]
    mean = _along_channels(new, new.apply("Mean", x, axes))
    return mean, _along_channels(new, new.apply("Mean", new.apply("SquaredDifference", x, mean), axes))


RULES: Rules = {
    **dict.fromkeys(["BiasAdd", "BiasAddV1"], _bias),
    **dict.fromkeys(BATCH_NORMS, _batch_norm),
}
