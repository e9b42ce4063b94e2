"""From the files and texts of a command line to a model's inputs."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import modelstow

from ..._errors import UsageError
from ..._text import listing, quoted, shown
from .exporters import ExporterNotes
from .pictures import Picture, is_picture, to_batch


class Given(NamedTuple):
    """What a command line gives, by the key of the input."""

    arrays: list[tuple[str, Any]]
    texts: dict[str, list[bytes]]
    pictures: dict[str, list[Picture]]


def _keyed(argument: str, model: modelstow.FrozenModel, literal: bool) -> tuple[str, str]:
    """Split `KEY=VALUE`. If the model needs one input, a `literal` argument is that input's value."""
    sole = [info.key for info in model.inputs if not info.optional] or [info.key for info in model.inputs]
    key, equals, value = argument.partition("=")
    if len(sole) == 1 and (literal or not equals):
        return sole[0], argument
    if not equals:
        keys = listing(info.key for info in model.inputs)
        raise UsageError(f"write {quoted(argument)} as KEY=VALUE; the model's inputs are {keys}")
    return key, value


def read_array(path: str) -> Any:
    with open(path, "rb") as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            raise UsageError(f"{shown(path)} is not a .npy file that can be read: {error}") from None


def _info_of(key: str, model: modelstow.FrozenModel) -> modelstow.TensorInfo | None:
    return next((info for info in model.inputs if key in (info.key, info.name, info.name[:-2])), None)


def _from_texts(texts: list[bytes], key: str, model: modelstow.FrozenModel) -> Any:
    info = _info_of(key, model)
    if info and info.dtype != "string":
        try:
            (text,) = texts
            return json.loads(text)
        except ValueError:
            raise UsageError(
                f"input {quoted(key)} is {info.dtype}; give one .npy file or JSON value, or pictures"
            ) from None
    rank = 1 if info is None or info.shape is None else len(info.shape)
    is_scalar = rank == 0 and len(texts) == 1
    return modelstow.StringTensor(texts, () if is_scalar else (len(texts), *[1] * (rank - 1)))


def read_given(model: modelstow.FrozenModel, files: Sequence[str], texts: Sequence[str]) -> Given:
    given = Given([], {}, {})
    for argument in files:
        key, path = _keyed(argument, model, literal=os.path.exists(argument))
        if path.lower().endswith(".npy"):
            given.arrays.append((key, read_array(path)))
            continue
        file = Picture(path, Path(path).read_bytes())
        if is_picture(file):
            given.pictures.setdefault(key, []).append(file)
        if not is_picture(file) or _takes_bytes(key, model):
            given.texts.setdefault(key, []).append(file.data)
    for argument in texts:
        key, text = _keyed(argument, model, literal=len(model.inputs) == 1 or "=" not in argument)
        given.texts.setdefault(key, []).append(os.fsencode(text))
    return given


def _takes_bytes(key: str, model: modelstow.FrozenModel) -> bool:
    """Such a model decodes a picture by itself. So may an inner node, of which we know nothing."""
    info = _info_of(key, model)
    return info is None or info.dtype == "string"


def to_inputs(given: Given, model: modelstow.FrozenModel, notes: ExporterNotes) -> dict[str, Any]:
    pairs = [*given.arrays, *((key, _from_texts(batch, key, model)) for key, batch in given.texts.items())]
    for key, pictures in given.pictures.items():
        if (info := _info_of(key, model)) and not _takes_bytes(key, model):
            pairs.append((key, to_batch(pictures, info, notes)))
    if len(inputs := dict(pairs)) < len(pairs):
        raise UsageError("an input is given twice; put its whole batch in one .npy file")
    return inputs
