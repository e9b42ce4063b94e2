"""Seeded fuzzing. MODELSTOW_TEST_EXAMPLES raises the count; the tox environment `sanitize` watches the C."""

import copy
import json
import random
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import settings

import modelstow
from tests.support.models import mixed, own_files

ROUNDS = 10 * settings().max_examples
ODD = [
    None,
    True,
    -1,
    0,
    1,
    2.0,
    1.5,
    2**31,
    2**64,
    1e308,
    10**400,
    "",
    "\0",
    "\ud800",
    "..",
    "\x1b[2J",
    "string",
    "uint8",
]
ODD += [
    "float16",
    "int32",
    "float32",
    [],
    {},
    [[]],
    [0, 2**47],
    [1] * 40,
    [2**40],
    {"dtype": "uint8"},
    ["model.json"],
    float("nan"),
]
KEYS = [
    "quantization",
    "delimiter",
    "byteLength",
    "modelstow",
    "modelTopology",
    "userDefinedMetadata",
    "topology",
    "format",
]


def split_in_python(wire, count):
    items, at = [], 0
    for _ in range(count):
        (length,) = struct.unpack_from("<I", wire, at)
        items.append(wire[at + 4 : at + 4 + length])
        at += 4 + length
    return items if at == len(wire) else None


def test_the_string_codec_agrees_with_a_plain_loop():
    rng, accepted = random.Random(1), 0
    for _ in range(10 * ROUNDS):
        items = [rng.randbytes(rng.randrange(6)) for _ in range(rng.randrange(5))]
        wire = bytearray(modelstow.StringTensor(items).wire)
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(wire) + 1)
            wire[at : at + rng.randrange(3)] = rng.choice([b"", b"\0", b"\1", b"\xff\xff\xff\xff"])
        count, expected = max(0, len(items) + rng.choice([0, 0, 0, 1, -1])), None
        with suppress(struct.error):
            expected = split_in_python(bytes(wire), count)
        exact = np.frombuffer(wire, "u1").copy()  # No slack after it, so a sanitizer sees any overrun.
        if expected is None:
            with pytest.raises(modelstow.CorruptModelError):
                modelstow.StringTensor.from_wire(exact.data, [count])
        else:
            tensor = modelstow.StringTensor.from_wire(exact.data, [count])
            assert tensor.bytes() == [tensor[i] for i in range(count)] == expected
            accepted += 1
    assert accepted > ROUNDS


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


def mutated(document, rng):
    document = copy.deepcopy(document)
    if rng.random() < 0.6:
        del document["weightsManifest"][0]["modelstow"]
    for _ in range(rng.randint(1, 3)):
        holder = rng.choice(list(containers(document)))
        keys = [*holder, rng.choice(KEYS)] if isinstance(holder, dict) else range(len(holder))
        if keys:
            key = rng.choice(keys)
            holder[key] = copy.deepcopy(rng.choice(ODD))
            if rng.random() < 0.2:
                del holder[key]
    text = bytearray(json.dumps(document).encode())
    if rng.random() < 0.1:
        at = rng.randrange(len(text))
        text[at : at + rng.choice([1, 9999])] = rng.choice([b"", b'"', b"\\", b"\xff", b"["])
    return bytes(text)


def test_any_manifest_loads_or_raises_our_error(tmp_path, make_folder):
    data, specs = modelstow.encode_weights(mixed(), quantize={"uint8": "w0", "float16": "w1"})
    files = own_files(
        modelstow.ModelArtifacts(weight_specs=specs, weight_data=data, model_topology=b"\1"), tmp_path / "m"
    )
    folder, rng, loaded = make_folder("memory"), random.Random(2), 0
    folder.put(files)
    target = f"{folder.url}-copy"
    verbs = [
        lambda: modelstow.load(folder.url),
        lambda: modelstow.load(folder.url, weights=["ids"]),
        lambda: modelstow.inspect(folder.url),
        lambda: modelstow.verify(folder.url),
        lambda: modelstow.remove(folder.url, dry_run=True),
        lambda: modelstow.copy(folder.url, target, quantize=rng.choice([None, "uint16"])),
    ]
    for _ in range(ROUNDS):
        manifest = mutated(json.loads(files["model.json"]), rng)
        folder.put({"model.json": manifest})
        messages = []
        for verb in verbs:
            try:
                verb()
                messages.append(None)
            except modelstow.ModelstowError as error:
                messages.append(str(error))
        assert all(message.isprintable() for message in messages if message), manifest
        assert (messages[0] is None) == (messages[3] is None), (manifest, messages)
        if messages[-1] is None:
            assert list(modelstow.load(target).weights) == list(modelstow.load(folder.url).weights), manifest
        loaded += messages[0] is None
    assert 0 < loaded < ROUNDS
