"""Models for tests."""

import hashlib
import json

import numpy as np

import modelstow


def weights(seed=0, count=3, size=1000):
    random = np.random.default_rng(seed)
    return {f"w{index}": random.standard_normal(size, np.float32) for index in range(count)}


def tuned(values, name="w1"):
    """The same weights with one number changed."""
    array = values[name].copy()
    array.flat[0] += 1
    return {**values, name: array}


def mixed(seed=0):
    return {
        "flag": np.array([True]),
        **weights(seed, 2),
        "words": modelstow.StringTensor(["a", b"\xff\0", "é" * 700]),
        "ids": np.arange(seed, seed + 600, dtype=np.int32).reshape(20, 30),
        "none": np.zeros((0, 3), np.float32),
    }


def raw(value):
    return bytes(value.wire) if isinstance(value, modelstow.StringTensor) else np.asarray(value).tobytes()


def assert_weights(model, expected):
    assert list(model.weights) == list(expected)
    for name, value in expected.items():
        actual = model.weights[name]
        assert (actual.shape, actual.dtype) == (value.shape, value.dtype), name
        same = raw(actual) == raw(value)
        assert same, name


def digest(model):
    whole = hashlib.sha256()
    for name in sorted(model.weights, key=str.encode):
        whole.update(name.encode() + b"\0" + raw(model.weights[name]))
    return whole.hexdigest()


def foreign_files(values, shard_size=4096, **document):
    """A model as the TF.js converter writes it: classic names, and no sizes or checksums."""
    data, specs = modelstow.encode_weights(values)
    shards = [data[at : at + shard_size] for at in range(0, len(data), shard_size)]
    files = {f"group1-shard{index}of{len(shards)}.bin": shard for index, shard in enumerate(shards, 1)}
    manifest = {**document, "weightsManifest": [{"paths": list(files), "weights": specs}]}
    return {**files, "model.json": json.dumps(manifest).encode()}


def own_files(values, folder, shard_size=4096):
    modelstow.save(values, folder, shard_size=shard_size, shard_names="plain")
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


GRAPH = b"\n\x03abc"


def legacy_files():
    files = foreign_files(mixed())
    groups = json.loads(files.pop("model.json"))["weightsManifest"]
    return {**files, "weights_manifest.json": json.dumps(groups).encode(), "tensorflowjs_model.pb": GRAPH}


def owner(array):
    while (
        isinstance(array, np.ndarray | memoryview)
        and (base := getattr(array, "base", getattr(array, "obj", None))) is not None
    ):
        array = base
    return array
