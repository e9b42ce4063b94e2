"""Choosing the backend for a URL, and the format for a topology or a file."""

import annotationlib
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from .._errors import MissingDependencyError, OptionError, PluginError, UnknownSchemeError
from .._text import listing, printable, quoted
from .backend import ANY_SCHEME, PROJECT, SCHEME, Backend
from .discovery import Plugin, installed_plugins
from .file_format import FileFormat
from .format import Format

# fsspec chains such as `simplecache::s3://...` begin with a scheme too.
_SCHEME = re.compile(rf"({SCHEME})(?=://|::.*://)", re.DOTALL)
_registered: dict[object, Backend] = {}


def register(backend: Backend) -> Callable[[], None]:
    """Add a backend from code. It beats installed plugins and earlier registrations.

    Returns:
        A function that takes the registration back.
    """
    if not isinstance(backend, Backend):
        raise OptionError(f"register takes a modelstow.Backend, not {type(backend).__name__}")
    ticket = object()  # Two registrations may be of equal backends.
    _registered[ticket] = backend

    def unregister() -> None:
        _registered.pop(ticket, None)

    return unregister


def split_scheme(url: str) -> tuple[str, str]:
    """Return the scheme, and the URL with its scheme in lower case."""
    found = _SCHEME.match(url)
    return (found[1].lower(), found[1].lower() + url[found.end() :]) if found else ("file", url)


def known_schemes() -> list[str]:
    backends = [
        *_registered.values(),
        *(backend for plugin in installed_plugins() for backend in plugin.backends),
    ]
    return sorted({scheme for backend in backends for scheme in backend.schemes})


def choose(scheme: str) -> tuple[Backend, Plugin | None]:
    for name in (scheme, ANY_SCHEME):
        if registered := [backend for backend in list(_registered.values()) if name in backend.schemes]:
            return registered[-1], None
        offers = [(b, plugin) for plugin in installed_plugins() for b in plugin.backends if name in b.schemes]
        for plugin in installed_plugins():
            # A broken plugin cannot say which schemes are its own, so its entry point's name must.
            own = plugin.failure and plugin.entry_point.name.lower() == scheme
            if own and all(other.package == PROJECT for _, other in offers):
                raise PluginError(plugin.describe_failure()) from plugin.failure
        if offers:
            return _best(offers, f"the scheme {scheme!r}; uninstall one, or pick with modelstow.register")
    raise unknown_scheme(scheme)


def format_of(topology: object) -> Format | None:
    """Return None for a graph, and for what no plugin knows."""
    if not isinstance(topology, dict) or "node" in topology:
        return None
    return _choose_format(Format, lambda one: one.recognize(topology), "this kind of model")


def file_formats() -> list[FileFormat]:
    return [one for plugin in installed_plugins() for one in plugin.formats if isinstance(one, FileFormat)]


def folder_formats() -> list[FileFormat]:
    return [one for one in file_formats() if one.main_file]


def file_format_called(name: str) -> FileFormat | None:
    return _choose_format(FileFormat, lambda one: one.name == name, f"the format {quoted(name)}")


def file_format_for_name(name: str) -> FileFormat | None:
    return _choose_format(FileFormat, lambda one: name.lower().endswith(tuple(one.suffixes)), quoted(name))


def file_format_for_bytes(head: bytes) -> FileFormat | None:
    return _choose_format(FileFormat, lambda one: bool(one.recognize and one.recognize(head)), "this file")


def file_format_for_object(model: object) -> FileFormat | None:
    return _choose_format(FileFormat, lambda one: bool(one.owns and one.owns(model)), "this kind of model")


def _choose_format[T: (Format, FileFormat)](
    kind: type[T], fits: Callable[[T], bool], contested: str
) -> T | None:
    offers = [
        (one, plugin)
        for plugin in installed_plugins()
        for one in plugin.formats
        if isinstance(one, kind) and fits(one)
    ]
    return _best(offers, f"{contested}; uninstall one")[0] if offers else None


def _best[T: (Backend, Format, FileFormat)](
    offers: list[tuple[T, Plugin]], contested: str
) -> tuple[T, Plugin]:
    top = max(offer.priority for offer, _ in offers)
    best = [(offer, plugin) for offer, plugin in offers if offer.priority == top]
    if len(best) > 1:
        raise PluginError(f"{' and '.join(plugin.package for _, plugin in best)} tie for {contested}")
    return best[0]


def unknown_scheme(scheme: str) -> UnknownSchemeError:
    known = ", ".join(name for name in known_schemes() if name != ANY_SCHEME)
    return UnknownSchemeError(
        f"no backend serves the scheme {scheme!r}; the known ones are {known}{broken_plugins()}"
    )


def broken_plugins() -> str:
    """What to add to a message about something that no plugin offers."""
    return "".join(f"; {plugin.describe_failure()}" for plugin in installed_plugins() if plugin.failure)


def check_requirements(what: str, offer: Backend | FileFormat) -> None:
    for module, requirement in offer.requires.items():
        if not sys.modules.get(module) and find_spec(module) is None:
            raise MissingDependencyError(f'{what} needs {module}; run: pip install "{requirement}"')


def opener_of(backend: Backend) -> Callable[..., Any]:
    """Return a backend's `open`, which is imported now if it was given by name."""
    if not isinstance(backend.open, str):
        return backend.open
    module, name = backend.open.split(":")
    try:
        opener: Callable[..., Any] = getattr(import_module(module), name)
    except Exception as error:
        cause = printable(f"{type(error).__name__}: {error}")
        raise PluginError(f"the backend {quoted(backend.open)} is broken ({cause})") from error
    return opener


def _option_parameters(backend: Backend) -> list[inspect.Parameter]:
    # A plugin's annotations may name what only a type checker imports.
    signature = inspect.signature(opener_of(backend), annotation_format=annotationlib.Format.FORWARDREF)
    return list(signature.parameters.values())[1:]


def option_names(backend: Backend) -> list[str]:
    return [parameter.name for parameter in _option_parameters(backend)]


def check_options(scheme: str, backend: Backend, options: Mapping[str, Any]) -> None:
    if not options:
        return
    parameters = _option_parameters(backend)
    known = [parameter.name for parameter in parameters]
    unknown = [name for name in options if name not in known]
    if unknown and all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
        takes = listing(dict.fromkeys([*known, "connections"]), 20)
        raise OptionError(f"unknown storage option {listing(unknown)}; {scheme}:// takes {takes}")
