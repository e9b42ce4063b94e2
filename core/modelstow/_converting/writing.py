"""Having a format write a model to a local path, and checking what it wrote."""

from pathlib import Path
from typing import Any

import numpy as np

from .._format.artifacts import ModelArtifacts
from .._frozen.binding.library import bind
from .._frozen.errors import UnsupportedModelError
from .._frozen.model import FrozenModel
from .._frozen.preparation import to_graph_def
from .._log import warn
from .._plugins.exchange import FrozenGraph, ReadRequest
from .._plugins.file_format import FileFormat
from .._text import quoted
from .agreement import TOLERANCE, differences, is_repeatable, largest_of, require_agreement
from .plugins import calling
from .samples import NoSampleError, find_sample, run_of


def write_graph(
    model: ModelArtifacts, kind: FileFormat, path: Path, allow_ops: frozenset[str], given: Any
) -> float | None:
    """Return the largest difference in an output, or None if the outputs cannot be compared."""
    assert kind.write_graph
    bind(prefer_onednn=False)  # TensorFlow would keep our choice for the written graph, which is not steered.
    with FrozenModel(model, allow_ops=allow_ops) as original:
        inputs = tuple(info for info in original.inputs if not info.optional)
        graph = FrozenGraph(to_graph_def(model, allow_ops), inputs, original.outputs)
        with calling(kind, UnsupportedModelError, f"it cannot be written as {kind.title}"):
            run_written = kind.write_graph(graph, path)
        if run_written is None:
            return None
        run_original = run_of(original, [info.key for info in original.outputs])
        try:
            sample = find_sample(run_original, inputs, given)
        except NoSampleError as error:
            warn("The file opens in its runtime, but %s", error)
            return None
        with calling(kind, UnsupportedModelError, f"as {kind.title}, it fails on a sample input"):
            outputs = run_written(sample.inputs)
            found = differences(sample, {key: outputs[key] for key in sample.outputs})
        if any(one.exceeds(TOLERANCE) for one in found) and not is_repeatable(run_original, sample):
            warn("The file runs, but its outputs cannot be checked, as the model is random")
            return None
    require_agreement(found, TOLERANCE, f"as {kind.title}, it")
    return largest_of(found).largest


def write_weights(model: ModelArtifacts, kind: FileFormat, path: Path) -> float | None:
    """Return 0 once the file has been read back, and None if the format cannot do that."""
    assert kind.write_weights
    if not model.weights:
        raise UnsupportedModelError("the model has no weights beside its topology")
    with calling(kind, UnsupportedModelError, f"it cannot be written as {kind.title}"):
        kind.write_weights(model, path)
        if kind.read is None:
            return None
        written = kind.read(ReadRequest(path.joinpath)).model.weights
    for name, value in model.weights.items():
        if name not in written or not _is_same(np.asarray(value), np.asarray(written[name])):
            raise UnsupportedModelError(f"the weight {quoted(name)} would change in {kind.title}")
    return 0.0


def _is_same(first: Any, second: Any) -> bool:
    """The first test is several times quicker."""
    return np.array_equal(first, second) or (
        first.dtype.kind in "fc" and np.array_equal(first, second, equal_nan=True)
    )
