"""TF.js has one type of float, and one of integer that it computes with."""

from ..._frozen import dtypes
from .routine import Routine

_IN_TFJS = {
    dtypes.CODES[f"DT_{name}"]: code
    for names, code in {
        "HALF BFLOAT16 DOUBLE": dtypes.FLOAT,
        "INT16 UINT16 UINT32 UINT64": dtypes.INT32,
    }.items()
    for name in names.split()
}
_COARSE = {dtypes.CODES["DT_HALF"], dtypes.CODES["DT_BFLOAT16"]}


def use_types_of_tfjs(routine: Routine) -> bool:
    """Compute in the types that TF.js will use. Return whether the routine had floats of 16 bits."""
    seen = set()
    for node in routine.body:
        if node.op == "Const" or node.name in routine.values:
            seen.add(own := node.attr["dtype"].type)
            if own in _IN_TFJS:
                routine.wrap_constant(node, "Cast")
                node.attr["DstT"].type = _IN_TFJS[own]
            continue
        for value in node.attr.values():
            if value.HasField("type"):
                seen.add(value.type)
                value.type = _IN_TFJS.get(value.type, value.type)
            elif value.list.type:
                value.list.type[:] = [_IN_TFJS.get(code, code) for code in value.list.type]
    return bool(seen & _COARSE)
