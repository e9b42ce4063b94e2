"""Running converted models in stock TF.js, through `predictAsync` with the inputs in their order."""

import base64
import json
from pathlib import Path

import numpy as np

from tests.core.frozen.ops.in_tfjs import array_of
from tests.support.tfjs import run_node

SCRIPT = Path(__file__).with_name("tfjs_predict.js")


def job(model, inputs, calls=0):
    return {"model": str(model), "inputs": [_described(np.asarray(x)) for x in inputs], "calls": calls}


def _described(x):
    if x.dtype.kind in "OSU":
        strings = [one.decode() if isinstance(one, bytes) else one for one in x.ravel().tolist()]
        return {"shape": x.shape, "dtype": "string", "strings": strings}
    dtype = {"f": "float32", "b": "bool"}.get(x.dtype.kind, "int32")
    data = x.astype("float32" if dtype == "float32" else "int32").tobytes()
    return {"shape": x.shape, "dtype": dtype, "data": base64.b64encode(data).decode()}


def run_jobs(jobs, folder, backend):
    """Return each job's answer, or the text of its error, by name."""
    file = folder / f"jobs-{backend}.json"
    file.write_text(json.dumps(jobs))
    run_node(SCRIPT, file, backend)
    return json.loads(file.read_text())


def check(answer, expected, tolerance=1e-4):
    """The tolerance is a part of each output's largest value, or of 1 if that is more."""
    assert not isinstance(answer, str), answer
    for output, wanted in zip(answer["outputs"], map(np.asarray, expected), strict=True):
        actual = array_of(**output)
        assert actual.shape == wanted.shape
        if wanted.dtype == object:
            np.testing.assert_array_equal(actual, wanted)
        else:
            largest = np.abs(wanted[np.isfinite(wanted)].astype(complex)).max(initial=1)
            np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance * largest)
