"""Steering around the forms of convolutions and pools that TensorFlow's CPU kernels refuse."""

import math

from ..._text import quoted
from .body import Body, attribute, fault, integers_in
from .expansion import Expansion
from .schema import Message

_DEPTHWISE = "DepthwiseConv2dNative"
_TRANSPOSED = ("Conv2DBackpropInput", "Conv3DBackpropInputV2")
_SPATIAL = (
    *("Conv2D", "Conv3D", _DEPTHWISE, *_TRANSPOSED),
    *("MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D", "DepthToSpace", "SpaceToDepth"),
)
_UNDILATED = (_DEPTHWISE, "Conv3D", *_TRANSPOSED)
_MOST_SPREAD = 1024


def replace_unsupported_forms(body: Body) -> None:
    """Rewrite the nodes that would meet such a kernel, into nodes that compute the same."""
    for node in body:
        if has_channels_first(node):
            channels_last(Expansion(body, node))
    for node in body:
        if node.op == _DEPTHWISE and len(set(integers_in(node, "strides")[1:3])) > 1:
            _as_groups(Expansion(body, node))
        elif node.op == _DEPTHWISE and attribute(node, "padding", "s") == b"EXPLICIT":
            _pad_first(Expansion(body, node))
    for node in body:
        if node.op in _UNDILATED and set(integers_in(node, "dilations")) - {1}:
            undilate(Expansion(body, node))


def has_channels_first(node: Message) -> bool:
    return node.op in _SPATIAL and attribute(node, "data_format", "s") in (b"NCHW", b"NCDHW")


def channels_last(new: Expansion) -> None:
    """TensorFlow's CPU kernels refuse NCHW, which TF.js runs."""
    rank = len(new.old.attr["data_format"].s)
    order = [0, *range(2, rank), 1]
    is_transposed = new.old.op in _TRANSPOSED
    operands = new.inputs(3 if is_transposed else 2 if "Conv" in new.old.op else 1)
    place = 2 if is_transposed else 0
    x = operands[place]
    operands[place] = new.step("Transpose", x, new.integers(order, x)).name
    if is_transposed:
        operands[0] = new.step("Gather", operands[0], new.integers(order, x)).name
    node = new.step(new.old.op, *operands, keep=new.old.attr)
    node.attr["data_format"].s = b"NHWC" if rank == 4 else b"NDHWC"
    for name, width in {"strides": 1, "dilations": 1, "ksize": 1, "explicit_paddings": 2}.items():
        if name in node.attr and len(sizes := node.attr[name].list.i) == width * rank:
            sizes[:] = [size for axis in order for size in sizes[width * axis : width * (axis + 1)]]
    new.step("Transpose", node.name, new.integers([0, rank - 1, *range(1, rank - 1)], x), last=True)


def _as_groups(new: Expansion) -> None:
    """TensorFlow's depthwise kernel takes one stride for both axes. A group for each channel is the same."""
    x, weights = new.inputs(2)
    window = new.step("Slice", new.step("Shape", weights).name, new.integers([0], x), new.integers([2], x))
    sizes = new.step("ConcatV2", window.name, new.integers([1, -1], x), new.integers(0, x))
    grouped = new.step("Conv2D", x, new.step("Reshape", weights, sizes.name).name, keep=new.old.attr)
    new.step("Snapshot", grouped.name, last=True)  # Fused with a bias, it would refuse groups.


def _pad_first(new: Expansion) -> None:
    """oneDNN fuses a depthwise convolution with its bias, and then aborts on explicit padding."""
    x, weights = new.inputs(2)
    sizes = integers_in(new.old, "explicit_paddings")
    if len(sizes) != 8 or not 0 <= min(sizes) <= max(sizes) <= _MOST_SPREAD:
        raise fault(new.old, f"has the invalid explicit_paddings {quoted(sizes)}")
    paddings = new.integers([sizes[at : at + 2] for at in range(0, 8, 2)], x)
    padded = new.step("Pad", x, paddings, keep=("T",))
    node = new.step(
        new.old.op, padded.name, weights, last=True, keep=set(new.old.attr) - {"explicit_paddings"}
    )
    node.attr["padding"].s = b"VALID"


def undilate(new: Expansion) -> None:
    """Only Conv2D's kernel always takes `dilations`, so spread the filter out with zeros."""
    x, weights, *others = new.inputs(3 if new.old.op in _TRANSPOSED else 2)
    rank = 5 if "3D" in new.old.op else 4
    rates = integers_in(new.old, "dilations")
    if len(rates) != rank or not 1 <= min(rates) <= max(rates) <= _MOST_SPREAD:
        raise fault(new.old, f"has the invalid dilations {quoted(rates)}")
    rates = rates[1:-1]
    stack = new.step("ExpandDims", weights, new.integers(0, x))
    padded = new.step("Pad", stack.name, new.integers([[0, math.prod(rates) - 1], *[[0, 0]] * rank], x))
    crops = new.integers([[0, rate - 1] for rate in rates], x)
    spread = new.step("BatchToSpaceND", padded.name, new.integers(rates, x), crops)
    kernel = new.step("Squeeze", spread.name)
    kernel.attr["squeeze_dims"].list.i.append(0)
    new.step(new.old.op, x, kernel.name, *others, last=True, keep=set(new.old.attr) - {"dilations"})
