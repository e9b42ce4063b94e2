"""Turning whatever a backend raises into one of our errors, which names the file and shows no secret."""

import errno
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from .._errors import (
    AccessDeniedError,
    BusyError,
    CorruptModelError,
    MissingDependencyError,
    ModelNotFoundError,
    ModelstowError,
    StalledError,
    StorageError,
    TargetExistsError,
    TransientError,
)
from .._text import printable, redact, shown
from .._workers import checkpoint

_KINDS: dict[type[ModelstowError], tuple[type[Exception], ...]] = {
    ModelNotFoundError: (FileNotFoundError, NotADirectoryError, IsADirectoryError),
    AccessDeniedError: (PermissionError,),
    TargetExistsError: (FileExistsError,),
    StalledError: (TimeoutError,),
    TransientError: (ConnectionError,),
    MissingDependencyError: (ImportError,),
}
_KINDS_BY_ERRNO = {
    errno.EMFILE: BusyError,
    errno.ENFILE: BusyError,
    errno.ESTALE: TransientError,  # On NFS, another host has replaced or deleted the open file.
}


def with_url(kind: type[ModelstowError], url: str, cause: str) -> ModelstowError:
    """Make an error about one file. No outer layer puts another file's name on it."""
    error = kind(f"{shown(url)}: {cause}")
    error.url = shown(url)
    return error


def names_its_file(error: BaseException) -> bool:
    return isinstance(error, ModelstowError) and error.url is not None


def corrupt(url: str, cause: str) -> ModelstowError:
    return with_url(CorruptModelError, url, cause)


@contextmanager
def naming_file(url: str) -> Iterator[None]:
    """Put a file's name on the format layer's errors."""
    try:
        yield
    except CorruptModelError as error:
        if names_its_file(error):
            raise
        raise with_url(type(error), url, str(error)) from None


def guarded[T](url: str, options: Mapping[str, Any], call: Callable[..., T], *arguments: Any) -> T:
    """Call into a backend once, and translate its failure."""
    try:
        return call(*arguments)
    except MemoryError:
        raise
    except Exception as error:
        if names_its_file(error):
            raise
        failure = translate(error, url, options)
    checkpoint()
    raise failure  # Out here, so that the original does not become its context.


def cause_of(error: ModelstowError) -> str:
    """An error's message, without the file that it names."""
    return str(error).removeprefix(f"{error.url}: ")


def translate(error: Exception, url: str, options: Mapping[str, Any]) -> ModelstowError:
    from .secrets import scrubbed, secrets_in

    secrets = secrets_in(url, options)
    scrub = partial(scrubbed, url=url, secrets=secrets)
    kinds = (kind for kind, sources in _KINDS.items() if isinstance(error, sources))
    ours = type(error).__module__ == ModelstowError.__module__ and isinstance(error, ModelstowError)
    kind: Any = type(error) if ours else next(kinds, StorageError)
    if kind is StorageError:
        kind = _KINDS_BY_ERRNO.get(getattr(error, "errno", 0), kind)
    cause = str(getattr(error, "strerror", None) or error)
    if kind is ModelNotFoundError and cause in ("", url):
        cause = "not found"
    elif not cause or not isinstance(error, OSError | ImportError | ModelstowError):
        cause = f"{type(error).__name__}: {cause}".removesuffix(": ")
    result = with_url(kind, url, printable(scrub(cause)))
    if isinstance(result, OSError):
        result.errno = getattr(error, "errno", None)
    if isinstance(result, TransientError):
        result.retry_after = getattr(error, "retry_after", 0.0)
    # The original helps whoever debugs a plugin, but only a spotless one may appear in a traceback.
    if not (secrets or ours) and redact(url) == url and all(scrub(t) == t for t in _texts(error)):
        result.__cause__ = error
    return result


def _texts(error: BaseException | None) -> Iterator[str]:
    for _ in range(20):
        if error is not None:
            yield f"{error} {error!r}"
            error = error.__cause__ or error.__context__
