"""The C extension: `lib` has the functions of `native.h`, and `methods` those of `methods.h`."""

from . import _extension as methods
from ._extension import ffi, lib

__all__ = ["address_of", "ffi", "lib", "methods"]

lib.ms_add_methods(methods.__name__.encode())


def address_of(buffer: object) -> int:
    """The caller must keep `buffer` alive for as long as it uses the address."""
    return int(ffi.cast("uintptr_t", ffi.from_buffer(buffer)))
