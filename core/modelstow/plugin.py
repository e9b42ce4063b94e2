"""What a plugin may need beyond `modelstow.Backend` and `modelstow.hookimpl`."""

from ._errors import BusyError, TransientError
from ._format.shards import temporary_name
from ._format.upload import to_files
from ._plugins.store import Access, Download, Expected, StoreAbilities, SwapSupport, UnfinishedUpload, Upload
from ._text import redact
from ._workers import checkpoint

__all__ = [
    "Access",
    "BusyError",
    "Download",
    "Expected",
    "StoreAbilities",
    "SwapSupport",
    "TransientError",
    "UnfinishedUpload",
    "Upload",
    "checkpoint",
    "redact",
    "temporary_name",
    "to_files",
]
