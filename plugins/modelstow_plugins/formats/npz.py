"""numpy's archives of arrays."""

import zipfile
from pathlib import Path

import numpy as np

import modelstow
from modelstow.plugin import Imported, ReadRequest, check_unpacked, write_npz

from ._arrays import NUMPY_DTYPES, to_arrays, to_model


def read(request: ReadRequest) -> Imported:
    path = request.fetch("")
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(entry.file_size for entry in archive.infolist()), path.stat().st_size)
        arrays = {}
        for entry in archive.infolist():
            with archive.open(entry) as member:
                arrays[entry.filename.removesuffix(".npy")] = np.lib.format.read_array(
                    member, allow_pickle=False
                )
    return Imported(to_model(arrays, {}))


def write(model: modelstow.ModelArtifacts, path: Path) -> None:
    with path.open("wb") as file:
        write_npz(to_arrays(model, NUMPY_DTYPES), file)
