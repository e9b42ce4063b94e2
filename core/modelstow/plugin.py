"""What a plugin may need beyond the `Backend`, `Format`, `FileFormat` and `hookimpl` of `modelstow`."""

from typing import TYPE_CHECKING

from ._errors import BusyError, TransientError
from ._format.limits import check_unpacked
from ._format.shards import temporary_name
from ._lazy import importer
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
from ._text import listing, printable, quoted, redact
from ._workers import checkpoint, connection_budget, on_cancel, point_of_no_return

__all__ = [
    "LEAST_RATE",
    "Access",
    "BusyError",
    "Checksum",
    "Download",
    "Expected",
    "FrozenGraph",
    "Imported",
    "Outline",
    "ReadRequest",
    "Run",
    "StoreAbilities",
    "SwapSupport",
    "TransientError",
    "UnfinishedUpload",
    "Upload",
    "check_unpacked",
    "checkpoint",
    "comparable_options",
    "connection_budget",
    "listing",
    "on_cancel",
    "point_of_no_return",
    "printable",
    "quoted",
    "redact",
    "temporary_name",
    "to_files",
    "write_npz",
]

if TYPE_CHECKING:
    from ._format.npz import write_npz
    from ._format.outline import Outline
    from ._format.upload import to_files
    from ._plugins.exchange import FrozenGraph, Imported, ReadRequest, Run
    from ._storage.secrets import comparable_options
else:
    _NOT_FOR_A_LOAD = {
        "._format.npz": ("write_npz",),
        "._format.outline": ("Outline",),
        "._format.upload": ("to_files",),
        "._plugins.exchange": ("FrozenGraph", "Imported", "ReadRequest", "Run"),
        "._storage.secrets": ("comparable_options",),
    }
    __getattr__ = importer(__name__, _NOT_FOR_A_LOAD)
