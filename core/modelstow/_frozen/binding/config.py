"""The settings of sessions and runs, encoded here so that the binding needs no protobuf."""

# TensorFlow's whole optimizer doubles the time of the first call, and makes later ones no faster.
_OPTIMIZERS = (b"pruning", b"function", b"constfold", b"remap")

_DEVICE_COUNT, _GRAPH_OPTIONS, _REWRITE_OPTIONS, _OPTIMIZER = b"\x0a", b"\x52", b"\x52", b"\xa2\x06"
_NO_GPU = b"\x0a\x03GPU\x10\x00"
_ONE_PASS = b"\x60\x01"


def _field(tag: bytes, value: bytes) -> bytes:
    return tag + bytes([len(value)]) + value


_REWRITES = _ONE_PASS + b"".join(_field(_OPTIMIZER, name) for name in _OPTIMIZERS)
CONFIG = _field(_DEVICE_COUNT, _NO_GPU) + _field(_GRAPH_OPTIONS, _field(_REWRITE_OPTIONS, _REWRITES))
"""A ConfigProto."""

IN_CALLER = b"\x18" + b"\xff" * 9 + b"\x01"
"""RunOptions whose `inter_op_thread_pool` is -1."""
