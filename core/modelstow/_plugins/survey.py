"""What each scheme would get, which formats there are, and what is wrong with any plugin."""

from dataclasses import dataclass
from functools import partial
from typing import get_type_hints

from .._errors import ModelstowError
from .backend import Backend
from .choice import check_requirements, choose, known_schemes, opener_of
from .discovery import installed_plugins
from .file_format import FileFormat
from .format import Format

# An ability, and the sets of methods that each give it.
_ABILITIES = {
    "load": [{"read"}, {"load"}],
    "save": [{"write"}, {"save"}],
    "list": [{"list"}],
    "remove": [{"list", "delete"}],
    "ranges": [{"stow_download"}],
    "copy": [{"stow_copy"}],
    "swap": [{"stow_swap"}],
    "mmap": [{"stow_path"}],
}


@dataclass(frozen=True)
class SchemeStatus:
    """One line of `modelstow plugins`."""

    scheme: str
    package: str | None
    abilities: list[str] | None
    """None when `open` is a function that does not say what it returns."""
    problem: str | None


@dataclass(frozen=True)
class FormatStatus:
    """One line of the formats in `modelstow plugins`."""

    format: str
    package: str
    files: list[str]
    abilities: list[str]
    problem: str | None


def survey() -> list[SchemeStatus]:
    broken = [plugin for plugin in installed_plugins() if plugin.failure]
    failures = [SchemeStatus(p.entry_point.name, p.package, [], p.describe_failure()) for p in broken]
    reported = {failure.problem for failure in failures}
    return [status for status in map(_status, known_schemes()) if status.problem not in reported] + failures


def survey_formats() -> list[FormatStatus]:
    statuses = [
        _format_status(one, plugin.package) for plugin in installed_plugins() for one in plugin.formats
    ]
    return sorted(statuses, key=lambda status: status.format)


def _format_status(kind: Format | FileFormat, package: str) -> FormatStatus:
    if isinstance(kind, Format):
        return FormatStatus(kind.name, package, [], ["run", "convert"], None)
    abilities = {"convert": kind.read or kind.adopt, "export": kind.is_writable}
    problem = None
    try:
        check_requirements("it", kind)
    except ModelstowError as error:
        problem = str(error)
    files = [*kind.suffixes, *filter(None, [kind.main_file])]
    return FormatStatus(kind.name, package, files, [name for name, has in abilities.items() if has], problem)


def _status(scheme: str) -> SchemeStatus:
    package: str | None = None
    abilities: list[str] | None = []
    try:
        backend, plugin = choose(scheme)
        package = plugin.package if plugin else "(registered in code)"
        try:
            abilities = _abilities(backend)
        finally:  # A module that is missing explains an `open` that cannot be imported.
            check_requirements(f"{scheme}://", backend)
    except ModelstowError as error:
        return SchemeStatus(scheme, package, abilities, str(error))
    return SchemeStatus(scheme, package, abilities, None)


def _opened_class(backend: Backend) -> object:
    """What `open` gives, as far as can be told without a URL: the class itself, or its annotated result."""
    opener = opener_of(backend)
    opener = opener.func if isinstance(opener, partial) else opener
    if isinstance(opener, type):
        return opener
    try:
        return get_type_hints(opener).get("return")
    except NameError, TypeError:
        return None


def _abilities(backend: Backend) -> list[str] | None:
    opened = _opened_class(backend)
    if not isinstance(opened, type):
        return None
    methods = set(dir(opened))
    return [name for name, ways in _ABILITIES.items() if any(way <= methods for way in ways)]
