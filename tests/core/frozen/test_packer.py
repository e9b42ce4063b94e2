import copy
import ctypes

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from modelstow import CorruptModelError, StringTensor, UsageError
from modelstow._frozen.binding import tensors
from modelstow._frozen.binding.library import tf
from modelstow._native import ffi
from modelstow.tensors import library_path, pack_strings, unpack_strings

# TensorFlow keeps up to 22 bytes inside the tensor, and longer strings apart.
AWKWARD = [b"", b"\0", b"end\0\0", b"\xff\xfe", b"a" * 22, b"b" * 23, "\ufeffé".encode(), b"c" * 100_000]


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.binary(max_size=60)))
def test_any_bytes_come_back(items):
    assert unpack_strings(pack_strings(items)).bytes() == items


@pytest.mark.parametrize(
    ("values", "shape", "items"),
    [
        (AWKWARD, (8,), AWKWARD),
        (StringTensor(AWKWARD, (2, 4)), (2, 4), AWKWARD),
        (np.array(AWKWARD, object).reshape(4, 2).T, (2, 4), AWKWARD[::2] + AWKWARD[1::2]),
        (StringTensor.from_wire(b"\1\0\0\0a\0\0\0\0", [2]), (2,), [b"a", b""]),
        (np.array(["é", "bc"]), (2,), ["é".encode(), b"bc"]),
        ("scalar", (), [b"scalar"]),
        (np.empty((0, 3), object), (0, 3), []),
    ],
)
def test_every_form_keeps_its_shape_and_bytes(values, shape, items):
    with pack_strings(values) as packed:
        unpacked = unpack_strings(packed.address)
    assert (unpacked.shape, unpacked.bytes()) == (shape, items)


def test_another_user_of_the_c_api_can_read_and_own_the_tensor():
    library = ctypes.CDLL(library_path())
    for name in ("TF_TensorData", "TF_StringGetDataPointer", "TF_StringGetSize"):
        getattr(library, name).restype = ctypes.c_size_t
    packed = pack_strings(AWKWARD[1:])
    tensor = ctypes.c_void_p(packed.detach())
    del packed
    strings = [ctypes.c_void_p(library.TF_TensorData(tensor) + 24 * at) for at in range(len(AWKWARD) - 1)]
    read = [
        ctypes.string_at(library.TF_StringGetDataPointer(s), library.TF_StringGetSize(s)) for s in strings
    ]
    library.TF_DeleteTensor(tensor)
    assert read == AWKWARD[1:]


def test_the_tensor_does_not_view_the_callers_memory():
    wire = bytearray(StringTensor([b"x" * 40]).wire)
    packed = pack_strings(StringTensor.from_wire(wire, [1]))
    wire[4:] = b"y" * 40
    assert unpack_strings(packed).bytes() == [b"x" * 40]


def test_wire_bytes_that_changed_are_checked_again():
    wire = bytearray(StringTensor([b"x" * 40, b"y"]).wire)
    strings = StringTensor.from_wire(wire, [2])
    wire[44] = 2
    with pytest.raises(CorruptModelError, match="past the end"):
        pack_strings(strings)


def test_misuse_is_an_error():
    packed = pack_strings(["a", "b"], (2, 1))
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(packed)
    packed.close()
    with pytest.raises(UsageError, match="closed"):
        unpack_strings(packed)
    with pytest.raises(UsageError, match="not the address"):
        unpack_strings(0)
    with pytest.raises(UsageError, match="too large"):
        pack_strings([], (2**62, 2**62, 0))
    numbers = ffi.gc(tensors.copy_in(np.ones(3, np.float32)), tf.TF_DeleteTensor)
    with pytest.raises(UsageError, match="float32, not strings"):
        unpack_strings(int(ffi.cast("uintptr_t", numbers)))
