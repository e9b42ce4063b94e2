"""Whether two sets of outputs are those of one model."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._format.strings import StringTensor
from .._frozen.errors import UnsupportedModelError
from .._plugins.exchange import Run
from .._text import quoted
from .samples import Sample

TOLERANCE, TOLERANCE_FOR_HALVES = 0.005, 0.1
"""As a part of an output's largest value. Rounding alone moves some real models by 0.002."""
_NEGLIGIBLE = 1e-6


class Difference(NamedTuple):
    """How far one output is from the original's."""

    key: str
    largest: float
    """Infinite if the two cannot be compared."""
    yardstick: float
    """The largest finite magnitude in the original's output."""
    description: str

    def exceeds(self, tolerance: float) -> bool:
        return self.largest > tolerance * self.yardstick + _NEGLIGIBLE


def differences(sample: Sample, outputs: Mapping[str, Any]) -> list[Difference]:
    """One for each of `outputs`."""
    return [_compare(key, np.asarray(sample.outputs[key]), np.asarray(outputs[key])) for key in outputs]


def largest_of(found: list[Difference]) -> Difference:
    return max(found, key=lambda one: one.largest)


def _compare(key: str, expected: Any, actual: Any) -> Difference:
    if expected.shape != actual.shape:
        return Difference(key, math.inf, 0, f"has the shape {actual.shape} in place of {expected.shape}")
    if expected.dtype.kind in "OSU":
        is_same = StringTensor(expected).bytes() == StringTensor(actual).bytes()
        return Difference(key, 0 if is_same else math.inf, 0, "has other strings")
    kind = complex if expected.dtype.kind == "c" else float
    expected, actual = expected.astype(kind), actual.astype(kind)
    differs = (expected != actual) & ~(np.isnan(expected) & np.isnan(actual))
    largest = float(np.abs(expected[differs] - actual[differs]).max(initial=0))
    yardstick = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    if not math.isfinite(largest):
        return Difference(key, math.inf, yardstick, "has NaN or infinity in other places")
    return Difference(
        key, largest, yardstick, f"is off by {largest:.3g}, where its values reach {yardstick:.3g}"
    )


def is_repeatable(run: Run, sample: Sample) -> bool:
    return not any(one.exceeds(TOLERANCE) for one in differences(sample, run(sample.inputs)))


def require_agreement(found: list[Difference], tolerance: float, what: str) -> None:
    """`what` names the model that gave the outputs."""
    for one in found:
        if one.exceeds(tolerance):
            raise UnsupportedModelError(
                f"{what} disagrees with the original, so nothing was written: on a sample input, its output "
                f"{quoted(one.key)} {one.description}"
            )
