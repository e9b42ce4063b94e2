"""Load, save and run TensorFlow.js-format models at any URL."""

# ruff: noqa: F405
from importlib import import_module
from typing import TYPE_CHECKING

from ._lazy import importer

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
    # Importing on first use keeps `import modelstow` free of numpy, and a load free of the other verbs.
    _KEPT_APART = {
        "._converting": ("ConvertResult", "ExportResult", "convert", "export"),
        "._format.artifacts": ("ModelArtifacts",),
        "._frozen": ("FrozenModel", "InferenceError", "UnsupportedModelError", "load_frozen_model"),
        "._plugins.backend": ("Backend", "hookimpl"),
        "._plugins.file_format": ("FileFormat",),
        "._plugins.format": ("Format",),
        "._release_api": ("ModelDiff", "VersionInfo", "diff", "digest", "restore", "versions"),
        "._verbs.load": ("load",),
    }
    _import_name = importer(__name__, _KEPT_APART, others="._api")

    def __getattr__(name):
        return import_module(".aio", __name__) if name == "aio" else _import_name(name)

    def __dir__():
        return __all__
