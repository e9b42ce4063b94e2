"""Telling a GraphDef from other `.pb` files, by its outline and without protobuf."""

from collections.abc import Iterator

from .._errors import CorruptModelError

_VARINT, _DELIMITED = 0, 2
_NODE, _NAME = 1, 1
# The wire type of each field: node, library, version, versions and debug_info.
_GRAPH_FIELDS = {1: _DELIMITED, 2: _DELIMITED, 3: _VARINT, 4: _DELIMITED, 5: _DELIMITED}
_NODE_FIELDS = dict.fromkeys(range(1, 8), _DELIMITED)
_SAVED_MODEL = b"\x08\x01\x12"  # Schema version 1, and then a MetaGraphDef.


class _UnknownFieldError(ValueError):
    pass


def refuse_saved_model(data: bytes) -> None:
    if data.startswith(_SAVED_MODEL):
        raise CorruptModelError(
            "it is a TensorFlow SavedModel, not a frozen GraphDef; give its folder to `modelstow convert`"
        )


def check_graph_def(data: bytes) -> None:
    """Refuse bytes that are not a whole GraphDef with at least one node."""
    refuse_saved_model(data)
    try:
        nodes = [value for number, value in _fields(memoryview(data), _GRAPH_FIELDS) if number == _NODE]
        is_graph = bool(nodes) and _may_be_node(nodes[0])
    except ValueError, IndexError:
        is_graph = False
    if not is_graph:
        raise CorruptModelError("it is not a binary GraphDef, or it was cut short")


def _may_be_node(data: memoryview) -> bool:
    try:
        name = dict(_fields(data, _NODE_FIELDS)).get(_NAME, b"")
    except _UnknownFieldError:  # A later TensorFlow may add fields to a node.
        return True
    return bool(name) and str(name, "utf-8").isprintable()


def _fields(data: memoryview, wire_types: dict[int, int]) -> Iterator[tuple[int, memoryview]]:
    """Give each field's number and bytes. A number's own bytes are not needed, so they are empty."""
    at = 0
    while at < len(data):
        key, at = _varint(data, at)
        number, wire_type = divmod(key, 8)
        if number not in wire_types:
            raise _UnknownFieldError
        value, at = _varint(data, at)
        size = value if wire_type == _DELIMITED else 0
        if wire_type != wire_types[number] or at + size > len(data):
            raise ValueError
        yield number, data[at : at + size]
        at += size


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        byte = data[at + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError
