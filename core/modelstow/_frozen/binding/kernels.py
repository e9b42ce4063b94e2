"""Choosing oneDNN's kernels, which TensorFlow itself does only on the newest processors.

TensorFlow reads each setting from the environment once, and keeps it for the whole process.
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_ONEDNN = "TF_ENABLE_ONEDNN_OPTS"
# Without it, each op hands all of its work to other threads and sleeps, which costs more than a small op.
_SHARE_THE_WORK = "TF_ONEDNN_THREADPOOL_USE_CALLER_THREAD"
# The C++ functions that read them. The C API has no equal, and a build without oneDNN may lack these.
_READERS = {
    _ONEDNN: "_ZN10tensorflow12IsMKLEnabledEv",
    _SHARE_THE_WORK: "_ZN10tensorflow25ThreadPoolUseCallerThreadEv",
}
_BUFFERED = 0  # C's _IOFBF


@contextmanager
def asking_for_onednn() -> Iterator[None]:
    """Set what the user has not set, until the block ends, so that child processes do not inherit it."""
    with ExitStack() as undo:
        # A program that has imported TensorFlow keeps it as it is.
        if sys.modules.get("tensorflow") is None and _suits_this_machine():
            for name in _READERS.keys() - os.environ.keys():
                os.putenv(name, "1")
                undo.callback(os.unsetenv, name)
            undo.enter_context(_without_notices())
        yield


def settle(library: ctypes.CDLL) -> bool:
    """Have TensorFlow read its settings now, and return whether oneDNN is on."""
    settings = {}
    for name, symbol in _READERS.items():
        if reader := getattr(library, symbol, None):
            reader.restype = ctypes.c_bool
            settings[name] = bool(reader())
    return settings.get(_ONEDNN, False)


def _suits_this_machine() -> bool:
    """Linux on an x86-64 processor that has AVX2. On Windows, oneDNN is on already."""
    if sys.platform != "linux":
        return False
    try:
        with open("/proc/cpuinfo", "rb") as lines:
            return b"avx2" in next((line.split() for line in lines if line.startswith(b"flags")), ())
    except OSError:
        return False


@contextmanager
def _without_notices() -> Iterator[None]:
    """TensorFlow announces oneDNN before it reads its log level.

    This holds back what C's `stderr` stream gets, and drops it. Python and child processes do not use that.
    """
    libc = ctypes.CDLL(None)
    stream, held = ctypes.c_void_p.in_dll(libc, "stderr"), ctypes.create_string_buffer(4096)
    libc.setvbuf(stream, held, _BUFFERED, ctypes.c_size_t(len(held)))
    try:
        yield
    finally:
        libc["__fpurge"](stream)
        libc.setbuf(stream, None)
