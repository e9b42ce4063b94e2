"""What each scheme would get, and what is wrong with any plugin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._errors import ModelstowError
from .backend import Backend
from .choice import check_requirements, choose, known_schemes
from .discovery import installed_plugins

# An ability, and the sets of methods that each give it.
_ABILITIES = {
    "load": [{"read"}, {"load"}],
    "save": [{"write"}, {"save"}],
    "list": [{"list"}],
    "remove": [{"list", "delete"}],
    "ranges": [{"stow_download"}],
    "copy": [{"stow_copy"}],
    "mmap": [{"stow_path"}],
}


@dataclass(frozen=True)
class SchemeStatus:
    scheme: str
    package: str | None
    abilities: list[str] | None
    """None when `open` is a function that does not say what it returns."""
    problem: str | None


def survey() -> list[SchemeStatus]:
    broken = [plugin for plugin in installed_plugins() if plugin.failure]
    failures = [SchemeStatus(p.entry_point.name, p.package, [], p.describe_failure()) for p in broken]
    reported = {failure.problem for failure in failures}
    return [status for status in map(_status, known_schemes()) if status.problem not in reported] + failures


def _status(scheme: str) -> SchemeStatus:
    package: str | None = None
    abilities: list[str] | None = []
    try:
        backend, plugin = choose(scheme)
        package, abilities = plugin.package if plugin else "(registered in code)", _abilities(backend)
        check_requirements(scheme, backend)
    except ModelstowError as error:
        return SchemeStatus(scheme, package, abilities, str(error))
    return SchemeStatus(scheme, package, abilities, None)


def _abilities(backend: Backend) -> list[str] | None:
    opened: Any = getattr(backend.open, "func", backend.open)
    if not isinstance(opened, type):
        returns = getattr(opened, "__annotations__", {}).get("return")
        opened = getattr(opened, "__globals__", {}).get(returns) if isinstance(returns, str) else returns
    if not isinstance(opened, type):
        return None
    methods = set(dir(opened))
    return [name for name, ways in _ABILITIES.items() if any(way <= methods for way in ways)]
