"""Hugging Face's files of tensors."""

import math
import os
from pathlib import Path
from typing import IO, Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

import modelstow
from modelstow.plugin import Imported, ReadRequest, listing, quoted

from ._arrays import NUMPY_DTYPES, metadata_of, to_arrays, to_model

_METADATA = "safetensors"
_DTYPES = {**NUMPY_DTYPES, "bfloat16": ml_dtypes.bfloat16}
_BY_CODE: dict[str, np.dtype[Any]] = {
    **{f"{dtype.kind.upper()}{8 * dtype.itemsize}": dtype for dtype in NUMPY_DTYPES.values()},
    "BOOL": np.dtype(bool),
    "BF16": np.dtype(ml_dtypes.bfloat16),
}


def read(request: ReadRequest) -> Imported:
    """The library checks that the tensors follow the header without gaps. Its arrays could be changed, so a
    model would copy them, whereas it shares those that lie on `bytes`.
    """
    with safe_open(path := request.fetch(""), "numpy") as header, path.open("rb") as file:
        file.seek(int.from_bytes(file.read(8), "little"), os.SEEK_CUR)
        arrays = {name: _next_array(file, name, header.get_slice(name)) for name in header.offset_keys()}
        metadata = header.metadata()
    return Imported(to_model(arrays, {} if metadata is None else {_METADATA: dict(sorted(metadata.items()))}))


def _next_array(file: IO[bytes], name: str, entry: Any) -> NDArray[Any]:
    code, shape = entry.get_dtype(), entry.get_shape()
    if (dtype := _BY_CODE.get(code)) is None:
        raise modelstow.UnsupportedModelError(f"weight {quoted(name)}: the format cannot hold dtype {code}")
    return np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def write(model: modelstow.ModelArtifacts, path: Path) -> None:
    arrays = to_arrays(model, _DTYPES)
    if strings := [name for name, value in arrays.items() if not isinstance(value, np.ndarray)]:
        raise modelstow.UnsupportedModelError(
            f"a safetensors file cannot hold the strings in {listing(strings)}"
        )
    save_file(arrays, path, metadata_of(model, _METADATA) or None)
