"""From stored codes to values, bit for bit as TF.js computes them."""

from collections.abc import Sequence

import numpy as np

from .._errors import CorruptModelError
from .._native import ffi, lib
from .._text import quoted
from .._workers import CPUS, run_all
from .buffers import ALIGNMENT, Array, allocate, offsets_of, steps, view_as
from .coercion import Tensor
from .group import Group
from .specs import Spec

STEP = 1 << 20
"""The elements that a thread takes at a time."""


def threads_for(elements: int) -> int:
    return min(CPUS, 1 + elements // STEP)


def decode(group: Group) -> list[Tensor]:
    """Return the values of a group's weights. Only quantized ones take new memory."""
    values = list(group.stored)
    floats: dict[int, tuple[Spec, Array]] = {}
    for index in [index for index, spec in enumerate(group.specs) if "quantization" in spec]:
        spec, codes = group.specs[index], np.asarray(group.stored[index])
        if spec["dtype"] == "int32":
            values[index] = _to_integers(spec, codes)
        else:
            floats[index] = spec["quantization"], codes
    if floats:
        for index, array in zip(floats, _to_floats(list(floats.values())), strict=True):
            values[index] = array
    return values


def _to_floats(weights: Sequence[tuple[Spec, Array]]) -> list[Array]:
    offsets = offsets_of(4 * codes.size + -4 * codes.size % ALIGNMENT for _, codes in weights)
    memory = allocate(offsets[-1])
    target = ffi.from_buffer(memory)

    def convert(job: tuple[int, int, int]) -> None:
        index, start, stop = job
        quantization, codes = weights[index]
        source, out = ffi.from_buffer(codes) + start * codes.itemsize, target + offsets[index] + 4 * start
        if quantization["dtype"] == "float16":
            lib.ms_widen_halves(source, stop - start, out)
        else:
            scale, least = float(quantization["scale"]), float(quantization["min"])
            lib.ms_dequantize(source, codes.itemsize, stop - start, scale, least, out)

    jobs = [(i, *step) for i, (_, codes) in enumerate(weights) for step in steps(0, codes.size, STEP)]
    run_all(convert, jobs, threads_for(len(memory) // 4))
    flat = view_as(memory, np.float32, (len(memory) // 4,))
    placed = zip(weights, offsets, strict=False)
    return [
        flat[offset // 4 : offset // 4 + codes.size].reshape(codes.shape) for (_, codes), offset in placed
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
