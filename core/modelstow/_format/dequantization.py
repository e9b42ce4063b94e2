"""From stored codes to values, bit for bit as TF.js computes them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._errors import CorruptModelError
from .._native import ffi, lib
from .._text import quoted
from .._workers import CPUS, run_all
from .buffers import ALIGNMENT, Array, allocate, allocate_together, offsets_of, overlaps, steps, view_as
from .coercion import Tensor
from .group import Group
from .specs import Spec

STEP = 1 << 20
"""The elements that a thread takes at a time."""
_WORTH_A_THREAD = 4 * STEP
_FLOATS_IN_A_LINE = ALIGNMENT // 4
"""STEP is a multiple, so no step begins in the padding between two weights."""


def threads_for(elements: int) -> int:
    return min(CPUS, 1 + elements // _WORTH_A_THREAD)


def values_of(groups: Iterable[Group]) -> dict[str, Tensor]:
    """Return the values of all weights, by name."""
    merged = Group.merge(groups)
    return dict(zip([spec["name"] for spec in merged.specs], decode(merged), strict=True))


def decode(group: Group) -> list[Tensor]:
    """Return the values of a group's weights. Only quantized ones take new memory."""
    values: list[Any] = list(group.stored)
    floats = []
    for index, spec in enumerate(group.specs):
        if "quantization" in spec and spec["dtype"] == "int32":
            values[index] = _to_integers(spec, values[index])
        elif "quantization" in spec:
            floats.append(index)
    if floats:
        arrays = _to_floats([group.specs[i]["quantization"] for i in floats], [values[i] for i in floats])
        for index, array in zip(floats, arrays, strict=True):
            values[index] = array
    return values


def _to_floats(quantizations: Sequence[Spec], all_codes: Sequence[Array]) -> list[Array]:
    starts = offsets_of([codes.size + -codes.size % _FLOATS_IN_A_LINE for codes in all_codes])
    (memory,) = allocate_together([4 * starts[-1]])
    target = ffi.from_buffer("float[]", memory)

    def convert(stretch: tuple[int, int]) -> None:
        for index, start, stop in overlaps(starts, *stretch):
            quantization, codes = quantizations[index], all_codes[index]
            count, out = min(stop, codes.size) - start, target + (starts[index] + start)
            source = ffi.from_buffer(codes) + start * codes.itemsize
            if quantization["dtype"] == "float16":
                lib.ms_widen_halves(source, count, out)
            else:
                lib.ms_dequantize(
                    source, codes.itemsize, count, quantization["scale"], quantization["min"], out
                )

    run_all(convert, list(steps(0, starts[-1], STEP)), threads_for(starts[-1]))
    flat = view_as(memory, np.float32, (starts[-1],))
    return [
        flat[at : at + codes.size].reshape(codes.shape) for codes, at in zip(all_codes, starts, strict=False)
    ]


def _to_integers(spec: Spec, codes: Array) -> Array:
    quantization, flat = spec["quantization"], codes.reshape(-1)
    memory = allocate(4 * codes.size)
    for start, stop in steps(0, codes.size, STEP):
        with np.errstate(all="ignore"):
            exact = flat[start:stop].astype(np.float64) * float(quantization["scale"])
            exact += float(quantization["min"])
            rounded = np.floor(exact)
            rounded += exact - rounded >= 0.5  # JavaScript's Math.round
        if rounded.min() < -(2**31) or rounded.max() >= 2**31:
            raise CorruptModelError(f"weight {quoted(spec['name'])}: a quantized value is outside int32")
        np.frombuffer(memory, np.int32)[start:stop] = rounded
    return view_as(memory, np.int32, codes.shape)
