"""Spelling TF.js's own ops, and fused ones, in TensorFlow's standard ops.

TensorFlow fuses again what its kernels can run. New nodes get their types from `completion`.
"""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..._text import listing, quoted
from .. import dtypes
from ..errors import UnsupportedModelError
from .body import Body, attribute, become, control_inputs, data_inputs, fault
from .schema import Message, NodeDef

_CONVOLUTION = ("T", "strides", "padding", "explicit_paddings", "data_format", "dilations")
_PRODUCT = ("T", "transpose_a", "transpose_b")
_SPATIAL = ("Conv2D", "DepthwiseConv2dNative", "MaxPool", "AvgPool")
_MOST_DILATED = 256
_ACTIVATIONS = ("Relu", "Relu6", "Elu", "Sigmoid", "Tanh")
_EXTRA_INPUTS = {"BiasAdd": 1, "Prelu": 1, "NoOp": 0, "LeakyRelu": 0, **dict.fromkeys(_ACTIVATIONS, 0)}


class _Expansion:
    """Replaces one node with several. The last takes over its name."""

    def __init__(self, body: Body, node: Message) -> None:
        self._body, self._node = body, node
        self.old = NodeDef()
        self.old.CopyFrom(node)

    def inputs(self, count: int) -> list[str]:
        if len(inputs := data_inputs(self.old)) != count:
            raise fault(self.old, f"has {len(inputs)} inputs, but its {self.old.op} takes {count}")
        return inputs

    def step(self, op: str, *inputs: str, last: bool = False, keep: Collection[str] = ()) -> Message:
        if last:
            become(node := self._node, op, *inputs)
        else:
            node = self._body.add(f"{self.old.name}/{op}", op, *inputs, *control_inputs(self.old))
        for name in keep:
            if name in self.old.attr:
                node.attr[name].CopyFrom(self.old.attr[name])
        return node

    def integers(self, value: ArrayLike, anchor: str) -> str:
        """Depending on `anchor` puts the constant in the same TensorFlow 1 loop."""
        node = self.step("Const", f"^{anchor.partition(':')[0]}")
        tensor = node.attr["value"].tensor
        node.attr["dtype"].type = tensor.dtype = dtypes.INT32
        tensor.int_val.extend(np.ravel(value).tolist())
        for size in np.shape(value):
            tensor.tensor_shape.dim.add(size=size)
        return str(node.name)


def _unfuse(op: str, attributes: Collection[str], new: _Expansion) -> None:
    listed = attribute(new.old, "fused_ops", "list")
    steps = [step.decode(errors="replace") for step in listed.s] if listed else []
    if unknown := set(steps) - set(_EXTRA_INPUTS):
        raise UnsupportedModelError(f"the model fuses {listing(sorted(unknown))} into {op}", unknown)
    steps = [step for step in steps if step != "NoOp"]
    x, weights, *extras = new.inputs(2 + sum(_EXTRA_INPUTS[step] for step in steps))
    node = new.step(op, x, weights, last=not steps, keep=attributes)
    for left, step in zip(reversed(range(len(steps))), steps, strict=True):
        if step == "BiasAdd":
            node = new.step(step, node.name, extras.pop(0), last=not left, keep=("T", "data_format"))
        elif step == "Prelu":
            node = _prelu_of(new, node.name, extras.pop(0), last=not left)
        else:
            node = new.step(step, node.name, last=not left, keep=("T",))
            if step == "LeakyRelu":
                node.attr["alpha"].f = attribute(new.old, "leakyrelu_alpha", "f", 0.2)


def _prelu_of(new: _Expansion, x: str, alpha: str, last: bool) -> Message:
    # L2Loss merely gives a scalar of the right type, which a Prelu node does not state.
    zero = new.step("ZerosLike", new.step("L2Loss", alpha).name)
    negative = new.step("Mul", new.step("Minimum", x, zero.name).name, alpha)
    return new.step("AddV2", new.step("Relu", x).name, negative.name, last=last)


