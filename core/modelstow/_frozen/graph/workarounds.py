"""Steering around what TensorFlow's CPU kernels refuse or get wrong."""

import math
import struct

from ..._text import quoted
from .. import dtypes
from .body import Body, attribute, data_inputs, fault, node_of
from .expansion import Expansion
from .schema import Message

_SPATIAL = ("Conv2D", "DepthwiseConv2dNative", "MaxPool", "AvgPool")
_MOST_SPREAD = 1024
_ACTIVATION_FACTORS = (1 / 6, math.sqrt(1 / 2), math.sqrt(2 / math.pi), 0.044715)


def replace_unsupported_forms(body: Body) -> None:
    """Rewrite the nodes that would meet such a kernel, into nodes that compute the same."""
    for node in body:
        if node.op in _SPATIAL and attribute(node, "data_format", "s") == b"NCHW":
            _channels_last(Expansion(body, node))
    for node in body:
        if node.op == "DepthwiseConv2dNative" and attribute(node, "padding", "s") == b"EXPLICIT":
            _pad_first(Expansion(body, node))
    for node in body:
        rates = attribute(node, "dilations", "list") if node.op == "DepthwiseConv2dNative" else None
        if rates and set(rates.i) - {1}:
            _undilate(Expansion(body, node))
        elif node.op == "Pad" and attribute(node, "T", "type") == dtypes.FLOAT:
            _hide_pad(Expansion(body, node))
        elif node.op == "Mul" and any(
            _is_rounded_factor(body.nodes.get(node_of(x))) for x in data_inputs(node)
        ):
            node.op = "MulNoNan"  # the same product, unless a factor is zero and the other is not finite


def _is_rounded_factor(node: Message | None) -> bool:
    """oneDNN takes a near miss for hard swish or GELU, which moves a float16 model away from TF.js."""
    if node is None or node.op != "Const":
        return False
    tensor = node.attr["value"].tensor
    if tensor.dtype != dtypes.FLOAT or any(dim.size != 1 for dim in tensor.tensor_shape.dim):
        return False
    (value,) = (
        struct.unpack("<f", tensor.tensor_content) if tensor.tensor_content else tensor.float_val or [0]
    )
    return any(1e-6 < abs(value - factor) < 1e-2 * factor for factor in _ACTIVATION_FACTORS)


def _channels_last(new: Expansion) -> None:
    """TensorFlow's CPU kernels refuse NCHW, which TF.js runs."""
    order = [0, 2, 3, 1]
    x, *others = new.inputs(1 if new.old.op.endswith("Pool") else 2)
    image = new.step("Transpose", x, new.integers(order, x))
    node = new.step(new.old.op, image.name, *others, keep=new.old.attr)
    node.attr["data_format"].s = b"NHWC"
    for name, width in {"strides": 1, "dilations": 1, "ksize": 1, "explicit_paddings": 2}.items():
        if name in node.attr and len(sizes := node.attr[name].list.i) == width * len(order):
            sizes[:] = [size for axis in order for size in sizes[width * axis : width * (axis + 1)]]
    new.step("Transpose", node.name, new.integers([0, 3, 1, 2], x), last=True)


def _pad_first(new: Expansion) -> None:
    """oneDNN fuses a depthwise convolution with its bias, and then aborts on explicit padding."""
    x, weights = new.inputs(2)
    sizes = list(new.old.attr["explicit_paddings"].list.i)
    if len(sizes) != 8 or not 0 <= min(sizes) <= max(sizes) <= _MOST_SPREAD:
        raise fault(new.old, f"has the invalid explicit_paddings {quoted(sizes)}")
    paddings = new.integers([sizes[at : at + 2] for at in range(0, 8, 2)], x)
    padded = new.step("Pad", x, paddings, keep=("T",))
    node = new.step(
        new.old.op, padded.name, weights, last=True, keep=set(new.old.attr) - {"explicit_paddings"}
    )
    node.attr["padding"].s = b"VALID"


def _undilate(new: Expansion) -> None:
    """TensorFlow's depthwise kernel refuses `dilations`, so spread the filter out with zeros."""
    x, weights = new.inputs(2)
    rates = list(new.old.attr["dilations"].list.i)
    if len(rates) != 4 or not 1 <= min(rates) <= max(rates) <= _MOST_SPREAD:
        raise fault(new.old, f"has the invalid dilations {quoted(rates)}")
    rows, columns = rates[1:3]
    stack = new.step("ExpandDims", weights, new.integers(0, x))
    padded = new.step("Pad", stack.name, new.integers([[0, rows * columns - 1], *[[0, 0]] * 4], x))
    crops = new.integers([[0, rows - 1], [0, columns - 1]], x)
    spread = new.step("BatchToSpaceND", padded.name, new.integers([rows, columns], x), crops)
    kernel = new.step("Squeeze", spread.name)
    kernel.attr["squeeze_dims"].list.i.append(0)
    new.step(new.old.op, x, kernel.name, last=True, keep=set(new.old.attr) - {"dilations"})


def _hide_pad(new: Expansion) -> None:
    """oneDNN's graph pass merges a Pad into a convolution even if it is added to the result, and crashes."""
    x, paddings = new.inputs(2)
    zero = new.step("Cast", new.integers(0, x))
    zero.attr["DstT"].type = dtypes.FLOAT
    new.step("PadV2", x, paddings, zero.name, last=True, keep=("T", "Tpaddings"))
