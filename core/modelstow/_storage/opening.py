"""From a URL or a path to the object that its plugin opens."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._errors import OptionError, PluginError, UnknownSchemeError, UsageError
from .._plugins.backend import SCHEME
from .._plugins.choice import (
    check_options,
    check_requirements,
    choose,
    opener_of,
    option_names,
    split_scheme,
    unknown_scheme,
)
from .._text import quoted, shown
from .errors import guarded
from .storage import Storage

type UrlOrPath = str | os.PathLike[str]
type StorageOptions = Mapping[str, Any]

_CONNECTIONS = "connections"
"""The one storage option that every scheme takes, because the core obeys it."""
_URL = re.compile(rf"{SCHEME}://")
_SPOILT_URL = re.compile(rf"[\s\"'<`\ufeff]*({SCHEME}):[/\\]")


class Opened(NamedTuple):
    """What a plugin gave for a URL."""

    backend: Any
    """A Store, an IO handler, or an object that is both."""
    url: str
    options: StorageOptions
    connections: int | None = None

    def storage(self) -> Storage:
        return Storage(self.backend, self.options, self.connections)

    def has(self, method: str) -> bool:
        return callable(getattr(self.backend, method, None))


def scheme_and_url(location: UrlOrPath) -> tuple[str, str]:
    # A cloud path object may give a local copy as its path, and its URL only as its text.
    text = str(location) if _URL.match(str(location)) else os.fsdecode(location)
    if not text:
        raise UsageError("the URL is empty; use '.' for the current folder")
    scheme, url = split_scheme(text)
    if scheme == "file" and not url.startswith("file://") and (spoilt := _SPOILT_URL.match(url)):
        raise UsageError(
            f"this looks like a URL, but it does not begin with {quoted(f'{spoilt[1]}://')} (pathlib drops a "
            "slash); give a URL as a plain str, or a local folder of this name as an absolute path"
        )
    return scheme, url


def open_url(location: UrlOrPath, options: StorageOptions) -> Opened:
    scheme, url = scheme_and_url(location)
    backend, _ = choose(scheme)
    check_requirements(f"{scheme}://", backend)
    connections = _connections_in(options)
    if _CONNECTIONS in options and _CONNECTIONS not in option_names(backend):
        options = {name: value for name, value in options.items() if name != _CONNECTIONS}
    check_options(scheme, backend, options)
    opener = opener_of(backend)
    try:
        opened = Opened(guarded(url, options, lambda: opener(url, **options)), url, options, connections)
    except UnknownSchemeError:
        raise unknown_scheme(scheme) from None
    if not any(map(opened.has, ("read", "load", "save"))):
        raise PluginError(f"the backend for {scheme!r} gave an object with no read, load or save method")
    return opened


def _connections_in(options: StorageOptions) -> int | None:
    value = options.get(_CONNECTIONS)
    if value is not None and (type(value) is not int or value < 1):
        raise OptionError(f"connections must be a whole number above zero, not {quoted(value)}")
    return value


def open_storage(location: UrlOrPath, options: StorageOptions | None = None) -> tuple[Storage, str]:
    """Return the storage of a single file, and the file's URL in it."""
    opened = open_url(location, options or {})
    if not opened.has("read"):
        raise needs_a_store(shown(opened.url))
    storage = opened.storage()
    return storage, storage.normalize(opened.url)


def needs_a_store(name: str) -> UsageError:
    return UsageError(f"{name}: this needs a Store, but the backend only moves whole models")
