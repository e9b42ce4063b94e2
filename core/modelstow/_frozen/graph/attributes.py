"""Dropping attributes that steer TensorFlow's runtime, and refusing values on which it would abort."""

import math

from ..._format.limits import ELEMENTS, RANK
from ..._text import quoted
from .. import dtypes
from .body import Body, fault
from .functions import CALL_OPS
from .schema import Message

_KEPT_HINTS = ("_lower_using_switch_merge",)
_CALL_SETTINGS = ("config", "config_proto", "executor_type")
_MOST_PARALLEL = 64
_TYPES = range(1, len(dtypes.CODES))


def clean_attributes(body: Body) -> None:
    for node in body:
        dropped = _CALL_SETTINGS if node.op in CALL_OPS else ()
        for name, value in list(node.attr.items()):
            kind = value.WhichOneof("value")
            if kind is None or name in dropped or (name.startswith("_") and name not in _KEPT_HINTS):
                del node.attr[name]
            elif name == "parallel_iterations":  # TensorFlow allocates for each.
                value.i = min(max(value.i, 1), _MOST_PARALLEL)
            elif not _is_valid(node, name, kind, value):
                raise fault(node, f"has an invalid {'value' if kind == 'list' else kind} in {quoted(name)}")
    if body.function:
        signature = body.function.signature
        for arg in (*signature.input_arg, *signature.output_arg):
            if arg.type not in _TYPES or arg.type_attr or arg.number_attr or arg.type_list_attr:
                raise fault(signature, f"is a function whose argument {quoted(arg.name)} has no fixed type")
        signature.ClearField("attr")


def _is_valid(node: Message, name: str, kind: str, value: Message) -> bool:
    if kind == "type":
        return value.type in _TYPES
    if kind == "shape":
        return _is_shape(value.shape)
    if kind == "list":
        return all(code in _TYPES for code in value.list.type) and all(map(_is_shape, value.list.shape))
    if kind == "tensor":
        shape = value.tensor.tensor_shape
        return (node.op, name) == ("Const", "value") and _is_shape(shape, 0) and not shape.unknown_rank
    return kind != "placeholder"


def _is_shape(shape: Message, least: int = -1) -> bool:
    if len(shape.dim) > (0 if shape.unknown_rank else RANK):
        return False
    sizes = [dim.size for dim in shape.dim]
    return min(sizes, default=0) >= least and math.prod(size for size in sizes if size > 0) <= ELEMENTS
