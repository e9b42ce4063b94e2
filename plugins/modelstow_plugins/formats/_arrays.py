"""Named arrays as a model, and back in the dtypes that they came in."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import modelstow

_DTYPES = "sourceDtypes"
"""The key in `userDefinedMetadata` for the dtypes that the weight specs cannot express."""

_EXPRESSED = {
    np.dtype(name)
    for name in ("float32", "int32", "bool", "complex64", "float16", "uint8", "int8", "uint16", "int16")
}
_OTHERS = {np.dtype(name) for name in ("float64", "complex128", "int64", "uint32", "uint64")}
NUMPY_DTYPES = {dtype.name: dtype for dtype in _EXPRESSED | _OTHERS}
_BY_QUANTIZATION: dict[tuple[Any, ...], str] = {
    ("float32", "float16", None, None): "float16",
    **{("int32", f"uint{bits}", 0, 1): f"uint{bits}" for bits in (8, 16)},
    **{("int32", f"uint{bits}", -(1 << bits - 1), 1): f"int{bits}" for bits in (8, 16)},
}


def to_model(arrays: Mapping[str, NDArray[Any]], metadata: Mapping[str, Any]) -> modelstow.ModelArtifacts:
    others = {
        name: array.dtype.name
        for name, array in arrays.items()
        if array.dtype.newbyteorder("=") not in _EXPRESSED and array.dtype.kind not in "SU"
    }
    noted = {**metadata, _DTYPES: others} if others else dict(metadata)
    try:
        return modelstow.ModelArtifacts(arrays, user_defined_metadata=noted or None)
    except modelstow.UsageError as error:
        raise modelstow.UnsupportedModelError(str(error)) from None


def metadata_of(model: modelstow.ModelArtifacts, key: str) -> dict[str, Any]:
    metadata = model.user_defined_metadata
    found = metadata.get(key) if isinstance(metadata, dict) else None
    return found if isinstance(found, dict) else {}


def to_arrays(model: modelstow.ModelArtifacts, dtypes: Mapping[str, Any]) -> dict[str, Any]:
    """`dtypes` are those that the file can hold, by name. A weight whose values have changed stays wide."""
    noted, arrays = metadata_of(model, _DTYPES), {}
    for spec in model.weight_specs:
        name, quantization = spec["name"], spec.get("quantization", {})
        stored_as = (spec["dtype"], *(quantization.get(key) for key in ("dtype", "min", "scale")))
        arrays[name] = value = model.weights[name]
        dtype = dtypes.get(_BY_QUANTIZATION.get(stored_as) or str(noted.get(name)))
        if dtype is not None and isinstance(value, np.ndarray):
            with np.errstate(all="ignore"):
                restored = value.astype(dtype)
            if np.array_equal(restored.astype(value.dtype), value, equal_nan=True):
                arrays[name] = restored
    return arrays
