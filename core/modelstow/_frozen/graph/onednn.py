"""Keeping TensorFlow's oneDNN passes from the patterns on which they abort or compute something else.

Whether oneDNN is on depends on the processor and on the user, so every graph is treated alike.
"""

import math

from .. import dtypes
from .body import Body, attribute, control_inputs, data_inputs
from .expansion import Expansion
from .schema import Message
from .shapes import BATCH_NORMS, Shapes, sources_of, value_of

_TYPES = [dtypes.CODES[name] for name in ("DT_FLOAT", "DT_HALF", "DT_BFLOAT16")]
_ACTIVATION_FACTORS = (1 / 6, math.sqrt(1 / 2), math.sqrt(2 / math.pi), 0.044715)
_MOST_SOFTMAX_AXES = 5


def steer_onednn(body: Body) -> None:
    shapes = Shapes(body)
    for node in body:
        match node.op:
            case "Pad" if attribute(node, "T", "type", dtypes.FLOAT) in _TYPES:
                _hide_pad(Expansion(body, node))
            case "Mul" if any(map(_is_rounded_factor, _factors(body, node))):
                _hide_product(node)
            case "Mul" if _scales_a_norm_unevenly(body, node, shapes):
                _hide_product(node)
            case "Maximum":
                _hide_steep_slopes(body, node)
            case "BiasAdd" if _follows_waiting_convolution(body, node):
                _hide_bias(Expansion(body, node))
            case "Relu" if body.function and _follows_batch_norm(body, node):
                _hide_operand(Expansion(body, node))  # As one op, the two have no kernel in a function.
            case "Rsqrt" if _follows_variance(body, node):
                _hide_operand(Expansion(body, node))
            case "Softmax" if any((shapes.rank_of(x) or 0) > _MOST_SOFTMAX_AXES for x in data_inputs(node)):
                _hide_softmax(Expansion(body, node))


def _hide_pad(new: Expansion) -> None:
    """oneDNN's graph pass merges a Pad into a convolution even if it is added to the result, and crashes."""
    x, paddings = new.inputs(2)
    # Completion widens this zero to the type of x, whatever that is.
    zero = new.step("Cast", new.integers(0, x))
    zero.attr["DstT"].type = attribute(new.old, "T", "type", dtypes.CODES["DT_BOOL"])
    new.step("PadV2", x, paddings, zero.name, last=True, keep=("T", "Tpaddings"))


def _hide_product(node: Message) -> None:
    node.op = "MulNoNan"  # the same product, unless a factor is zero and the other is not finite


def _factors(body: Body, product: Message) -> list[float]:
    """The operands that are one constant float."""
    values = [value_of(body, operand, most=1) for operand in data_inputs(product)]
    return [float(one[0]) for one in values if one is not None and one.size and one.dtype.kind == "f"]


def _is_rounded_factor(value: float) -> bool:
    """oneDNN takes a near miss for hard swish or GELU, which moves a float16 model away from TF.js."""
    return any(1e-6 < abs(value - factor) < 1e-2 * factor for factor in _ACTIVATION_FACTORS)


def _hide_steep_slopes(body: Body, maximum: Message) -> None:
    """oneDNN takes max(x, a * x) for LeakyRelu, which it is only when a is at most 1."""
    for node in sources_of(body, maximum):
        if node.op == "Mul" and any(factor > 1 for factor in _factors(body, node)):
            _hide_product(node)


def _follows_waiting_convolution(body: Body, bias: Message) -> bool:
    """oneDNN's graph pass merges Conv2D with BiasAdd, and aborts if either has a control input."""
    convolution = next(iter(sources_of(body, bias)), None)
    if convolution is None or convolution.op != "Conv2D":
        return False
    sources = sources_of(body, convolution) + sources_of(body, bias)
    # Constant folding reads past an IdentityN, and leaves a control input in its place.
    will_wait = any(source.op == "IdentityN" for source in sources)
    return will_wait or bool(control_inputs(convolution) or control_inputs(bias))


def _follows_batch_norm(body: Body, node: Message) -> bool:
    return any(source.op in BATCH_NORMS for source in sources_of(body, node))


def _follows_variance(body: Body, root: Message) -> bool:
    """oneDNN's normalizations may ignore epsilon, misread a scale that broadcasts, or abort if empty."""
    return any(term.op == "Mean" for total in sources_of(body, root) for term in sources_of(body, total))


def _scales_a_norm_unevenly(body: Body, product: Message, shapes: Shapes) -> bool:
    """Keras 2 normalizes a layer with a reshaped batch norm. oneDNN then takes any scale for a whole row."""
    reshapes = [source for source in sources_of(body, product) if source.op == "Reshape"]
    if not any(_follows_batch_norm(body, reshape) for reshape in reshapes):
        return False
    return not any(shapes.rank_of(one) == 1 and shapes.of(one) != (1,) for one in data_inputs(product))


def _hide_operand(new: Expansion) -> None:
    new.step(new.old.op, new.step("Snapshot", *new.inputs(1)).name, last=True, keep=new.old.attr)


def _hide_softmax(new: Expansion) -> None:
    new.step("Exp", new.step("LogSoftmax", *new.inputs(1)).name, last=True)


def _hide_bias(new: Expansion) -> None:
    x, bias = new.inputs(2)
    if attribute(new.old, "data_format", "s") == b"NCHW":
        bias = new.step("Reshape", bias, new.integers([-1, 1, 1], bias)).name
    new.step("AddV2", x, bias, last=True, keep=("T",))
