"""The errors of running a model."""

from collections.abc import Iterable

from .._errors import ModelstowError


class UnsupportedModelError(ModelstowError, ValueError):
    """The model is not a graph model, or it has ops that are refused or unknown.

    Attributes:
        ops: The names of those ops, sorted.
    """

    def __init__(self, message: str, ops: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.ops = tuple(sorted(ops))


class InferenceError(ModelstowError, RuntimeError):
    """TensorFlow failed while it ran the model, or cannot run in this process."""
