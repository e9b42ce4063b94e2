"""`.safetensors` and `.npz` files go in and out exactly."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import modelstow
from modelstow import CorruptModelError
from modelstow._format import limits
from tests.support.models import mixed, weights
from tests.support.needs import hub_file, require_module

DTYPES = [
    *("float16", "float32", "float64", "bool", "complex64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
]
ARRAYS = {dtype: np.arange(-3 * ("u" not in dtype), 9).reshape(-1, 3).astype(dtype) for dtype in DTYPES}
ARRAYS |= {"scalar": np.array(7), "empty": np.zeros((0, 2), "float16"), "a/b.npy": np.float32([np.nan, -0.0])}


def described(arrays):
    return {name: (array.dtype, array.shape, array.tobytes()) for name, array in arrays.items()}


@pytest.fixture
def safetensors():
    return require_module("safetensors.numpy")


def test_npz(hosted):
    np.savez_compressed(
        "in.npz", **ARRAYS, words=np.array([b"a", b"\xff"]), columns=np.float32([[1, 2], [3, 4]]).T
    )
    hosted.put({"in.npz": Path("in.npz").read_bytes()})
    modelstow.convert(f"{hosted.url.rstrip('/')}/in.npz", "web", **hosted.options)
    modelstow.export("web", "out.npz")
    with np.load("in.npz") as before, np.load("out.npz") as after:
        assert described(after) == described(before)


def test_safetensors(safetensors):
    arrays = ARRAYS | {"brain": np.array([1.5, -3e38], require_module("ml_dtypes").bfloat16)}
    safetensors.save_file(arrays, "in.safetensors", {"format": "pt"})
    modelstow.convert("in.safetensors", "web")
    sizes = {weight.name: weight.stored_bytes for weight in modelstow.inspect("web").weights}
    assert all(sizes[name] == ARRAYS[name].nbytes for name in ("float16", "int8", "uint8", "int16", "uint16"))
    modelstow.export("web", "out.safetensors")
    assert Path("out.safetensors").read_bytes() == Path("in.safetensors").read_bytes()


def test_tensors_may_lie_in_another_order_than_the_header_and_at_odd_offsets(safetensors):
    arrays = {"w": np.float32([[1.5, -2]]), "flag": np.array([True]), "none": np.zeros(0, "int16")}
    entries = {
        "w": {"dtype": "F32", "shape": [1, 2], "data_offsets": [1, 9]},
        "flag": {"dtype": "BOOL", "shape": [1], "data_offsets": [0, 1]},
        "none": {"dtype": "I16", "shape": [0], "data_offsets": [1, 1]},
    }
    header = json.dumps(entries).encode()
    data = len(header).to_bytes(8, "little") + header + b"\1" + arrays["w"].tobytes()
    Path("in.safetensors").write_bytes(data)
    modelstow.convert("in.safetensors", "web")
    modelstow.export("web", "out.safetensors")
    assert described(safetensors.load_file("out.safetensors")) == described(arrays)


def test_floats_of_8_bits_are_refused_by_the_weights_name(safetensors):
    safetensors.save_file({"w": np.ones(2, require_module("ml_dtypes").float8_e4m3fn)}, "in.safetensors")
    with pytest.raises(modelstow.UnsupportedModelError, match=r"weight 'w': .* F8_E4M3"):
        modelstow.convert("in.safetensors", "web")


def test_a_published_resnet_comes_back_byte_for_byte(safetensors):
    original = hub_file("timm/resnet18.a1_in1k", "model.safetensors")
    assert modelstow.convert(original, "web").max_difference == 0
    modelstow.export("web", "out.safetensors")
    assert described(safetensors.load_file("out.safetensors")) == described(safetensors.load_file(original))


def test_a_weight_that_outgrew_its_first_dtype_is_exported_wide(safetensors):
    safetensors.save_file({"w": np.ones(2, require_module("ml_dtypes").bfloat16)}, "in.safetensors")
    modelstow.convert("in.safetensors", "web")
    modelstow.export(modelstow.load("web").with_weights({"w": np.float32([1, 1.0001])}), "out.safetensors")
    assert described(safetensors.load_file("out.safetensors")) == described({"w": np.float32([1, 1.0001])})


def test_quantizing_reports_the_largest_difference_in_a_weight():
    np.savez("in.npz", **weights())
    result, stored = modelstow.convert("in.npz", "web", quantize="uint8"), modelstow.load("web").weights
    largest = max(np.abs(stored[name] - value).max() for name, value in weights().items())
    assert result.max_difference == pytest.approx(largest)


def test_what_cannot_go_in_exactly_is_refused(monkeypatch):
    np.savez("doubles.npz", w=np.array([0.1]))
    np.savez("pickled.npz", w=np.array([{}]))
    np.savez_compressed("zeros.npz", w=np.zeros(1 << 20, "float32"))
    Path("pickle.npz").write_bytes(pickle.dumps({}))
    monkeypatch.setattr(limits, "UNSIZED_BYTES", 1 << 20)
    causes = {
        "doubles": "weight 'w'.*0.1",
        "pickled": "allow_pickle",
        "zeros": "unpacked",
        "pickle": "not a zip",
    }
    for name, cause in causes.items():
        with pytest.raises(modelstow.ModelstowError, match=f"{name}.npz: .*{cause}"):
            modelstow.convert(f"{name}.npz", "web")
    assert not Path("web").exists()


def test_a_cut_safetensors_file_and_strings_are_refused(safetensors):
    Path("cut.safetensors").write_bytes(safetensors.save(weights())[:-1])
    with pytest.raises(CorruptModelError, match=r"cut.safetensors: it cannot be read as a safetensors file"):
        modelstow.convert("cut.safetensors", "web")
    with pytest.raises(modelstow.UnsupportedModelError, match="the strings in 'words'"):
        modelstow.export(modelstow.ModelArtifacts(mixed()), "out.safetensors")
    with pytest.raises(modelstow.ModelstowError, match="'words' has a string that ends in NUL"):
        modelstow.export(modelstow.ModelArtifacts(mixed()), "out.npz")
