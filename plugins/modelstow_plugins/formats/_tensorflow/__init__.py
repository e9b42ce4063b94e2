"""TensorFlow's Python API, for the formats that need it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# It logs a model's own text unescaped. Its failures reach the caller as errors anyway.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
try:
    import tensorflow as tf
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
except AttributeError as error:
    raise ImportError("TensorFlow does not import beside this version of numpy") from error

__all__ = ["Message", "SavedModel", "quietly", "tf"]

type Message = Any
"""One of TensorFlow's protobuf messages."""


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back the converters' warnings, which are about their own use of TensorFlow and not the model."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("tensorflow", "absl", "tf2onnx"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
