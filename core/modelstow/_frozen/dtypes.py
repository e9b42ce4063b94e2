"""TensorFlow's numbering of element types."""

from typing import Any

import numpy as np

_NAMES = """
    INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16
    QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64
"""
CODES = {f"DT_{name}": code for code, name in enumerate(_NAMES.split())}
FLOAT, INT32, STRING, RESOURCE, VARIANT = (
    CODES[f"DT_{name}"] for name in ("FLOAT", "INT32", "STRING", "RESOURCE", "VARIANT")
)
REFERENCE = 100
"""Added to a code, for a TensorFlow 1 output that can be assigned to."""

_RENAMED = {"FLOAT": "float32", "DOUBLE": "float64", "HALF": "float16"}
_SHOWN = [_RENAMED.get(name, name.lower()) for name in _NAMES.split()]
NUMPY: dict[int, np.dtype[Any]] = {
    code: np.dtype(name)
    for code, name in enumerate(_SHOWN)
    if name.startswith(("float", "int", "uint", "complex", "bool"))
}
CODE_OF = {dtype: code for code, dtype in NUMPY.items()}


def name_of(code: int) -> str:
    """The type's name, spelt as in numpy where numpy has it."""
    return _SHOWN[code] if 0 <= code < len(_SHOWN) else f"type {code}"
