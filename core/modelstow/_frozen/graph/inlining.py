"""Putting constants' values in the GraphDef, or beside it.

TensorFlow copies a GraphDef's values several times as it optimizes, and refuses more than 2 GiB. A
variable shares the array's memory, and unlike a fed placeholder it can be read in loops and functions.
"""

from collections.abc import Sequence

from ..._format.strings import StringTensor
from .body import Body, change_op, control_inputs
from .constants import Constant
from .program import Assignment
from .schema import MESSAGES, Message

_SMALL = 64 << 10
_SMALL_TOTAL = 16 << 20
_FILTERS_TOTAL = 1 << 30
_VALUE_FIELDS = [name for name in MESSAGES["TensorProto"] if name not in ("dtype", "tensor_shape")]


def split(constants: Sequence[Constant], bodies: Sequence[Body]) -> tuple[list[Constant], list[Constant]]:
    """Return those to inline, and those to keep in variables."""
    convolves = any("Conv" in node.op for body in bodies for node in body)
    inlined: list[Constant] = []
    others: list[Constant] = []
    total = 0
    for constant in sorted(constants, key=lambda constant: constant.value.nbytes):
        size = constant.value.nbytes
        # TensorFlow folds shapes and axes only if they are constants. With oneDNN, a convolution whose
        # filter is not one runs hundreds of times slower.
        is_filter = convolves and constant.value.ndim >= 3
        if total + size <= (_FILTERS_TOTAL if is_filter else _SMALL_TOTAL if size < _SMALL else -1):
            inlined.append(constant)
            total += size
        else:
            others.append(constant)
    return inlined, others


def inline(constant: Constant) -> None:
    tensor = constant.node.attr["value"].tensor
    for name in _VALUE_FIELDS:
        tensor.ClearField(name)
    if isinstance(constant.value, StringTensor):
        tensor.string_val.extend(constant.value.bytes())
    else:
        tensor.tensor_content = constant.value.tobytes()


def to_variable(constant: Constant, number: int, main: Body) -> Assignment:
    node, name = constant.node, f"modelstow/weight_{number}"
    tensor = node.attr["value"].tensor
    handle = constant.body.add(f"{name}/handle", "VarHandleOp", *control_inputs(node))
    own_handle = main.add(f"{name}/handle", "VarHandleOp")
    placeholder = main.add(f"{name}/value", "Placeholder")
    target = main.add(f"{name}/assign", "AssignVariableOp", own_handle.name, placeholder.name)
    for one in (handle, own_handle):
        one.attr["shared_name"].s = name.encode()
        _copy_shape(tensor, one)
    for one in (handle, own_handle, placeholder, target):
        one.attr["dtype"].type = tensor.dtype
    change_op(node, "ReadVariableOp", handle.name)
    node.attr["dtype"].type = target.attr["dtype"].type
    return Assignment(placeholder.name, target.name, constant.value)


def _copy_shape(tensor: Message, node: Message) -> None:
    node.attr["shape"].shape.SetInParent()
    node.attr["shape"].shape.MergeFrom(tensor.tensor_shape)
