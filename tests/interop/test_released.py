"""Models that releases wrote. They must keep opening, so add to `released/` but never change it."""

from pathlib import Path

import numpy as np
import pytest

import modelstow
from tests.support.models import assert_weights

VERSION_1 = Path(__file__).with_name("released") / "v1"
KINDS = {
    "flag": np.array(True),
    "floats": np.array([[1.5, -0.0], [np.inf, 3]], "f4"),
    "words": modelstow.StringTensor(["é", b"\xff\0", ""]),
    "ids": np.array([-1, 2**31 - 1], "i4"),
    "z": np.array([1 + 2j], "c8"),
    "none": np.zeros((0, 2), "f4"),
}
RAMP = np.arange(256, dtype="f4")
MODELS = {
    "tagged": KINDS,
    "plain": KINDS,
    "bare": KINDS,
    "binary": KINDS,
    "quantized": {"uint8": RAMP, "uint16": RAMP * 257, "float16": RAMP},
    "blocks": {"first": np.zeros(65_536, "i4"), "second": np.array([7], "i4")},
}


@pytest.mark.parametrize("name", MODELS)
def test_version_1_opens_whole_and_in_part(name):
    assert modelstow.verify(VERSION_1 / name).checksummed
    assert_weights(modelstow.load(VERSION_1 / name), MODELS[name])
    for weight, value in MODELS[name].items():
        assert_weights(modelstow.load(VERSION_1 / name, weights=[weight]), {weight: value})


def test_version_1_keeps_its_topology_and_metadata():
    assert modelstow.load(VERSION_1 / "binary").model_topology == b"\n\3\n\1x"
    model = modelstow.load(VERSION_1 / "tagged")
    assert (model.model_topology, model.user_defined_metadata) == ({"node": []}, {"note": "ü"})
