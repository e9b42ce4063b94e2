"""Which plugins the installed packages declare."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.machinery import PathFinder
from typing import NamedTuple

from .backend import PROJECT

_BUILT_IN = f"{PROJECT}_plugins"
_OWN_METADATA = rf"{PROJECT}(-\d.*)?\.(dist|egg)-info"


class EntryPoint(NamedTuple):
    """A plugin's name, the package that declares it, and the function that imports it."""

    name: str
    package: str
    load: Callable[[], object]


def entry_points() -> list[EntryPoint]:
    """`importlib.metadata` takes longer than a load, so it is asked only if it may know of other plugins."""
    declared = _from_metadata() if _others_may_declare_some() else []
    if any(point.package == PROJECT for point in declared):
        return declared
    # A frozen application has our modules, but may lack our package's metadata.
    modules = import_module(_BUILT_IN).ENTRY_POINTS
    return declared + [EntryPoint(name, PROJECT, partial(import_module, modules[name])) for name in modules]


def _from_metadata() -> list[EntryPoint]:
    import importlib.metadata

    return [
        EntryPoint(point.name, point.dist.name if point.dist else PROJECT, point.load)
        for point in importlib.metadata.entry_points(group=PROJECT)
    ]


def _others_may_declare_some() -> bool:
    finders = [finder for finder in sys.meta_path if hasattr(finder, "find_distributions")]
    return finders != [PathFinder] or any(map(_may_hold_a_plugin, sys.path))


def _may_hold_a_plugin(place: str) -> bool:
    try:
        names = os.listdir(place or ".")
    except OSError:
        return os.path.isfile(place)  # A zip file may hold packages too.
    metadata = [name for name in names if name.lower().endswith(("dist-info", "egg-info"))]
    return any(
        _mentions_our_group(os.path.join(place, name)) and not re.fullmatch(_OWN_METADATA, name)
        for name in metadata
    )


def _mentions_our_group(metadata: str) -> bool:
    with suppress(OSError), open(os.path.join(metadata, "entry_points.txt"), "rb") as file:
        return f"[{PROJECT}]".encode() in file.read()
    return False
