"""The public names that need no extra. `modelstow` imports this on first use."""

# ruff: noqa: F401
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
from ._registry.choice import register
from ._transfer.saving import SaveResult
from ._verbs.copy import copy, move
from ._verbs.handlers import from_files, get_handler
from ._verbs.load import load
from ._verbs.manage import inspect, list_models, remove, verify
from ._verbs.prune import prune
from ._verbs.save import save
