"""The public names for loading, saving and managing. `modelstow` imports this on first use."""

from ._errors import (
    AccessDeniedError as AccessDeniedError,
    ConflictError as ConflictError,
    CorruptModelError as CorruptModelError,
    MissingDependencyError as MissingDependencyError,
    ModelNotFoundError as ModelNotFoundError,
    ModelstowError as ModelstowError,
    PluginError as PluginError,
    StorageError as StorageError,
    TargetExistsError as TargetExistsError,
    UnknownSchemeError as UnknownSchemeError,
    UsageError as UsageError,
)
from ._format.artifacts import ModelArtifacts as ModelArtifacts
from ._format.codec import decode_weights as decode_weights, encode_weights as encode_weights
from ._format.info import ModelInfo as ModelInfo, WeightInfo as WeightInfo
from ._format.outline import LayerInfo as LayerInfo, TensorInfo as TensorInfo
from ._format.quantization import QuantizedWeight as QuantizedWeight
from ._format.strings import (
    StringTensor as StringTensor,
    decode_string as decode_string,
    encode_string as encode_string,
)
from ._plugins.backend import Backend as Backend, IOHandler as IOHandler, hookimpl as hookimpl
from ._plugins.choice import register as register
from ._plugins.file_format import FileFormat as FileFormat
from ._plugins.format import Format as Format
from ._plugins.store import Store as Store
from ._stored.results import SaveResult as SaveResult
from ._verbs.copy import copy as copy, move as move
from ._verbs.handlers import from_files as from_files, get_handler as get_handler
from ._verbs.load import load as load
from ._verbs.manage import (
    inspect as inspect,
    list_models as list_models,
    prune as prune,
    remove as remove,
    verify as verify,
)
from ._verbs.save import save as save
