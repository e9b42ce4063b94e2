"""Matching each Const with its value. TensorFlow aborts on one that does not fit its node."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._errors import CorruptModelError
from ..._format.buffers import Array, allocate, frozen_copy, view_as
from ..._format.coercion import Tensor
from ..._format.strings import StringTensor
from ..._text import listing, quoted
from .. import dtypes
from . import limits
from .body import Body, attribute, data_inputs, fault
from .schema import Message

_STRING_BYTES = 24
# For each type: the bytes in an element, and the field that lists elements one by one.
_STORAGE = {
    dtypes.CODES[f"DT_{name}"]: (size, field)
    for field, sizes in {
        "float_val": {"FLOAT": 4},
        "double_val": {"DOUBLE": 8},
        "half_val": {"HALF": 2, "BFLOAT16": 2},
        "int_val": {"INT8": 1, "UINT8": 1, "INT16": 2, "UINT16": 2, "INT32": 4}
        | {"QINT8": 1, "QUINT8": 1, "QINT16": 2, "QUINT16": 2, "QINT32": 4},
        "int64_val": {"INT64": 8},
        "uint32_val": {"UINT32": 4},
        "uint64_val": {"UINT64": 8},
        "bool_val": {"BOOL": 1},
        "scomplex_val": {"COMPLEX64": 8},
        "dcomplex_val": {"COMPLEX128": 16},
        "string_val": {"STRING": _STRING_BYTES},
    }.items()
    for name, size in sizes.items()
}


@dataclass(frozen=True)
class Constant:
    """A Const node, and the value that it is to have."""

    body: Body
    node: Message
    value: Tensor
    """Of the node's type and shape."""


def match_constants(bodies: Sequence[Body], weights: Mapping[str, Tensor]) -> list[Constant]:
    """Check every Const, and return those whose values the graph does not list itself."""
    constants = []
    blank: dict[str, int] = {}
    implied = 0
    for body, node in [(one, node) for one in bodies for node in one if node.op == "Const"]:
        weight = weights.get(node.name)
        tensor = _declare(node, weight)
        size, field = _STORAGE[tensor.dtype]
        count = math.prod(shape_of(tensor))
        content, listed = tensor.tensor_content, getattr(tensor, field)
        # A function's constant that kept its value was not renamed, so a weight of that name is another's.
        if weight is not None and not (body.function and (content or listed)):
            constants.append(Constant(body, node, _fit(weight, node, tensor)))
        elif content:
            if tensor.dtype == dtypes.STRING or len(content) != count * size:
                raise fault(node, f"holds {len(content)} bytes, which are not {_describe(tensor)}")
            if tensor.dtype in dtypes.NUMPY:
                array = np.frombuffer(content, dtypes.NUMPY[tensor.dtype]).reshape(shape_of(tensor))
                constants.append(Constant(body, node, frozen_copy(array)))
        else:
            given, odd = divmod(len(listed), 2 if "complex" in field else 1)
            if given > count or odd:
                raise fault(node, f"lists {len(listed)} values, which are not {_describe(tensor)}")
            # TensorFlow repeats the last value, or zero, to fill the shape.
            repeated = len(listed[-1]) if listed and tensor.dtype == dtypes.STRING else 0
            implied += (count - given) * (size + repeated)
            if count and not given:
                blank[node.name] = count
    if blank and (weights or not _omits_zeros(bodies[0], max(blank.values()))):
        hint = "it may be partly loaded" if weights else "its weights manifest may be missing"
        raise CorruptModelError(f"the model has no weights for the constants {listing(blank)}; {hint}")
    limits.check(implied, limits.IMPLIED_BYTES, "bytes in constants that repeat a value")
    return constants


def _omits_zeros(main: Body, largest_blank: int) -> bool:
    """Return whether a constant without values means zeros, rather than a weight that is missing.

    A plain GraphDef may leave zeros out. A converter moves every value to the shards; those of 2018
    kept scalars in the graph.
    """
    tensors = [node.attr["value"].tensor for node in main if node.op == "Const"]
    if any(tensor.tensor_content for tensor in tensors):
        return True
    return largest_blank == 1 and any(getattr(tensor, _STORAGE[tensor.dtype][1]) for tensor in tensors)


def shape_of(tensor: Message) -> tuple[int, ...]:
    return tuple(dim.size for dim in tensor.tensor_shape.dim)


def _declare(node: Message, weight: Tensor | None) -> Message:
    """Return the node's tensor. A type or shape that it leaves unsaid is the weight's."""
    if data_inputs(node):
        raise fault(node, "is a constant, but has inputs")
    tensor = node.attr["value"].tensor
    codes = {tensor.dtype, attribute(node, "dtype", "type", 0)} - {0}
    if weight is not None:
        codes = codes or {dtypes.STRING if isinstance(weight, StringTensor) else dtypes.CODE_OF[weight.dtype]}
        if not tensor.HasField("tensor_shape"):
            for size in weight.shape:
                tensor.tensor_shape.dim.add(size=size)
    if len(codes) != 1 or not codes <= _STORAGE.keys():
        raise fault(node, f"cannot be a constant of type {listing(map(dtypes.name_of, sorted(codes)))}")
    tensor.dtype = node.attr["dtype"].type = codes.pop()
    return tensor


def _fit(weight: Tensor, node: Message, tensor: Message) -> Tensor:
    """Undo the converter's narrowing, such as int64 to int32."""
    wanted = dtypes.NUMPY.get(tensor.dtype)
    if isinstance(weight, StringTensor):
        if tensor.dtype == dtypes.STRING and weight.shape == shape_of(tensor):
            return weight
    elif wanted is not None and _family(wanted) == _family(weight.dtype) and weight.shape == shape_of(tensor):
        return weight if weight.dtype == wanted else _cast(weight, wanted, node)
    raise CorruptModelError(
        f"weight {quoted(node.name)} is {weight.dtype} of shape {weight.shape}, but its node needs "
        f"{_describe(tensor)}; the weights may belong to another version of the model"
    )


def _family(dtype: np.dtype[Any]) -> str:
    return dtype.kind.replace("u", "i")


def _cast(weight: Array, wanted: np.dtype[Any], node: Message) -> Array:
    memory = allocate(weight.size * wanted.itemsize)
    with np.errstate(over="ignore"):
        np.copyto(np.frombuffer(memory, wanted).reshape(weight.shape), weight, casting="unsafe")
    cast = view_as(memory, wanted, weight.shape)
    if wanted.kind in "iu" and not np.array_equal(cast, weight):
        raise CorruptModelError(f"weight {quoted(node.name)} has values outside its node's type, {wanted}")
    return cast


def _describe(tensor: Message) -> str:
    return f"{dtypes.name_of(tensor.dtype)} of shape {shape_of(tensor)}"
