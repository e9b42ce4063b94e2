"""Changing a stored model. Every change goes through `commit.py`.

A load needs none of this, so the handlers import it on first use.
"""

from .conditions import no_model_at
from .draft import Draft, NamedFile
from .dropping import remove_version
from .moving import copy_and_verify, kept_versions_of
from .pruning import prune_tree
from .removing import refuse_a_kept_version, remove_if_unchanged, remove_model
from .restoring import restore_version
from .saving import save_model
from .target import Target

__all__ = [
    "Draft",
    "NamedFile",
    "Target",
    "copy_and_verify",
    "kept_versions_of",
    "no_model_at",
    "prune_tree",
    "refuse_a_kept_version",
    "remove_if_unchanged",
    "remove_model",
    "remove_version",
    "restore_version",
    "save_model",
]
