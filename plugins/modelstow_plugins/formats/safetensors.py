"""Hugging Face's files of tensors."""

from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

import modelstow
from modelstow.plugin import Imported, ReadRequest, listing

from ._arrays import NUMPY_DTYPES, metadata_of, to_arrays, to_model

_METADATA = "safetensors"
_DTYPES = {**NUMPY_DTYPES, "bfloat16": ml_dtypes.bfloat16}


def read(request: ReadRequest) -> Imported:
    with safe_open(request.fetch(""), "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        metadata = file.metadata()
    return Imported(to_model(arrays, {} if metadata is None else {_METADATA: dict(sorted(metadata.items()))}))


def write(model: modelstow.ModelArtifacts, path: Path) -> None:
    arrays = to_arrays(model, _DTYPES)
    if strings := [name for name, value in arrays.items() if not isinstance(value, np.ndarray)]:
        raise modelstow.UnsupportedModelError(
            f"a safetensors file cannot hold the strings in {listing(strings)}"
        )
    save_file(arrays, path, metadata_of(model, _METADATA) or None)
