"""What a plugin may need beyond `modelstow.Backend` and `modelstow.hookimpl`."""

from ._errors import TransientError
from ._format.shards import temporary_name
from ._format.upload import to_files
from ._plugins.store import Download, StoreAbilities, Upload
from ._text import redact
from ._workers import checkpoint

__all__ = [
    "Download",
    "StoreAbilities",
    "TransientError",
    "Upload",
    "checkpoint",
    "redact",
    "temporary_name",
    "to_files",
]
