"""Load, save and run TensorFlow.js-format models at any URL."""

# ruff: noqa: F405
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "AccessDeniedError",
    "Backend",
    "ConflictError",
    "ConvertResult",
    "CorruptModelError",
    "ExportResult",
    "FileFormat",
    "Format",
    "FrozenModel",
    "IOHandler",
    "InferenceError",
    "LayerInfo",
    "MissingDependencyError",
    "ModelArtifacts",
    "ModelDiff",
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
    "VersionInfo",
    "WeightInfo",
    "convert",
    "copy",
    "decode_string",
    "decode_weights",
    "diff",
    "digest",
    "encode_string",
    "encode_weights",
    "export",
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
    "restore",
    "save",
    "verify",
    "versions",
]

if TYPE_CHECKING:
    from . import aio as aio
    from ._api import *  # noqa: F403
    from ._converting import *  # noqa: F403
    from ._frozen import *  # noqa: F403
    from ._release_api import *  # noqa: F403
else:
    _KEPT_APART = {
        "._converting": ("ConvertResult", "ExportResult", "convert", "export"),
        "._frozen": ("FrozenModel", "InferenceError", "UnsupportedModelError", "load_frozen_model"),
        "._release_api": ("ModelDiff", "VersionInfo", "diff", "digest", "restore", "versions"),
    }

    # Importing on first use keeps `import modelstow` and `modelstow --help` free of numpy.
    def __getattr__(name):
        if name == "aio":
            return import_module(".aio", __name__)
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = next((module for module, names in _KEPT_APART.items() if name in names), "._api")
        globals()[name] = value = getattr(import_module(home, __name__), name)
        return value

    def __dir__():
        return __all__
