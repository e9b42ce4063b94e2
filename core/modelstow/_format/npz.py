"""Tensors as a numpy archive."""

from collections.abc import Mapping
from typing import IO

import numpy as np

from .._errors import UsageError
from .._text import quoted
from .coercion import Tensor
from .strings import StringTensor


def write_npz(tensors: Mapping[str, Tensor], file: IO[bytes]) -> None:
    """Write arrays and strings as a `.npz`. Unlike `np.savez`, it takes any name, and pickles nothing."""
    import zipfile

    with zipfile.ZipFile(file, "w") as archive:
        for name, tensor in tensors.items():
            if isinstance(tensor, StringTensor):
                if any(item.endswith(b"\0") for item in tensor.bytes()):
                    raise UsageError(f"{quoted(name)} has a string that ends in NUL, which .npz drops")
                tensor = np.array(tensor.bytes(), bytes).reshape(tensor.shape)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, tensor, allow_pickle=False)
