"""A million short strings."""

import random

import numpy as np

import modelstow
from tests.benchmarks import peers
from tests.benchmarks.harness import US

TITLE = "A million strings of 4 to 20 bytes"


def equal_to(expected):
    def check(name, result):
        assert result == expected, name

    return check


def rows(bench):
    rng = random.Random(0)
    items = [rng.randbytes(rng.randint(4, 20)) for _ in range(1_000_000)]
    wire = b"".join(len(item).to_bytes(4, "little") + item for item in items)
    specs = [{"name": "s", "shape": [len(items)], "dtype": "string"}]
    decode = peers.tensorflowjs("read_weights").decode_weights
    contestants = {
        US: lambda: modelstow.decode_weights(wire, specs)["s"].bytes(),
        "tensorflowjs": lambda: decode([{"weights": specs}], wire, flatten=True)[0]["data"].tolist(),
    }
    yield bench.race("Decode to a list", contestants, equal_to(items), targets={"tensorflowjs": 15})
    array, encode = np.array(items, object), peers.tensorflowjs("write_weights")._serialize_string_array
    contestants = {
        US: lambda: modelstow.encode_weights({"s": items})[0],
        "tensorflowjs": lambda: encode(array),
    }
    yield bench.race("Encode", contestants, equal_to(wire), targets={"tensorflowjs": 30})
