"""From values to stored codes, with the same results as the TF.js converter."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._errors import OptionError, UsageError
from .._log import warn
from .._native import ffi, lib
from .._text import listing, quoted
from .._workers import run_all
from .artifacts import ModelArtifacts, assemble, contents_of
from .buffers import Array, allocate, offsets_of, steps, view_as
from .dequantization import STEP, decode, threads_for
from .group import Group
from .selection import match
from .specs import Spec

type Quantize = str | Mapping[str, str | Iterable[str] | bool]

DTYPES = ("uint8", "uint16", "float16", "float32")
_HUGE = 16 * STEP


@dataclass(frozen=True)
class QuantizedWeight:
    """What quantizing did to one weight.

    Attributes:
        name: The weight's name.
        dtype: The dtype in which it is now stored.
        bytes_before: Its stored size before.
        bytes_after: Its stored size now.
        max_error: The largest difference between an old value and its new one.
        max_abs: The largest finite magnitude among the old values, as a yardstick for `max_error`.
    """

    name: str
    dtype: str
    bytes_before: int
    bytes_after: int
    max_error: float
    max_abs: float


def choose_dtypes(request: Quantize | None, names: Sequence[str]) -> dict[str, str]:
    """Map each name that `request` covers to the dtype in which to store it."""
    if request is None:
        return {}
    rules = request if isinstance(request, Mapping) else {str(request): True}
    for dtype in rules:
        if dtype not in DTYPES:
            raise UsageError(f"cannot quantize to {quoted(dtype)}; choose from {', '.join(DTYPES)}")
    defaults = [dtype for dtype, patterns in rules.items() if patterns is True]
    if len(defaults) > 1:
        raise OptionError(f"only one dtype can take all other weights, not {' and '.join(defaults)}")
    chosen: dict[str, str] = {}
    for dtype, patterns in rules.items():
        found, unmatched = match([] if isinstance(patterns, bool) else patterns, names)
        if unmatched and dtype == "float32":  # A slip here would quantize what was to stay exact.
            raise UsageError(f"no weight matches {listing(unmatched)}; the model has {listing(names)}")
        if unmatched:
            warn("No weight matches %s for %s", listing(unmatched), dtype)
        for name in found:
            if chosen.setdefault(name, dtype) != dtype:
                raise UsageError(f"weight {quoted(name)} matches both {chosen[name]} and {dtype}")
    return dict.fromkeys(names, defaults[0]) | chosen if defaults else chosen


def new_dtype(spec: Spec, dtypes: Mapping[str, str]) -> str | None:
    """The dtype to which a weight's stored form changes, if it does."""
    dtype = dtypes.get(spec["name"])
    stored_as = spec["quantization"]["dtype"] if "quantization" in spec else spec["dtype"]
    if spec["dtype"] != "float32" or 0 in spec["shape"] or dtype == stored_as:
        return None
    return dtype


def quantize(group: Group, dtypes: Mapping[str, str]) -> tuple[Group, list[QuantizedWeight]]:
    specs = group.specs if dtypes else []
    changes = [(index, dtype) for index, spec in enumerate(specs) if (dtype := new_dtype(spec, dtypes))]
    if not changes:
        return group, []
    values = [np.asarray(value) for value in decode(group.pick([index for index, _ in changes]))]
    sizes = (value.size * np.dtype(dtype).itemsize for value, (_, dtype) in zip(values, changes, strict=True))
    offsets = offsets_of(sizes)
    memory = allocate(offsets[-1])
    result = Group.merge([group], group.extra)

    def convert(job: int) -> QuantizedWeight:
        (index, dtype), codes = changes[job], memory[offsets[job] : offsets[job + 1]]
        spec = {key: value for key, value in group.specs[index].items() if key != "quantization"}
        parameters, max_error, max_abs = _encode(spec["name"], values[job], dtype, codes)
        if dtype != "float32":
            spec["quantization"] = {"dtype": dtype, **parameters, "original_dtype": "float32"}
        result.specs[index], result.stored[index] = spec, view_as(codes, dtype, values[job].shape)
        return QuantizedWeight(
            spec["name"], dtype, group.stored[index].nbytes, len(codes), max_error, max_abs
        )

    return result, run_all(convert, range(len(changes)), threads_for(sum(value.size for value in values)))


def _encode(name: str, values: Array, dtype: str, codes: memoryview) -> tuple[dict[str, float], float, float]:
    source, target = ffi.from_buffer(values), ffi.from_buffer(codes)
    width = len(codes) // values.size
    pieces = list(steps(0, values.size, _HUGE))
    threads = threads_for(values.size)

    def find_range(piece: tuple[int, int]) -> tuple[float, float]:
        found = ffi.new("float[2]")
        lib.ms_find_range(source + 4 * piece[0], piece[1] - piece[0], found)
        return found[0], found[1]

    def to_halves(piece: tuple[int, int]) -> float:
        start, stop = piece
        return float(lib.ms_narrow_to_halves(source + 4 * start, stop - start, target + width * start))

    def to_integers(affine: tuple[float, float, float], piece: tuple[int, int]) -> float:
        start, stop = piece
        return float(
            lib.ms_quantize(source + 4 * start, stop - start, *affine, width, target + width * start)
        )

    ends = [end for pair in run_all(find_range, pieces, threads) for end in pair]
    finite = all(map(math.isfinite, ends))
    max_abs = max(map(abs, ends)) if finite else float(np.abs(values[np.isfinite(values)]).max(initial=0))
    if dtype == "float32":
        ffi.memmove(target, source, len(codes))
        return {}, 0.0, max_abs
    if dtype == "float16":
        parameters, errors = {}, run_all(to_halves, pieces, threads)
    elif finite:
        scale, least, greatest = _affine_range(min(ends), max(ends), 256**width - 1)
        parameters = {"min": least, "scale": scale}
        errors = run_all(partial(to_integers, (scale, least, greatest)), pieces, threads)
    else:
        raise _unfit(name, dtype, "NaN or infinity")
    max_error = max(errors)
    if math.isinf(max_error):
        raise _unfit(name, dtype, f"a value as large as {max_abs:g}")
    return parameters, max_error, max_abs


def _affine_range(least: float, greatest: float, top_code: int) -> tuple[float, float, float]:
    if least == greatest:
        return 1.0, least, greatest
    scale = (greatest - least) / top_code
    if least <= 0 <= greatest:  # Shift the range so that zero stays exact.
        least = -round(-least / scale) * scale
        greatest = top_code * scale + least
    return scale, least, greatest


def _unfit(name: str, dtype: str, what: str) -> UsageError:
    return UsageError(
        f"weight {quoted(name)} holds {what}, which {dtype} cannot store; keep it as float32 with "
        f"quantize={{'{dtype}': True, 'float32': [{quoted(name)}]}} or --quantize float32=NAME"
    )


def quantized(
    model: ModelArtifacts, dtypes: Mapping[str, str]
) -> tuple[ModelArtifacts, tuple[QuantizedWeight, ...]]:
    """Return the model with these weights stored in these dtypes, and what that did to each."""
    if not dtypes:
        return model, ()
    document, groups, origin_ids = contents_of(model)
    converted = [quantize(group, dtypes) for group in groups]
    reports = tuple(report for _, found in converted for report in found)
    return assemble(document, [group for group, _ in converted], origin_ids), reports
