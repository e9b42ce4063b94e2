import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays

import modelstow
from tests.support.models import weights

VALUES = arrays.arrays("f4", st.integers(1, 70), elements=st.floats(-(2.0**100), 2.0**100, width=32))


def reference(values, dtype):
    """The converter's formula, in numpy's float64."""
    top, low, high = np.iinfo(dtype).max, float(values.min()), float(values.max())
    scale = (high - low) / top or 1.0
    if low <= 0 <= high and low != high:
        low = -round(-low / scale) * scale
        high = top * scale + low
    return np.round((values.astype("f8").clip(low, high) - low) / scale).astype(dtype), low, scale


def test_the_converters_example():
    data, (spec,) = modelstow.encode_weights({"w": np.array([0, -0.1, 1.2], "f4")}, quantize="uint8")
    assert list(data) == [20, 0, 255]
    assert (spec["quantization"]["min"], spec["quantization"]["scale"]) == (
        -0.10196078817049663,
        0.0050980394085248315,
    )


@given(VALUES, st.sampled_from(["uint8", "uint16"]))
def test_codes_and_values_match_float64_arithmetic(values, dtype):
    codes, low, scale = reference(values, dtype)
    data, specs = modelstow.encode_weights({"odd": True, "w": values}, quantize=dtype)
    assert data[1:] == codes.tobytes()
    assert (
        modelstow.decode_weights(data, specs)["w"].tobytes() == (codes * scale + low).astype("f4").tobytes()
    )


def test_every_half_widens_exactly():
    halves = np.arange(1 << 16, dtype="u2")
    spec = {"name": "w", "shape": [1 << 16], "dtype": "float32", "quantization": {"dtype": "float16"}}
    values, expected = modelstow.decode_weights(halves.tobytes(), [spec])["w"], halves.view("f2").astype("f4")
    np.testing.assert_array_equal(values, expected)
    np.testing.assert_array_equal(np.signbit(values), np.signbit(expected))


def test_narrowing_rounds_as_numpy_does_around_every_half():
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f4")
    ties = ((halves[:-1] + halves[1:]) / 2).view("i4")
    values = np.concatenate(
        [halves, *((ties + step).view("f4") for step in (-1, 0, 1)), np.float32([np.inf, np.nan, 65519])]
    )
    values = np.concatenate([values, -values])
    assert modelstow.encode_weights({"w": values}, quantize="float16")[0] == values.astype("f2").tobytes()


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16"])
def test_the_report_gives_the_true_error_of_a_tensor_in_pieces(dtype, monkeypatch):
    monkeypatch.setattr("modelstow._format.quantization._HUGE", 1 << 19)
    values = weights(count=1, size=2_500_001)
    (report,) = modelstow.save(values, "memory://report", quantize=dtype).quantized
    assert report.max_error == np.abs(modelstow.load("memory://report").weights["w0"] - values["w0"]).max()
    assert report.max_abs == np.abs(values["w0"]).max()
    assert report.bytes_before // report.bytes_after == 4 // np.dtype(dtype).itemsize


@pytest.mark.parametrize(("dtype", "value"), [("uint8", np.nan), ("uint16", -np.inf), ("float16", 65520)])
def test_values_that_would_be_lost_are_refused(dtype, value):
    values = {"ok": np.ones(2, "f4"), "mask": np.array([0, value], "f4")}
    with pytest.raises(modelstow.UsageError, match="weight 'mask'"):
        modelstow.encode_weights(values, quantize=dtype)
    _, specs = modelstow.encode_weights(values, quantize={dtype: True, "float32": ["mask"]})
    assert ["quantization" in spec for spec in specs] == [True, False]


def test_globs_choose_dtypes_and_other_kinds_pass():
    one = np.ones(2, "f4")
    values = {"a/b/k": one, "w[1]": one, "w1": one, "i": [1], "empty": one[:0]}
    _, specs = modelstow.encode_weights(values, quantize={"uint8": "a*", "uint16": ["w[1]"], "float16": True})
    assert [spec.get("quantization", {}).get("dtype") for spec in specs] == [
        "uint8",
        "uint16",
        "float16",
        None,
        None,
    ]


@pytest.mark.parametrize(
    "request_", ["int8", {"uint8": "w*", "float16": "w0"}, {"uint8": True, "float16": True}]
)
def test_bad_requests(request_):
    with pytest.raises(modelstow.UsageError, match="uint8"):
        modelstow.encode_weights(weights(), quantize=request_)


def test_a_glob_that_matches_nothing(caplog):
    modelstow.encode_weights(weights(), quantize={"uint8": "nope*"})
    assert "No weight matches 'nope*'" in caplog.text
    with pytest.raises(modelstow.UsageError, match="no weight matches 'w00'"):
        modelstow.encode_weights(weights(), quantize={"uint8": True, "float32": "w00"})


@pytest.mark.parametrize("dtype", ["float16", "uint8", "int8", "uint16", "int16"])
def test_every_narrow_value_is_saved_exactly_at_its_own_width(dtype, tmp_path):
    width = np.dtype(dtype).itemsize
    values = np.arange(256**width, dtype=f"uint{8 * width}").view(dtype)
    weights = {"all": values, "one": values[-200].copy(), "none": values[:0], "every other": values[::2]}
    assert modelstow.save(weights, tmp_path).weight_bytes == sum(value.nbytes for value in weights.values())
    for name, loaded in modelstow.load(tmp_path).weights.items():
        assert loaded.dtype == ("float32" if dtype == "float16" else "int32")
        np.testing.assert_array_equal(loaded, weights[name].astype(loaded.dtype), strict=True)
