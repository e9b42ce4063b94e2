"""Finding libtensorflow and binding its functions."""

import ctypes
import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..._errors import MissingDependencyError
from ..._native import ffi, lib
from ..._text import printable
from . import kernels

VARIABLE = "MODELSTOW_LIBTENSORFLOW"
INSTALL = 'pip install "modelstow[tensorflow]"'

# The framework library comes first, so that another one on the search path cannot stand in for it.
_IN_WHEEL = {
    "darwin": ["libtensorflow_framework.2.dylib", "libtensorflow_cc.2.dylib"],
    "win32": ["python/_pywrap_tensorflow_common.dll", "python/_pywrap_tensorflow_internal.pyd"],
}.get(sys.platform, ["libtensorflow_framework.so.2", "libtensorflow_cc.so.2"])
_ON_SYSTEM = {"darwin": "libtensorflow.2.dylib", "win32": "tensorflow.dll"}.get(
    sys.platform, "libtensorflow.so.2"
)

tf: Any = lib.ms_tf
"""The C API. Its functions can be called once `bind` has returned."""

_lock = threading.Lock()
_bound: str | None = None
_has_onednn = False


def bind(*, prefer_onednn: bool = True, on_opening: Callable[[], None] = lambda: None) -> str:
    """Open the library, once, and return its path.

    Args:
        prefer_onednn: False leaves the choice of kernels to TensorFlow.
        on_opening: Called once the environment has been set, before the slow part.
    """
    global _bound
    if _bound is None:
        with _lock:
            _bound = _bound or _open(_find(), prefer_onednn, on_opening)
    return _bound


def has_onednn() -> bool:
    bind()
    return _has_onednn


def _find() -> list[str]:
    chosen = os.environ.get(VARIABLE)
    # Two builds cannot share a process, so one that is imported already wins.
    if chosen and sys.modules.get("tensorflow") is None:
        return [chosen]
    spec = importlib.util.find_spec("tensorflow")
    folders = (spec and spec.submodule_search_locations) or []
    paths = [Path(folder, name) for folder in folders for name in _IN_WHEEL]
    return [str(path) for path in paths if path.exists()] or [chosen or _ON_SYSTEM]


def _open(paths: list[str], prefer_onednn: bool, on_opening: Callable[[], None]) -> str:
    global _has_onednn
    # TensorFlow logs a model's own text unescaped. Its failures reach the caller as errors anyway.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        with kernels.asking_for_onednn() if prefer_onednn else nullcontext():
            on_opening()
            first = _load(paths[0])
            _has_onednn = kernels.settle(first)
        libraries = [first, *map(_load, paths[1:])]
    except OSError as error:
        raise MissingDependencyError(_advice(paths[-1], printable(str(error)))) from None
    for name, field in ffi.typeof(tf).fields:
        function = next((getattr(one, name) for one in libraries if hasattr(one, name)), None)
        if function is None:
            raise MissingDependencyError(
                f"{printable(paths[-1])} has no {name}, so it is not a recent libtensorflow; "
                f"to get one, run: {INSTALL}"
            )
        setattr(tf, name, ffi.cast(field.type, ctypes.cast(function, ctypes.c_void_p).value))
    return paths[-1]


def _load(path: str) -> ctypes.CDLL:
    if sys.platform != "win32":
        # ctypes would hold the GIL, and bind every function at once, which takes half as long again.
        ctypes.CDLL(None).dlopen(os.fsencode(path), os.RTLD_LAZY)
    return ctypes.CDLL(path)


def _advice(path: str, cause: str) -> str:
    if path == os.environ.get(VARIABLE):
        return (
            f"cannot open the library that {VARIABLE} names ({cause}); give the file's full path, and put "
            f"the libraries that it needs on the loader's search path, or unset it and run: {INSTALL}"
        )
    return f"running a model needs libtensorflow ({cause}); set {VARIABLE} to its path, or run: {INSTALL}"
