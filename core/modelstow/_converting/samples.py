"""An input on which a model and its translation can be compared."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._errors import UsageError
from .._format.outline import TensorInfo
from .._format.strings import StringTensor
from .._frozen.model import FrozenModel
from .._plugins.exchange import Run
from .._text import listing
from .._workers import checkpoint
from .plugins import one_line

# For a free batch size, and for any other free size. Networks for pictures have a least size, or a multiple.
_FREE_SIZES = ((2, 32), (2, 224), (1, 32), (1, 224), (1, 4096), (1, 4), (1, 1))
_COLOURS = 3
_FAINT = 1 / 16
_MOST_ELEMENTS = 1 << 26
_TEXTS = (b"a sample of text", b"and one more")


class Sample(NamedTuple):
    """Some inputs, and what the original model gave for them."""

    inputs: dict[str, Any]
    outputs: Mapping[str, Any]


class NoSampleError(UsageError):
    """The model ran on none of the inputs that were tried."""


def run_of(model: FrozenModel, keys: Sequence[str]) -> Run:
    return lambda inputs: dict(zip(keys, map(np.asarray, model.execute(inputs, keys)), strict=True))


def find_sample(run: Run, inputs: Sequence[TensorInfo], given: Any) -> Sample:
    """Run a model on the caller's sample or, for None, on the first made-up one that it accepts."""
    failure = "the rank of an input is not known"
    candidates = _made_up(inputs) if given is None else [_by_key(given, inputs)]
    for number, candidate in enumerate(candidates):
        checkpoint()
        try:
            return Sample(candidate, run(candidate))
        except MemoryError:
            raise
        except Exception as error:  # Each library has its own errors for an input that does not suit.
            failure = failure if number else one_line(error)
    if given is not None:
        raise UsageError(f"the model does not run on the sample: {failure}")
    raise NoSampleError(
        f"the result cannot be checked, as the model ran on no made-up input ({failure}); give a real one "
        "with sample=, or with --sample"
    )


def _by_key(given: Any, inputs: Sequence[TensorInfo]) -> dict[str, Any]:
    keys = [info.key for info in inputs]
    if not isinstance(given, Mapping):
        values = given if len(keys) > 1 and isinstance(given, list | tuple) else [given]
        given = dict(zip(keys, values, strict=False)) if len(values) == len(keys) else {}
    if set(given) != set(keys):
        raise UsageError(f"the sample must have one value for each input: {listing(keys)}")
    return {info.key: _as_input(given[info.key], info) for info in inputs}


def _as_input(value: Any, info: TensorInfo) -> Any:
    if info.dtype == "string":
        return np.asarray(value if isinstance(value, StringTensor) else StringTensor(value))
    return np.asarray(value, info.dtype)


def _made_up(inputs: Sequence[TensorInfo]) -> Iterator[dict[str, Any]]:
    if any(info.shape is None for info in inputs):
        return
    # A free size of one input may have to equal a fixed size of another.
    choices = [*_FREE_SIZES, *((2, size) for info in inputs for size in info.shape or () if size)]
    for shapes in dict.fromkeys(tuple(_shape(info, *sizes) for info in inputs) for sizes in choices):
        if sum(map(math.prod, shapes)) <= _MOST_ELEMENTS:
            random = np.random.default_rng(0)
            yield {info.key: _values(info, shape, random) for info, shape in zip(inputs, shapes, strict=True)}


def _shape(info: TensorInfo, batch: int, other: int) -> tuple[int, ...]:
    declared = info.shape or ()
    free = [batch, *[other] * (len(declared) - 2), _COLOURS if len(declared) > 3 else other]
    return tuple(fallback if size is None else size for size, fallback in zip(declared, free, strict=False))


def _values(info: TensorInfo, shape: tuple[int, ...], random: np.random.Generator) -> Any:
    """Numbers from 0 up to 2 do for pixels and features, and are tokens in any vocabulary."""
    numbers = np.asarray(random.random(shape, np.float32) * 2)
    if info.dtype.startswith("float") and len(shape) > 1:
        numbers[1:] *= _FAINT  # Loud noise can saturate a softmax, which would then hide any difference.
    if info.dtype == "string":
        return np.asarray(np.array(_TEXTS, object)[numbers.astype(int)], object)
    return np.asarray(numbers >= 1) if info.dtype == "bool" else numbers.astype(info.dtype)
