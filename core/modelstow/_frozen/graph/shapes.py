"""What a graph itself says of its tensors' shapes, before TensorFlow has seen it.

TensorFlow infers more, but only for a graph that it accepts.
"""

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from ..._format.buffers import Array
from ..._format.limits import RANK
from .. import dtypes
from .body import Body, attribute, data_inputs, in_order, node_of
from .schema import Message

type Shape = tuple[int | None, ...] | None
"""None stands for any size, or for any shape at all."""

IMAGE_RANKS = {
    **dict.fromkeys(["Conv2D", "DepthwiseConv2dNative", "Dilation2D", "AvgPool", "MaxPool", "LRN"], 4),
    **dict.fromkeys(["ResizeBilinear", "ResizeNearestNeighbor"], 4),
    **dict.fromkeys(["Conv3D", "AvgPool3D", "MaxPool3D"], 5),
}
"""The ops that take a batch of images or volumes first, and its rank."""

BATCH_NORMS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")

_STATISTICS = ("batch_", "reserve_")  # how the names of a batch norm's other outputs begin
_SAME_SHAPE = """
    Abs Cast ClipByValue Dequantize Elu Enter Erf Exp FakeQuantWithMinMaxVars FusedBatchNorm FusedBatchNormV2
    FusedBatchNormV3 Identity LeakyRelu Log LogSoftmax Neg ReadVariableOp Relu Relu6 Rsqrt Selu Sigmoid
    Snapshot Softmax Softplus Sqrt Square StopGradient Tanh
"""
_SAME_RANK = "BatchToSpaceND ConcatV2 MirrorPad Pad PadV2 Slice SpaceToBatchND Tile Transpose"
_BROADCASTING = """
    Add AddV2 BiasAdd Div Equal Greater GreaterEqual Less LessEqual Maximum Minimum Mul MulNoNan NotEqual Pow
    RealDiv SelectV2 SquaredDifference Sub
"""
_FAMILIES = {
    op: family
    for family, ops in {
        "same shape": _SAME_SHAPE,
        "same rank": _SAME_RANK,
        "broadcasting": _BROADCASTING,
        "product": "MatMul BatchMatMul BatchMatMulV2",
        "image": " ".join(IMAGE_RANKS),
    }.items()
    for op in ops.split()
}


class Shapes:
    """The shapes of one body's tensors. Rewriting a node keeps its shape, so they stay true."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._known: dict[str, Shape] = {}
        self._seen: set[str] = set()

    def of(self, reference: str) -> Shape:
        for node in in_order(self._body, [node_of(reference)], self._seen):
            shape = self._infer(node)
            self._known[node.name] = shape if len(shape or ()) <= RANK else None
        return self._lookup(reference)

    def rank_of(self, reference: str) -> int | None:
        shape = self.of(reference)
        return None if shape is None else len(shape)

    def _lookup(self, reference: str) -> Shape:
        name, *port = reference.split(":")
        is_first = not port or (port[-1] == "0" and (len(port) == 1 or not port[0].startswith(_STATISTICS)))
        return self._known.get(name) if is_first else None

    def _infer(self, node: Message) -> Shape:
        if node.op == "Const":
            return sizes_of(node.attr["value"].tensor.tensor_shape)
        if node.op in ("Placeholder", "VarHandleOp"):
            shape = sizes_of(node.attr["shape"].shape) if "shape" in node.attr else None
            return shape or None  # Old graphs write an unknown shape as they write a scalar's.
        inputs = data_inputs(node)
        if not (operands := list(map(self._lookup, inputs))):
            return None
        first = operands[0]
        match _FAMILIES.get(node.op, node.op), operands:
            case "same shape", _:
                return first
            case "same rank", _ if first is not None:
                return _of_rank(len(first))
            case "broadcasting", _ if attribute(node, "data_format", "s") != b"NCHW":
                return _broadcast(operands)
            case "product", [_, second]:
                return _product(node, first, second)
            case "image", _:
                return _image(node, first, operands[-1])
            case "Reshape", [_, (int(rank),)] if rank <= RANK:
                return _of_rank(rank)
            case "Pack", [(), *_]:
                return (len(operands),)
            case "ExpandDims" | "Pack", _ if first is not None:
                return _of_rank(len(first) + 1)
            case "Squeeze", _ if first and (axes := attribute(node, "squeeze_dims", "list")) and axes.i:
                return _of_rank(len(first) - len(axes.i))
            case "Einsum", _ if b"." not in (equation := attribute(node, "equation", "s", b".")):
                return _of_rank(len(equation.partition(b"->")[2].strip()))
        return None


def sizes_of(shape: Message) -> Shape:
    return None if shape.unknown_rank else tuple(None if dim.size < 0 else dim.size for dim in shape.dim)


def origin_of(body: Body, reference: str) -> Message | None:
    """The node that computes a tensor, looking through Identity nodes. None for a function's argument."""
    node = body.nodes.get(node_of(reference))
    for _ in body.nodes:
        if node is None or node.op != "Identity" or not (inputs := data_inputs(node)):
            break
        node = body.nodes.get(node_of(inputs[0]))
    return node


def sources_of(body: Body, node: Message) -> list[Message]:
    """The nodes that compute a node's operands."""
    origins = [origin_of(body, operand) for operand in data_inputs(node)]
    return [origin for origin in origins if origin is not None]


def value_of(body: Body, reference: str, most: int = RANK) -> Array | None:
    """The flat values of a constant of floats or integers, if it has no more than `most`."""
    node = origin_of(body, reference)
    if node is None or node.op != "Const":
        return None
    tensor = node.attr["value"].tensor
    listed = {
        dtypes.FLOAT: tensor.float_val,
        dtypes.INT32: tensor.int_val,
        dtypes.CODES["DT_INT64"]: tensor.int64_val,
    }
    count = math.prod(dim.size for dim in tensor.tensor_shape.dim)
    if tensor.dtype not in listed or count > most:
        return None
    if tensor.tensor_content:
        return np.frombuffer(tensor.tensor_content, dtypes.NUMPY[tensor.dtype])
    values = list(listed[tensor.dtype]) or [0]
    return np.array((values + values[-1:] * count)[:count], dtypes.NUMPY[tensor.dtype])


def _of_rank(rank: int, last: int | None = None) -> Shape:
    return (*[None] * (rank - 1), last) if rank > 0 else ()


def _broadcast(operands: Sequence[Shape]) -> Shape:
    backwards = [shape[::-1] for shape in operands if shape is not None]
    if len(backwards) < len(operands):
        return None
    result = []
    for sizes in zip_longest(*backwards, fillvalue=1):
        stretched = set(sizes) - {1, None}
        result.append(stretched.pop() if stretched else None if None in sizes else 1)
    return tuple(reversed(result))


def _product(node: Message, first: Shape, second: Shape) -> Shape:
    if node.op != "MatMul" and (first is None or second is None):
        return None
    is_transposed = attribute(node, "transpose_b", "b") or attribute(node, "adj_y", "b")
    columns = second[-2 if is_transposed else -1] if second and len(second) >= 2 else None
    return _of_rank(max(2, len(first or ()), len(second or ())), columns)


def _image(node: Message, image: Shape, kernel: Shape) -> Shape:
    rank = len(image) if image else IMAGE_RANKS[node.op]
    channels_last = not attribute(node, "data_format", "s", b"").startswith(b"NC")
    match kernel:
        case [*_, int(inner), int(outer)] if "Conv" in node.op and channels_last:
            return _of_rank(rank, inner * outer if node.op == "DepthwiseConv2dNative" else outer)
    return _of_rank(rank)
