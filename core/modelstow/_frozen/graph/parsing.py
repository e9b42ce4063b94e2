"""Reading a topology, binary or in any of the JSON spellings that TF.js accepts."""

import base64
import re
from collections.abc import Callable
from typing import Any

from ..._errors import CorruptModelError
from ..._text import printable, quoted
from .. import dtypes
from .schema import DATA_TYPE, MESSAGES, DecodeError, GraphDef, Message

# Below this version TensorFlow reads a scalar placeholder as one of any shape. TF.js never does.
_FIRST_WITH_SCALARS = 22
_LONGEST_REMEMBERED = 1000

type _Parsed = dict[str, Message]
"""Attributes by their text. Most of a graph's are repeats, and copying one is faster than parsing it."""


def parse_graph(topology: Any) -> Message:
    graph = GraphDef()
    if isinstance(topology, bytes):
        try:
            graph.ParseFromString(topology)
        except DecodeError, UnicodeError:
            raise CorruptModelError(
                "the topology is not a GraphDef; it may be cut short, or a SavedModel that needs `convert`"
            ) from None
        graph.DiscardUnknownFields()
        return graph
    try:
        _fill(graph, "GraphDef", topology, {})
    except _Invalid as error:
        path = printable("".join(reversed(error.path)).lstrip("."), 200)
        raise CorruptModelError(f"the graph is malformed at {path or 'its top'}: {error}") from None
    graph.versions.producer = graph.versions.producer or _FIRST_WITH_SCALARS
    return graph


class _Invalid(Exception):
    def __init__(self, value: object, expected: str) -> None:
        super().__init__(f"{quoted(value)} is not {expected}")
        self.path: list[str] = []


def _fill(message: Message, title: str, document: Any, parsed: _Parsed) -> None:
    if not isinstance(document, dict):
        raise _Invalid(document, "an object")
    message.SetInParent()
    fields = _FIELDS[title]
    for key, value in document.items():
        if value is not None and key in fields:
            try:
                _set(message, *fields[key], value, parsed)
            except _Invalid as error:
                error.path.append(f".{key}")
                raise


def _set(message: Message, name: str, form: str, kind: str, value: Any, parsed: _Parsed) -> None:
    if form and not isinstance(value, list | tuple if form == "[" else dict):
        raise _Invalid(value, "a list" if form == "[" else "an object")
    try:
        if kind in MESSAGES:
            _set_messages(getattr(message, name), form, kind, value, parsed)
        elif form == "[":
            getattr(message, name).extend(map(_SCALARS[kind], value))
        elif form == "{":
            getattr(message, name).update({key: _SCALARS[kind](item) for key, item in value.items()})
        else:
            setattr(message, name, _SCALARS[kind](value))
    except TypeError, ValueError, OverflowError, KeyError:
        raise _Invalid(value, f"a valid {_DESCRIPTIONS.get(kind, kind)}") from None


def _set_messages(field: Any, form: str, kind: str, value: Any, parsed: _Parsed) -> None:
    if not form:
        _fill(field, kind, value, parsed)
        return
    for key, item in enumerate(value) if form == "[" else value.items():
        try:
            if form == "[":
                _fill(field.add(), kind, item, parsed)
            elif item is not None:
                _fill_attribute(field[_text(key)], item, parsed)
        except _Invalid as error:
            error.path.append(f"[{key!r}]")
            raise


def _fill_attribute(attribute: Message, document: Any, parsed: _Parsed) -> None:
    if (text := repr(document)) in parsed:
        attribute.CopyFrom(parsed[text])
        return
    _fill(attribute, "AttrValue", document, parsed)
    if len(text) <= _LONGEST_REMEMBERED:
        parsed[text] = attribute


def _text(value: Any) -> str:
    str.encode(value)  # refuses other types, and lone surrogates
    return value  # type: ignore[no-any-return]


def _integer(value: Any) -> int:
    if isinstance(value, float) and not value.is_integer():
        raise ValueError(value)
    return int(value)


def _boolean(value: Any) -> bool:
    return {0: False, 1: True}[value]


def _bytes(value: Any) -> bytes:
    if isinstance(value, list):
        return bytes(value)
    return base64.b64decode(_text(value) + "=" * (-len(value) % 4), b"-_", validate=True)


def _data_type(value: Any) -> int:
    return dtypes.CODES[value] if isinstance(value, str) else _integer(value)


_SCALARS: dict[str, Callable[[Any], Any]] = {
    "string": _text,
    "bytes": _bytes,
    "bool": _boolean,
    DATA_TYPE: _data_type,
    **dict.fromkeys(["float", "double"], float),
    **dict.fromkeys(["int32", "int64", "uint32", "uint64"], _integer),
}
_DESCRIPTIONS = {"bytes": "base64 string or list of bytes", DATA_TYPE: "dtype"}
_FIELDS = {
    title: {
        key: (name, kind[0] if kind[0] in "[{" else "", kind.strip("[]{}"))
        for name, (_, kind) in fields.items()
        for key in (name, re.sub("_(.)", lambda match: match[1].upper(), name))
    }
    for title, fields in MESSAGES.items()
}
