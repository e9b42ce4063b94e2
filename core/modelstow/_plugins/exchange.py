"""What a FileFormat exchanges with the core."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .._format.artifacts import ModelArtifacts
from .._format.outline import TensorInfo

type Run = Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""Runs a model in its own library, from its inputs in their order to its outputs. Both are by key."""


class ReadRequest(NamedTuple):
    """What `convert` asks of a format.

    Attributes:
        fetch: Gives a local path to the file, for `""`, or to the file of this name in a folder.
        signature: Which of the model's entry points the caller chose, if any.
        has_custom_layers: Whether the caller gave `custom_layers`, which only a layers model can use.
    """

    fetch: Callable[[str], Path]
    signature: str | None = None
    has_custom_layers: bool = False


class Imported(NamedTuple):
    """What a format makes of a file or a live model.

    Attributes:
        model: Weights alone, a layers model, or a graph of TensorFlow's ops, which may be a binary GraphDef.
        run: Runs the original, once the ops of `model` have been screened. Default: modelstow runs `model`.
    """

    model: ModelArtifacts
    run: Run | None = None


class FrozenGraph(NamedTuple):
    """A model as one GraphDef of TensorFlow's standard ops, which holds all its weights.

    Attributes:
        graph_def: The serialized GraphDef.
        inputs: The inputs that must be fed, in their order.
        outputs: The outputs, in their order.
    """

    graph_def: bytes
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
