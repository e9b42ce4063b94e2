"""Keras's files as layers models, which needs neither Keras nor TensorFlow's Python API."""

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import modelstow
from modelstow.plugin import Imported, ReadRequest, check_unpacked, quoted

WEIGHTS = "model.weights.h5"


def read_h5(request: ReadRequest) -> Imported:
    path = request.fetch("")
    with h5py.File(path, locking=False) as file:
        if "model_config" not in file.attrs:
            raise modelstow.UnsupportedModelError(
                "it holds only weights; load them into their Keras model, and convert that"
            )
        arrays = _arrays_in(file, "model_weights/", path.stat().st_size)
        # Each layer has a group, in which the path of a weight is its name.
        weights = {name.split("/", 2)[2].removesuffix(":0"): array for name, array in arrays.items()}
        version = file.attrs.get("keras_version", "")
        return Imported(_layers_model(file.attrs["model_config"], _text(version), weights))


def layers_model_of(path: Path) -> modelstow.ModelArtifacts:
    """Read a `.keras` file."""
    with zipfile.ZipFile(path) as archive, h5py.File(io.BytesIO(archive.read(WEIGHTS))) as file:
        arrays = _arrays_in(file, "", path.stat().st_size)
        weights = {
            name: array for name, array in arrays.items() if not name.startswith(("optimizer/", "metrics/"))
        }
        return _layers_model(archive.read("config.json"), version_of(archive), weights)


def version_of(archive: zipfile.ZipFile) -> str:
    return str(json.loads(archive.read("metadata.json"))["keras_version"])


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _arrays_in(file: h5py.File, prefix: str, file_size: int) -> dict[str, Any]:
    """Links are not followed, and an array that is stored elsewhere is refused: both can name any file."""
    datasets = {}

    def collect(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and name.startswith(prefix):
            if item.external or item.is_virtual:
                raise modelstow.CorruptModelError(f"the weight {quoted(name)} is stored in another file")
            datasets[name] = item

    file.visititems(collect)
    check_unpacked(sum(dataset.nbytes for dataset in datasets.values()), file_size)
    return {name: np.asarray(dataset[()]) for name, dataset in datasets.items()}


def _layers_model(config: str | bytes, version: str, weights: Mapping[str, Any]) -> modelstow.ModelArtifacts:
    """TF.js computes in float32, whatever Keras stored."""
    narrowed = {
        name: array.astype(np.float32) if array.dtype == float else array for name, array in weights.items()
    }
    topology = {"keras_version": version, "model_config": json.loads(config)}
    return modelstow.ModelArtifacts(narrowed, model_topology=topology, generated_by=f"keras {version}")
