"""Another library's file gets the right advice, and no library of its own is imported."""

import json
import subprocess
import sys

import pytest

import modelstow
from tests.support.models import GRAPH, assert_weights, foreign_files, weights, write_files

HEADER = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode().ljust(ord("{"))
SAFETENSORS = len(HEADER).to_bytes(8, "little") + HEADER + bytes(4)
FILES = {
    "m.keras": (b"PK\3\4", "a Keras model.*modelstow convert"),
    "m.h5": (b"\x89HDF\r\n\x1a\n", "a Keras model.*modelstow convert"),
    "m.safetensors": (SAFETENSORS, "a safetensors file.*modelstow convert"),
    "m.npz": (b"PK\3\4", "numpy arrays.*modelstow convert"),
    "m.onnx": (b"\x08\x08\x12\x07pytorch", "an ONNX model.*convert the model that it came from"),
    "M.TFLITE": (b"\x1c\0\0\0TFL3", "a TFLite model.*modelstow export"),
    "m/saved_model.pb": (b"\x08\x01\x12\x00", "a TensorFlow SavedModel.*modelstow convert"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_load_says_what_the_file_is(hosted, name):
    data, advice = FILES[name]
    hosted.put({name: data})
    for path in {name, name.removesuffix("/saved_model.pb")}:
        for verb in (modelstow.load, modelstow.inspect):
            with pytest.raises(modelstow.CorruptModelError, match=f"{name}: it is .*{advice}"):
                verb(f"{hosted.url.rstrip('/')}/{path}", **hosted.options)


@pytest.mark.parametrize("name", ["m.h5", "m.safetensors", "m.onnx", "M.TFLITE"])
def test_it_is_known_under_any_name(tmp_path, name):
    data, advice = FILES[name]
    with pytest.raises(modelstow.CorruptModelError, match=advice):
        modelstow.load(write_files(tmp_path, {"weights.bin": data}) / "weights.bin")


def test_the_content_counts_for_more_than_the_name(tmp_path):
    files = foreign_files(weights())
    pointer = b"version https://git-lfs.github.com/spec/v1\n"
    write_files(
        tmp_path,
        {**files, "m.onnx": files["model.json"], "m.h5": pointer, "g/saved_model.pb": b"\n\x03\n\x01x"},
    )
    assert_weights(modelstow.load(tmp_path / "m.onnx"), weights())
    assert modelstow.load(tmp_path / "g/saved_model.pb").model_topology == b"\n\x03\n\x01x"
    with pytest.raises(modelstow.CorruptModelError, match="git lfs pull"):
        modelstow.convert(tmp_path / "m.h5", tmp_path / "web")


@pytest.mark.parametrize("name", [name for name in FILES if "/" not in name])
def test_a_save_to_such_a_name_makes_no_folder(tmp_path, name):
    with pytest.raises(modelstow.UsageError, match=f"{name}: this is a name for .*a final /"):
        modelstow.save(weights(), tmp_path / name)
    assert not list(tmp_path.iterdir())
    modelstow.save(weights(), f"{tmp_path / name}/")
    assert_weights(modelstow.load(tmp_path / name), weights())


def test_publishing_a_binary_graph_says_that_no_browser_loads_it(tmp_path, caplog):
    modelstow.save(modelstow.ModelArtifacts(weights(), model_topology=GRAPH), tmp_path / "binary")
    modelstow.save(weights(), tmp_path / "plain")
    (message,) = caplog.messages
    assert "No browser can load" in message
    assert "modelstow convert" in message


def test_the_advice_imports_no_other_library(tmp_path):
    write_files(tmp_path, {name: data for name, (data, _) in FILES.items()})
    code = """
import sys, modelstow
for path in sys.argv[1:]:
    try: modelstow.load(path)
    except modelstow.CorruptModelError: pass
print(*{"keras", "tensorflow", "h5py", "safetensors", "onnx", "ai_edge_litert"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", code, *FILES], cwd=tmp_path, capture_output=True, check=True)
    assert done.stdout.strip() == b""
