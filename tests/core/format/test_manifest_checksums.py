"""The checksums over a manifest's weight specs and topology."""

import json
import random
import struct
import subprocess

import numpy as np
import pytest
import xxhash
from hypothesis import given, strategies as st

import modelstow
from modelstow._format.checksums import json_checksum
from tests.support.needs import require_program

TOPOLOGY = {
    "node": [
        {"name": "é\U0001f600", "attr": {"10": 1.0, "9": -0.0, "big": 2**63 - 1, "tiny": 1e-7, "no": None}}
    ],
    "wide": {f"key{index}": index for index in range(40, 0, -1)},
}
WEIGHTS = {f"layer{index}": np.linspace(-index, 2, 60, dtype="f4") for index in range(12, 0, -1)}


@pytest.fixture
def manifest(tmp_path):
    model = modelstow.ModelArtifacts(WEIGHTS, model_topology=TOPOLOGY, signature={"inputs": {"x": {}}})
    modelstow.save(model, tmp_path, quantize="uint8")
    return tmp_path / "model.json"


def meaning(url, **options):
    model = modelstow.load(url, **options)
    return model.model_topology, model.signature, {name: w.tobytes() for name, w in model.weights.items()}


def edit(manifest, change):
    document = json.loads(manifest.read_text())
    change(document)
    manifest.write_text(json.dumps(document))


def test_no_flipped_bit_gives_another_model(manifest):
    right, text, rng, refused = meaning(manifest), manifest.read_bytes(), random.Random(0), 0
    for at in range(len(text)):
        damaged = bytearray(text)
        damaged[at] ^= 1 << rng.randrange(7)
        manifest.write_bytes(damaged)
        try:
            found = meaning(manifest)
        except modelstow.ModelstowError:
            refused += 1
        else:
            assert (canonical(found[0]), found[1:]) == (canonical(right[0]), right[1:]), damaged
    assert refused > 0.9 * len(text)


EDITS = {
    "sorted specs": (
        lambda d: d["weightsManifest"][0]["weights"].sort(key=lambda s: s["name"]),
        "weight specs",
    ),
    "scale": (
        lambda d: d["weightsManifest"][0]["weights"][0]["quantization"].update(scale=1),
        "weight specs",
    ),
    "topology": (lambda d: d["modelTopology"]["node"][0].update(name="other"), "topology"),
    "signature": (lambda d: d["signature"].update(inputs={}), "signature"),
    "no groups": (lambda d: d["weightsManifest"].clear(), "topology"),
}


@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_is_refused_until_it_is_accepted_as_the_error_says(manifest, kind):
    change, cause = EDITS[kind]
    edit(manifest, change)
    for verb in (modelstow.load, modelstow.verify, modelstow.inspect):
        with pytest.raises(
            modelstow.CorruptModelError, match=f'model.json: .*{cause}.*delete each "checksum"'
        ):
            verb(manifest)
    edited = meaning(manifest, verify_checksums=False)
    modelstow.save(modelstow.load(manifest, verify_checksums=False), manifest.with_name("again.json"))
    edit(manifest, lambda d: [part["modelstow"].pop("checksum") for part in (d, *d["weightsManifest"])])
    assert meaning(manifest) == meaning(manifest.with_name("again.json")) == edited


def test_metadata_may_be_edited(manifest):
    edit(manifest, lambda document: document.update(userDefinedMetadata={"note": 1}))
    assert modelstow.load(manifest).user_defined_metadata == {"note": 1}


@pytest.mark.parametrize(
    "command",
    [["jq", "-S", "."], ["node", "-p", "JSON.stringify(JSON.parse(fs.readFileSync(0)), null, 2)"]],
    ids=["jq", "node"],
)
def test_reformatting_changes_nothing(manifest, command):
    before, text = meaning(manifest), manifest.read_bytes()
    command = [require_program(command[0]), *command[1:]]
    manifest.write_bytes(subprocess.run(command, input=text, capture_output=True, check=True).stdout)
    assert manifest.read_bytes() != text
    assert meaning(manifest)[1:] == before[1:]


def test_values_that_are_not_plain_json_are_hashed_as_they_are_read_back(tmp_path):
    specs = [{"name": "w", "shape": (1,), "dtype": "bool", "extra": {1: np.float32(0.5)}}]
    model = modelstow.ModelArtifacts(
        weight_specs=specs, weight_data=b"\1", model_topology={2: (np.int64(3),)}
    )
    modelstow.save(model, tmp_path)
    assert modelstow.load(tmp_path).model_topology == {"2": [3]}


def canonical(value):
    """The definition in docs/format.md."""
    if value is None or isinstance(value, bool):
        return {None: b"n", True: b"t", False: b"f"}[value]
    if isinstance(value, int | float):
        return b"d" + struct.pack("<d", float(value) or 0.0)
    if isinstance(value, str):
        return b"s" + struct.pack("<I", len(utf8(value))) + utf8(value)
    if isinstance(value, list):
        return b"[" + b"".join(map(canonical, value)) + b"]"
    keys = sorted((key for key in value if value[key] is not None), key=utf8)
    return b"{" + b"".join(canonical(key) + canonical(value[key]) for key in keys) + b"}"


def utf8(text):
    return text.encode(errors="surrogatepass")


TEXT = st.text(st.characters(exclude_categories=()), max_size=5)
LEAVES = st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats(allow_nan=False) | TEXT


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner, max_size=30)))
def test_the_checksum_follows_its_definition(value):
    assert json_checksum(value) == xxhash.xxh3_64_hexdigest(canonical(value))


def test_a_topology_is_checked_without_parsing_until_it_is_reformatted(manifest, monkeypatch):
    def texts_parsed_by_a_load():
        texts, loads = [], json.loads
        with monkeypatch.context() as patch:
            patch.setattr(json, "loads", lambda text, **options: texts.append(text) or loads(text, **options))
            modelstow.load(manifest)
        return str(texts)

    assert "wide" not in texts_parsed_by_a_load()
    edit(manifest, lambda document: None)
    assert "wide" in texts_parsed_by_a_load()
