"""How much memory this process may use."""

import os
from contextlib import suppress

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALWAYS_FITS = 16 << 20


def fits_in_memory(size: int) -> bool:
    """Return False if filling `size` bytes would surely get the process killed."""
    return size <= _ALWAYS_FITS or all(size <= limit for limit in _memory_limits())


def _memory_limits() -> list[int]:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")] if hasattr(os, "sysconf") else []
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError), open(path, "rb") as file:  # No limit is written as "max".
            limits.append(int(file.read()))
    return limits
