"""Load, save and run TensorFlow.js-format models at any URL."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AccessDeniedError",
    "Backend",
    "CorruptModelError",
    "FrozenModel",
    "IOHandler",
    "InferenceError",
    "MissingDependencyError",
    "ModelArtifacts",
    "ModelInfo",
    "ModelNotFoundError",
    "ModelstowError",
    "PluginError",
    "QuantizedWeight",
    "SaveResult",
    "StorageError",
    "Store",
    "StringTensor",
    "TargetExistsError",
    "TensorInfo",
    "UnknownSchemeError",
    "UnsupportedModelError",
    "UsageError",
    "WeightInfo",
    "copy",
    "decode_string",
    "decode_weights",
    "encode_string",
    "encode_weights",
    "from_files",
    "get_handler",
    "hookimpl",
    "inspect",
    "list_models",
    "load",
    "load_frozen_model",
    "move",
    "prune",
    "register",
    "remove",
    "save",
    "verify",
]

if TYPE_CHECKING:
    from ._contract.backend import Backend, IOHandler, hookimpl
    from ._contract.store import Store
    from ._errors import (
        AccessDeniedError,
        CorruptModelError,
        MissingDependencyError,
        ModelNotFoundError,
        ModelstowError,
        PluginError,
        StorageError,
        TargetExistsError,
        UnknownSchemeError,
        UsageError,
    )
    from ._format.artifacts import ModelArtifacts
    from ._format.codec import decode_weights, encode_weights
    from ._format.info import ModelInfo, WeightInfo
    from ._format.quantization import QuantizedWeight
    from ._format.strings import StringTensor, decode_string, encode_string
    from ._frozen import FrozenModel, InferenceError, TensorInfo, UnsupportedModelError, load_frozen_model
    from ._registry.choice import register
    from ._transfer.saving import SaveResult
    from ._verbs.copy import copy, move
    from ._verbs.handlers import from_files, get_handler
    from ._verbs.load import load
    from ._verbs.manage import inspect, list_models, remove, verify
    from ._verbs.prune import prune
    from ._verbs.save import save
else:
    # Importing on first use keeps `import modelstow` and `modelstow --help` free of numpy.
    def __getattr__(name):
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        base = import_module("._api", __name__)
        globals()[name] = value = getattr(
            base if hasattr(base, name) else import_module("._frozen", __name__), name
        )
        return value

    def __dir__():
        return __all__
