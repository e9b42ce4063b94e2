"""Calling a format plugin, and naming the model in whatever goes wrong."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from .._errors import MissingDependencyError, ModelstowError, StorageError
from .._plugins.choice import check_requirements
from .._plugins.file_format import FileFormat
from .._text import printable

_LONGEST_CAUSE = 800


def one_line(error: Exception) -> str:
    """Another library's message, without its line breaks and its bold type."""
    return printable(" ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split()), _LONGEST_CAUSE)


@contextmanager
def calling(kind: FileFormat, failure: type[ModelstowError], problem: str) -> Iterator[None]:
    """Another library's errors become a `failure` that begins with `problem`."""
    check_requirements(f"the format {kind.name!r}", kind)
    try:
        yield
    except ModelstowError, MemoryError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {one_line(error)}"
        if isinstance(error, OSError) and error.errno:
            raise StorageError(f"a local file cannot be used: {cause}") from error
        if isinstance(error, ImportError):
            advice = " ".join(f'"{one}"' for one in dict.fromkeys(kind.requires.values()))
            raise MissingDependencyError(
                f"a library cannot be imported ({cause}); run: pip install {advice}"
            ) from error
        raise failure(f"{problem}: {cause}") from error
