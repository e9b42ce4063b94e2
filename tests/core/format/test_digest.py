"""The digest against a second implementation, which follows docs/format.md and uses nothing of ours."""

import hashlib
import json
import re
import struct

import numpy as np
import pytest

import modelstow
from tests.support.models import GRAPH, foreign_files, legacy_files, mixed, tuned, weights, write_files
from tests.support.needs import ROOT

BLOCK = 4 << 20


def encoded(value):
    if value is None or isinstance(value, bool):
        return {None: b"n", True: b"t", False: b"f"}[value]
    if isinstance(value, str):
        return b"s" + struct.pack("<I", len(value.encode())) + value.encode()
    if isinstance(value, list):
        return b"[" + b"".join(map(encoded, value)) + b"]"
    if isinstance(value, dict):
        return (
            b"{"
            + b"".join(encoded(key) + encoded(value[key]) for key in sorted(value, key=str.encode))
            + b"}"
        )
    return b"d" + struct.pack("<d", value + 0.0) if float(value) == value else b"i" + encoded(str(value))


def by_the_manual(fields, specs, data, graph=None):
    blocks = [hashlib.sha256(data[at : at + BLOCK]).digest() for at in range(0, len(data), BLOCK)]
    description = encoded([fields, graph and hashlib.sha256(graph).hexdigest(), specs])
    return "sha256:" + hashlib.sha256(description + b"".join(blocks)).hexdigest()


def of_files(folder):
    document = json.loads((folder / "model.json").read_bytes())
    groups = document.pop("weightsManifest")
    fields = {key: value for key, value in document.items() if value is not None and key != "modelstow"}
    data = b"".join((folder / path).read_bytes() for group in groups for path in group["paths"])
    return by_the_manual(fields, [spec for group in groups for spec in group["weights"]], data)


VECTORS = re.findall(r"\| `(\{.*\})` \| (.*) \| `(sha256:\w+)` \|", (ROOT / "docs/format.md").read_text())
BYTES = {
    "`00 00 80 3f`": bytes.fromhex("0000803f"),
    "None": b"",
    "4,194,305 bytes of `01`": b"\1" * (BLOCK + 1),
}


@pytest.mark.parametrize("index", range(3))
def test_the_vectors_in_the_manual(tmp_path, index):
    manifest, data, expected = VECTORS[index]
    write_files(tmp_path, {"model.json": manifest.encode(), "w.bin": BYTES[data]})
    assert modelstow.digest(tmp_path) == of_files(tmp_path) == expected


def test_it_does_not_depend_on_the_writer_the_place_or_the_shards(tmp_path, make_folder):
    folder = make_folder("memory")
    values = {**mixed(), "large": np.arange(2_500_000, dtype=np.int32)}
    metadata = {"é": [None, True, -0.0, 1.0, 2**53 + 1, 2**60], "none": None}
    files = foreign_files(
        values, 3_000_001, modelTopology={"a": 1}, format=None, userDefinedMetadata=metadata
    )
    expected = of_files(write_files(tmp_path / "foreign", files))
    folder.copy(tmp_path / "foreign", shard_size=999_999)
    assert (
        modelstow.digest(tmp_path / "foreign") == modelstow.digest(folder.url, **folder.options) == expected
    )
    assert modelstow.digest(folder.load()) == expected


def test_groups_padding_and_old_spellings_do_not_count(tmp_path):
    specs = [
        {"name": "a", "shape": [1], "dtype": "uint8", "quantization": None},
        {"name": "b", "shape": [2], "dtype": "string", "delimiter": ",", "byteLength": 3},
    ]
    groups = [{"paths": [f"{spec['name']}.bin"], "weights": [spec]} for spec in specs]
    write_files(
        tmp_path,
        {"weights_manifest.json": json.dumps(groups).encode(), "a.bin": b"\7\0\0\0", "b.bin": b"x,y"},
    )
    today = [
        {
            "name": "a",
            "shape": [1],
            "dtype": "int32",
            "quantization": {"dtype": "uint8", "min": 0, "scale": 1},
        },
        {"name": "b", "shape": [2], "dtype": "string"},
    ]
    expected = by_the_manual({}, today, b"\7\1\0\0\0x\1\0\0\0y")
    modelstow.copy(tmp_path, tmp_path / "copy", digest=expected)
    assert {modelstow.digest(each) for each in (tmp_path, tmp_path / "copy", modelstow.load(tmp_path))} == {
        expected
    }


def test_a_binary_topology_counts_in_either_layout(tmp_path):
    data, specs = modelstow.encode_weights(mixed())
    modelstow.copy(write_files(tmp_path / "a", legacy_files()), tmp_path / "b")
    assert {modelstow.digest(tmp_path / name) for name in "ab"} == {by_the_manual({}, specs, data, GRAPH)}


def test_every_change_gives_another_digest():
    base = modelstow.ModelArtifacts(weights())
    models = [
        base,
        base.with_weights(tuned(weights())),
        base.with_weights({"w0": weights()["w0"].reshape(10, 100)}),
        modelstow.ModelArtifacts({f"x{name}": value for name, value in weights().items()}),
        *(base.replace(model_topology=topology) for topology in ({}, {"axis": None}, b"")),
        *(base.replace(user_defined_metadata={"seed": seed}) for seed in (2**53, 2**53 + 1, str(2**53 + 1))),
        base.replace(signature={}),
        base.replace(model_initializer={}),
    ]
    assert len(set(map(modelstow.digest, models))) == len(models)
