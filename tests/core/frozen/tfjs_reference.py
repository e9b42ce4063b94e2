"""Running graph models in stock TF.js."""

import json
from pathlib import Path

import numpy as np

from tests.support.tfjs import run_node


def job(manifest, inputs, outputs, calls=0):
    arrays = {name: np.asarray(value) for name, value in inputs.items()}
    described = [
        {
            "name": name,
            "shape": array.shape,
            "dtype": "string" if array.dtype.kind == "U" else array.dtype.name,
            "values": array.ravel().tolist(),
        }
        for name, array in arrays.items()
    ]
    return {"model": str(manifest), "inputs": described, "outputs": outputs, "calls": calls}


def run_jobs(jobs, folder, backend="cpu"):
    file = folder / "jobs.json"
    file.write_text(json.dumps(jobs))
    run_node(Path(__file__).with_name("tfjs_predict.js"), file, backend)
    return json.loads(file.read_text())
