"""What a plugin may need beyond `modelstow.Backend` and `modelstow.hookimpl`."""

from ._errors import BusyError, TransientError
from ._format.shards import temporary_name
from ._format.upload import to_files
from ._plugins.store import (
    Access,
    Checksum,
    Download,
    Expected,
    StoreAbilities,
    SwapSupport,
    UnfinishedUpload,
    Upload,
)
from ._storage.retries import LEAST_RATE
from ._storage.secrets import comparable_options
from ._text import redact
from ._workers import checkpoint, connection_budget, on_cancel, point_of_no_return

__all__ = [
    "LEAST_RATE",
    "Access",
    "BusyError",
    "Checksum",
    "Download",
    "Expected",
    "StoreAbilities",
    "SwapSupport",
    "TransientError",
    "UnfinishedUpload",
    "Upload",
    "checkpoint",
    "comparable_options",
    "connection_budget",
    "on_cancel",
    "point_of_no_return",
    "redact",
    "temporary_name",
    "to_files",
]
