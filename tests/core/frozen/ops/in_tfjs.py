"""Running many small models in one Node process."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.core.frozen.graphs import graph
from tests.core.frozen.ops.expressions import stored
from tests.support.tfjs import run_node


class Answer(NamedTuple):
    ops: set
    """Those in TF.js's own list."""
    results: dict
    """For each model its outputs, or the text of its error."""


def run_in_tfjs(models, folder):
    file = folder / "cases.json"
    file.write_text(json.dumps({name: _job(model) for name, model in models.items()}))
    run_node(Path(__file__).with_name("tfjs_ops.js"), file)
    answer = json.loads(file.read_text())
    results = {
        name: result if isinstance(result, str) else [array_of(**one) for one in result]
        for name, result in answer["results"].items()
    }
    return Answer(set(answer["ops"]), results)


def _job(model):
    return {
        "topology": graph(model.nodes, model.functions),
        "weights": {name: _described(value) for name, value in model.weights.items()},
        "feeds": {name: _described(value) for name, value in model.feeds.items()},
        "outputs": model.outputs,
    }


def _described(value):
    flat = value.ravel().tolist()
    return {
        "shape": value.shape,
        "dtype": "string" if value.dtype.kind == "U" else stored(value).dtype.name,
        "values": [json.dumps(item) for item in flat] if value.dtype.kind == "f" else flat,
    }


def array_of(shape, dtype, values):
    if dtype == "string":
        return np.array([value.encode() for value in values], object).reshape(shape)
    numbers = np.array(values, float)
    return (numbers.view(complex) if dtype == "complex64" else numbers).reshape(shape)
