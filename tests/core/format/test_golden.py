"""Byte vectors made with TF.js 4.22.0."""

import json
from pathlib import Path

import numpy as np
import pytest

import modelstow
from tests.support.models import raw

REFUSED_BY_US = {"trailing_bytes", "truncated_string_body", "int32_wraps"}
READ_BY_US = {"error_plain_uint8": [{"name": "w", "dtype": "uint8", "shape": [1], "hex": "01"}]}


def cases(*names):
    files = [Path(__file__).with_name("golden") / f"{name}.json" for name in names]
    return [
        pytest.param(case, id=case["id"]) for file in files for case in json.loads(file.read_text())["cases"]
    ]


def tensor(entry):
    values = entry["values"]
    if entry["dtype"] == "string":
        return modelstow.StringTensor(
            [v.get("text", bytes.fromhex(v["hex"])) for v in values], entry["shape"]
        )
    if entry["dtype"] == "complex64":
        values = [complex(*map(float, pair)) for pair in values]
    elif entry["dtype"] == "float32":
        values = list(map(float, values))
    return np.array(values, entry["dtype"]).reshape(entry["shape"])


@pytest.mark.parametrize("case", cases("encode"))
def test_encode(case):
    tensors = {entry["name"]: tensor(entry) for entry in case["tensors"]}
    data, specs = modelstow.encode_weights(tensors, group=case.get("group"))
    assert (data.hex(), specs) == (case["hex"], case["specs"])
    decoded = modelstow.decode_weights(data, specs)
    assert [(n, t.shape, raw(t)) for n, t in decoded.items()] == [
        (n, t.shape, raw(t)) for n, t in tensors.items()
    ]


@pytest.mark.parametrize("case", cases("decode_layout", "decode_quantized"))
def test_decode(case):
    shards = list(map(bytes.fromhex, case["shards_hex"]))
    outputs = READ_BY_US.get(case["id"], case.get("outputs"))
    if outputs is None or case["id"] in REFUSED_BY_US:
        with pytest.raises(modelstow.CorruptModelError):
            modelstow.decode_weights(shards, case["specs"])
        return
    decoded = modelstow.decode_weights(shards, case["specs"])
    assert list(decoded) == [output["name"] for output in outputs]
    for output in outputs:
        value = decoded[output["name"]]
        assert (str(value.dtype), list(value.shape)) == (output["dtype"], output["shape"])
        if output["dtype"] == "string":
            assert [element.hex() for element in value.bytes()] == output["elements_hex"]
        else:
            assert value.tobytes().hex() == output["hex"]
