"""The inputs and expected outputs that the corpus gives for a graph model."""

import math

import numpy as np


def inputs_for(expected):
    inputs = {}
    for entry in expected["inputs"]:
        if "values" in entry:
            flat = np.array(entry["values"], object)
        else:
            steps = np.arange(1, math.prod(entry["shape"]) + 1, dtype=np.int64) * 2654435761 % 2**32 >> 24
            flat = (steps * entry["scale"] + entry["offset"]).astype(entry["dtype"])
        inputs[entry["name"]] = flat.reshape(entry["shape"])
    return inputs


def check_outputs(results, expected):
    for result, output in zip(map(np.asarray, results), expected["outputs"], strict=True):
        assert list(result.shape) == output["shape"]
        samples = result.ravel()[:: output["stride"]]
        if output["dtype"] == "string":
            assert [sample.decode() for sample in samples] == output["samples"]
        else:
            limit = expected["tolerance"] * output["max_abs"]
            np.testing.assert_allclose(samples, output["samples"], rtol=0, atol=limit, err_msg=output["name"])
