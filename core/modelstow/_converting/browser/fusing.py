"""Merging a convolution or a product with the scale, the bias and the activation after it."""

import math

import numpy as np

from ..._format.buffers import Array
from ..._frozen import dtypes
from ..._frozen.graph.body import attribute, change_op, control_inputs
from ..._frozen.graph.schema import Message
from .routine import Analysis, Routine

_FUSED = {
    "Conv2D": "_FusedConv2D",
    "DepthwiseConv2dNative": "FusedDepthwiseConv2dNative",
    "MatMul": "_FusedMatMul",
}
_ACTIVATIONS = ("Relu", "Relu6", "Elu", "Sigmoid")
_VIEWS = ("Reshape", "Squeeze", "ExpandDims")
_SUMS = ("Add", "AddV2")
_ARITHMETIC = (*_SUMS, "Sub", "Mul", "RealDiv", "Prelu")


def fuse(routine: Routine, analysis: Analysis) -> None:
    """This comes last, since TensorFlow cannot analyse the result."""
    for node in routine.body:
        if node.op in _SUMS:
            _find_prelu(routine, node, analysis)
    routine.tidy()
    readers = routine.readers()
    for node in routine.body:
        if _can_fuse(routine, node) and (channels := (analysis.shape(node.name) or [None])[-1]):
            _Chain(routine, node, channels, analysis).fuse(readers)
    routine.tidy()


def _can_fuse(routine: Routine, node: Message) -> bool:
    """The WebAssembly backend adds the wrong bias to a product of transposed matrices."""
    if node.op not in _FUSED or node.attr["T"].type != dtypes.FLOAT or control_inputs(node):
        return False
    is_transposed = attribute(node, "transpose_a", "b") or attribute(node, "transpose_b", "b")
    return not is_transposed and node.input[1] in routine.values


def _with_constant(routine: Routine, node: Message) -> tuple[str, Array] | None:
    """The operands of a node of two, if one is a constant. That one comes second."""
    if len(node.input) != 2:
        return None
    orders = [node.input[:], node.input[::-1]] if node.op in (*_SUMS, "Mul") else [node.input[:]]
    return next(((x, value) for x, other in orders if (value := routine.array(other)) is not None), None)


def _find_prelu(routine: Routine, total: Message, analysis: Analysis) -> None:
    """Keras writes `relu(x) + -a * relu(-x)`, and our importer `relu(x) + min(x, 0) * a`."""
    positive, scaled = map(routine.source, total.input[:2])
    if (positive.op, scaled.op) != ("Relu", "Mul") or (found := _with_constant(routine, scaled)) is None:
        return
    x, negative, slopes = positive.input[0], routine.source(found[0]), found[1]
    if (
        negative.op == "Relu"
        and (flipped := routine.source(negative.input[0])).op == "Neg"
        and flipped.input[0] == x
    ):
        slopes = np.asarray(-slopes)
    elif not (
        negative.op == "Minimum" and negative.input[0] == x and _is_zero(routine.array(negative.input[1]))
    ):
        return
    # The WebAssembly backend repeats the slopes along the flat tensor, and does not broadcast them.
    sizes, shape = tuple(np.trim_zeros(np.array(slopes.shape) - 1, "f") + 1), analysis.shape(x) or ()
    if sizes and sizes == shape[-len(sizes) :] and slopes.ndim <= len(shape) and slopes.dtype == np.float32:
        change_op(total, "Prelu", x, routine.add_constant(f"{total.name}/slopes", slopes.reshape(sizes)))


def _is_zero(value: Array | None) -> bool:
    return value is not None and value.shape == () and not value


class _Chain:
    """A linear op, and the steps after it that have been found to do the same to each of its channels."""

    def __init__(self, routine: Routine, linear: Message, channels: int, analysis: Analysis) -> None:
        self._routine, self._linear, self._channels, self._analysis = routine, linear, channels, analysis
        self._scale, self._bias = np.ones(channels), np.zeros(channels)
        self._activation: str | None = None
        self._slopes: Array | None = None

    def fuse(self, readers: dict[str, list[Message]]) -> None:
        end = self._linear
        while self._activation is None and len(following := readers[end.name]) == 1:
            if (step := following[0]) is None or control_inputs(step):
                break
            if self._absorb(step, end.name):
                change_op(step, "Identity", end.name)
            elif step.op not in _VIEWS or step.input[0] != end.name:
                break
            end = step
        self._write()

    def _absorb(self, step: Message, x: str) -> bool:
        """After a depthwise convolution, TF.js would lose the slope of a LeakyRelu."""
        if step.op == "LeakyRelu" and self._linear.op != "DepthwiseConv2dNative":
            self._linear.attr["leakyrelu_alpha"].f = step.attr["alpha"].f
        elif step.op not in _ACTIVATIONS:
            return self._absorb_constant(step, x)
        self._activation = step.op
        return True

    def _absorb_constant(self, step: Message, x: str) -> bool:
        found = _with_constant(self._routine, step) if step.op in _ARITHMETIC else None
        if found is None or (vector := self._for_each_channel(found[1], x)) is None:
            return False
        if step.op == "Prelu":
            self._activation, self._slopes = step.op, vector
        elif step.op in (*_SUMS, "Sub"):
            self._bias += -vector if step.op == "Sub" else vector
        elif step.op == "Mul" or vector.all():
            factor = vector if step.op == "Mul" else 1 / vector
            self._scale, self._bias = self._scale * factor, self._bias * factor
        else:
            return False
        return True

    def _for_each_channel(self, value: Array, x: str) -> Array | None:
        """A constant as a vector over the channels, which a view may have spread over its last axes."""
        shape = self._analysis.shape(x)
        if shape is None or value.ndim > len(shape) or not np.isfinite(value).all():
            return None
        for count in range(1, len(shape) + 1):
            sizes = [size or 0 for size in shape[-count:]]
            if math.prod(sizes) == self._channels:
                wanted = [*[1] * (value.ndim - count), *sizes]
                fits = all(
                    own in (1, size) for own, size in zip(value.shape[::-1], wanted[::-1], strict=False)
                )
                return np.broadcast_to(value, wanted).reshape(-1).astype(np.float64) if fits else None
        return None

    def _write(self) -> None:
        routine, linear = self._routine, self._linear
        if (self._scale != 1).any():
            linear.input[1] = routine.add_constant(f"{linear.input[1]}/scaled", self._scaled_kernel())
        if not (self._activation or self._bias.any()):
            return
        extras = {"bias": self._bias} | ({} if self._slopes is None else {"slopes": self._slopes})
        for name, vector in extras.items():
            linear.input.append(routine.add_constant(f"{linear.name}/{name}", vector.astype(np.float32)))
        linear.attr["num_args"].i = len(extras)
        linear.attr["fused_ops"].list.s[:] = [step.encode() for step in ("BiasAdd", self._activation) if step]
        linear.op = _FUSED[linear.op]

    def _scaled_kernel(self) -> Array:
        kernel = np.asarray(self._routine.values[self._linear.input[1]])
        factors = self._scale.astype(np.float32)
        if self._linear.op == "DepthwiseConv2dNative":
            factors = factors.reshape(kernel.shape[-2:])
        scaled: Array = kernel * factors
        scaled.flags.writeable = False
        return scaled
