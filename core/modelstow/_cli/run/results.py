"""Showing and saving a model's outputs."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import modelstow

from ..._format.npz import write_npz
from ..._plugins.store import Upload
from ..._storage.opening import open_storage
from ..._text import listing, printable, shown
from ..output import echo, echo_table

_VALUES_SHOWN = 8
_LABELS_SHOWN = 5


def plain_values(tensor: Any) -> Any:
    """Nested lists that strict JSON can hold."""
    if isinstance(tensor, modelstow.StringTensor):
        return np.array(tensor.data(errors="backslashreplace"), object).reshape(tensor.shape).tolist()
    if tensor.dtype.kind == "c":
        tensor = np.stack([tensor.real, tensor.imag], axis=-1)
    values = tensor.astype(object)
    values[~np.isfinite(tensor)] = None
    return values.tolist()


def _summary(tensor: Any) -> str:
    if isinstance(tensor, modelstow.StringTensor):
        return listing(tensor.data(errors="backslashreplace"), _VALUES_SHOWN)
    if tensor.size > _VALUES_SHOWN and tensor.dtype.kind != "c":
        with np.errstate(all="ignore"):
            return f"min {tensor.min():.4g}, mean {tensor.mean(dtype=float):.4g}, max {tensor.max():.4g}"
    form = ".4g" if tensor.dtype.kind in "fc" else ""
    values = [format(value, form) for value in tensor.flat[:_VALUES_SHOWN].tolist()]
    return ", ".join([*values, "..."] if tensor.size > _VALUES_SHOWN else values) or "none"


def save_results(results: Mapping[str, Any], target: str) -> None:
    """A Store writes the whole file or nothing."""
    write_npz({printable(key): tensor for key, tensor in results.items()}, buffer := io.BytesIO())
    storage, url = open_storage(target)
    storage.require(url, "write", "write")
    storage.write(url, Upload.of(buffer.getvalue()))


def echo_summaries(results: Mapping[str, Any]) -> None:
    rows = ((key, tensor.dtype, list(tensor.shape), _summary(tensor)) for key, tensor in results.items())
    echo_table(["output", "dtype", "shape", "values"], rows)


def echo_top_labels(results: Mapping[str, Any], labels: Sequence[str], paths: Sequence[str]) -> None:
    """Only an output that has a score for each picture and label is taken for those labels."""
    shapes = [(len(paths), len(labels)), *([(len(labels),)] if len(paths) == 1 else [])]
    scored = {
        key: tensor.reshape(len(paths), -1)
        for key, tensor in results.items()
        if isinstance(tensor, np.ndarray) and tensor.dtype.kind == "f" and tensor.shape in shapes
    }
    for key, scores in scored.items():
        rows = (
            (shown(path), labels[at], format(row[at], ".4g"))
            for path, row in zip(paths, scores, strict=True)
            for at in np.argsort(-row, kind="stable")[:_LABELS_SHOWN]
        )
        echo("")
        echo_table(["picture", "label", key if len(scored) > 1 else "score"], rows)
    if not scored:
        echo(f"No output has one score for each of the {len(labels):,} labels.")
