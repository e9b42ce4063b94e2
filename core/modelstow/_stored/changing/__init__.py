"""Changing a stored model. Every change goes through `commit.py`.

A load needs none of this, so the handlers import it on first use.
"""

from .draft import Draft
from .moving import copy_and_verify
from .pruning import prune_tree
from .removing import files_to_remove, remove_if_unchanged, remove_model
from .saving import save_model
from .target import Target

__all__ = [
    "Draft",
    "Target",
    "copy_and_verify",
    "files_to_remove",
    "prune_tree",
    "remove_if_unchanged",
    "remove_model",
    "save_model",
]
