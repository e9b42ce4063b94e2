"""Weights as a JSON object of nested lists, in files that end in `.weights`."""

import json

import numpy as np

import modelstow
from modelstow.plugin import Imported


def read(request):
    lists = json.loads(request.fetch("").read_bytes())
    return Imported(modelstow.ModelArtifacts({name: np.float32(values) for name, values in lists.items()}))


def write(model, path):
    path.write_text(json.dumps({name: array.tolist() for name, array in model.weights.items()}))


@modelstow.hookimpl
def modelstow_formats():
    return [
        modelstow.FileFormat(
            "json", title="JSON weights", suffixes=[".weights"], read=read, write_weights=write
        )
    ]
