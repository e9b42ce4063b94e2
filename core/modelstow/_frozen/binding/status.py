"""Turning a `TF_Status` into an exception."""

from collections.abc import Callable
from typing import Any

from ..._native import ffi
from ..._text import printable
from .library import tf


def call(error: Callable[[str], Exception], function: Any, *arguments: Any) -> Any:
    """Call a function whose last parameter is a status. If it fails, raise `error(message)`."""
    status = tf.TF_NewStatus()
    try:
        result = function(*arguments, status)
        if tf.TF_GetCode(status):
            message = ffi.string(tf.TF_Message(status)).decode(errors="backslashreplace")
            raise error(printable(" ".join(message.split())))
        return result
    finally:
        tf.TF_DeleteStatus(status)
