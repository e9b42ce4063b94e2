"""TF.js has one type of float, and one of integer that it computes with."""

from ..._frozen import dtypes
from ..._frozen.graph.schema import Message
from .routine import Routine

_IN_TFJS = {
    dtypes.CODES[f"DT_{name}"]: code
    for names, code in {
        "HALF BFLOAT16 DOUBLE": dtypes.FLOAT,
        "INT16 UINT16 UINT32 UINT64": dtypes.INT32,
    }.items()
    for name in names.split()
}
_HALVES = {dtypes.CODES["DT_HALF"], dtypes.CODES["DT_BFLOAT16"]}


def has_halves(routine: Routine) -> bool:
    return any(value.type in _HALVES for node in routine.body for value in node.attr.values())


def use_types_of_tfjs(routine: Routine) -> None:
    """Compute in the types that TF.js will use, so that the check sees what a browser would."""
    for node in routine.body:
        if node.op != "Const" and node.name not in routine.values:
            for value in node.attr.values():
                _retype(value)
        elif wanted := _IN_TFJS.get(node.attr["dtype"].type):
            routine.wrap_constant(node, "Cast")
            node.attr["DstT"].type = wanted


def _retype(attribute: Message) -> None:
    if attribute.HasField("type"):
        attribute.type = _IN_TFJS.get(attribute.type, attribute.type)
    elif attribute.list.type:
        attribute.list.type[:] = [_IN_TFJS.get(code, code) for code in attribute.list.type]
