"""Running graph models through libtensorflow."""

from .errors import InferenceError, UnsupportedModelError
from .model import FrozenModel, load_frozen_model
from .runner import TensorInfo

__all__ = ["FrozenModel", "InferenceError", "TensorInfo", "UnsupportedModelError", "load_frozen_model"]