def _prelu(new: _Expansion) -> None:
    x, alpha = new.inputs(2)
    _prelu_of(new, x, alpha, last=True)


def _depthwise(new: _Expansion) -> None:
    new.step("DepthwiseConv2dNative", *new.inputs(2), last=True, keep=_CONVOLUTION)


def _conv1d(new: _Expansion) -> None:
    x, weights = new.inputs(2)
    image = new.step("ExpandDims", x, new.integers(1, x))
    kernel = new.step("ExpandDims", weights, new.integers(0, x))
    node = new.step("Conv2D", image.name, kernel.name, keep=("T", "padding"))
    node.attr["strides"].list.i[:] = [1, 1, attribute(new.old, "stride", "i", 1), 1]
    node.attr["dilations"].list.i[:] = [1, 1, attribute(new.old, "dilation", "i", 1), 1]
    new.step("Squeeze", node.name, last=True).attr["squeeze_dims"].list.i.append(1)


def _fill(value: int, new: _Expansion) -> None:
    (shape,) = new.inputs(1)
    element = new.step("Cast", new.integers(value, shape))
    element.attr["DstT"].type = attribute(new.old, "T", "type", dtypes.FLOAT)
    new.step("Fill", shape, element.name, last=True)


def _channels_last(new: _Expansion) -> None:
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


def _undilate(new: _Expansion) -> None:
    """TensorFlow's depthwise kernel refuses `dilations`, so spread the filter out with zeros."""
    x, weights = new.inputs(2)
    rates = list(new.old.attr["dilations"].list.i)
    if len(rates) != 4 or not 1 <= min(rates) <= max(rates) <= _MOST_DILATED:
        raise fault(new.old, f"has the invalid dilations {quoted(rates)}")
    rows, columns = rates[1:3]
    stack = new.step("ExpandDims", weights, new.integers(0, x))
    padded = new.step("Pad", stack.name, new.integers([[0, rows * columns - 1], *[[0, 0]] * 4], x))
    crops = new.integers([[0, rows - 1], [0, columns - 1]], x)
    spread = new.step("BatchToSpaceND", padded.name, new.integers([rows, columns], x), crops)
    kernel = new.step("Squeeze", spread.name)
    kernel.attr["squeeze_dims"].list.i.append(0)
    new.step(new.old.op, x, kernel.name, last=True, keep=set(new.old.attr) - {"dilations"})


def _silence(new: _Expansion) -> None:
    new.step("Identity", *data_inputs(new.old)[:1], last=True, keep=("T",))


REWRITES: dict[str, Callable[[_Expansion], None]] = {
    "_FusedConv2D": partial(_unfuse, "Conv2D", _CONVOLUTION),
    "_FusedMatMul": partial(_unfuse, "MatMul", _PRODUCT),
    "_FusedDepthwiseConv2dNative": partial(_unfuse, "DepthwiseConv2dNative", _CONVOLUTION),
    "FusedDepthwiseConv2dNative": partial(_unfuse, "DepthwiseConv2dNative", _CONVOLUTION),
    "Prelu": _prelu,
    "DepthwiseConv2d": _depthwise,
    "Conv1D": _conv1d,
    "Ones": partial(_fill, 1),
    "Zeros": partial(_fill, 0),
    "Print": _silence,  # it would write the model's own text to the terminal
}


def rewrite_ops(body: Body) -> None:
    for node in body:
        if node.op in REWRITES:
            REWRITES[node.op](_Expansion(body, node))
    for node in body:
        if node.op in _SPATIAL and attribute(node, "data_format", "s") == b"NCHW":
            _channels_last(_Expansion(body, node))
    for node in body:
        rates = attribute(node, "dilations", "list") if node.op == "DepthwiseConv2dNative" else None
        if rates and set(rates.i) - {1}:
            _undilate(_Expansion(body, node))
