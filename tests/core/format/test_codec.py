import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays

import modelstow
from tests.support.models import assert_weights

SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
NUMBERS = arrays.arrays(st.sampled_from(["float32", "int32", "bool", "complex64"]), SHAPES)
STRINGS = st.lists(st.binary(max_size=9), max_size=4).map(modelstow.StringTensor)


@given(
    st.dictionaries(st.text(max_size=5), NUMBERS | STRINGS, max_size=6),
    st.integers(1, 60),
    st.booleans(),
)
def test_anything_survives_a_save_at_any_shard_size(values, shard_size, verify):
    modelstow.save(values, "memory://property", shard_size=shard_size)
    model = modelstow.load("memory://property", verify_checksums=verify)
    assert_weights(model, values)
    for name, value in values.items():
        assert_weights(
            modelstow.load("memory://property", weights=[name], verify_checksums=verify), {name: value}
        )
    arrays_ = [value for value in model.weights.values() if isinstance(value, np.ndarray)]
    assert all(array.flags.aligned and not array.flags.writeable for array in arrays_)


def test_aligned_arrays_are_views():
    data, specs = modelstow.encode_weights({"a": np.ones(5, "f4"), "b": True, "c": np.ones(5, "f4")})
    decoded, whole = modelstow.decode_weights(data, specs), np.frombuffer(data, "u1")
    assert [np.shares_memory(value, whole) for value in decoded.values()] == [True, True, False]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (np.array([-(2**31), 2**31 - 1]), "int32"),
        (np.array([255], "u1"), "int32"),
        (np.array([1, 2], ">i4"), "int32"),
        (np.array([0.5, np.nan, -np.inf]), "float32"),
        (np.array([0.1], "f2"), "float32"),
        (np.array([1 + 2j]), "complex64"),
        (np.arange(6, dtype="f4").reshape(2, 3).T, "float32"),
        ([[1, 2]], "int32"),
    ],
)
def test_other_dtypes_convert_when_exact(value, dtype):
    decoded = modelstow.decode_weights(*modelstow.encode_weights({"w": value}))["w"]
    assert decoded.dtype == dtype
    np.testing.assert_array_equal(decoded, value)


@pytest.mark.parametrize(
    "value",
    [
        np.int64(2**40 + 5),
        np.array([2**32 - 1], "u4"),
        np.array([2**64 - 1], "u8"),
        [0.1],
        [1e300],
        [complex(np.nan, 0.1)],
    ],
)
def test_a_lossy_conversion_names_the_weight_and_the_cast(value):
    with pytest.raises(modelstow.UsageError, match=r"weight 'w'.*astype"):
        modelstow.encode_weights({"w": value})


@pytest.mark.parametrize(
    "value",
    [
        None,
        np.array(["2020"], "M8[Y]"),
        [[1], [1, 2]],
        np.ma.masked_equal([1, 2], 2),
        2**70,
        [1.5, "x"],
        [2**53 + 1, 0.5],
    ],
)
def test_what_is_no_tensor_is_refused(value):
    with pytest.raises(modelstow.UsageError, match="weight 'w'"):
        modelstow.encode_weights({"w": value})


@pytest.mark.parametrize(("padding", "fine"), [(b"\0\0\0", True), (b"\0\0\0\0", False), (b"\1", False)])
def test_padding(padding, fine):
    arguments = b"\7\0\0\0" + padding, [{"name": "w", "shape": [], "dtype": "int32"}]
    if fine:
        assert modelstow.decode_weights(*arguments)["w"] == 7
    else:
        with pytest.raises(
            modelstow.CorruptModelError, match=f"need 4 bytes, but there are {4 + len(padding)}"
        ):
            modelstow.decode_weights(*arguments)
