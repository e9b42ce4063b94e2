"""How a plugin announces itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Protocol

import pluggy

from .._errors import UsageError
from .file_format import FileFormat
from .format import Format

if TYPE_CHECKING:
    from .._format.artifacts import ModelArtifacts
    from .store import Store

PROJECT = "modelstow"
ANY_SCHEME = "*"
SCHEME = r"[A-Za-z][A-Za-z0-9+._-]+"  # One letter is a Windows drive.

hookimpl = pluggy.HookimplMarker(PROJECT)
"""Marks a plugin's `modelstow_backends` or `modelstow_formats` function."""


class Loader(Protocol):
    """An IO handler that gives a model."""

    def load(self) -> ModelArtifacts: ...


class Saver(Protocol):
    """An IO handler that takes a model."""

    def save(self, artifacts: ModelArtifacts, /) -> object: ...


type IOHandler = Loader | Saver
"""Moves whole models, with `load()`, `save(artifacts)` or both."""


@dataclass(frozen=True)
class Backend:
    """Storage for some URL schemes.

    Attributes:
        schemes: The schemes that it serves. `"*"` takes those that no other backend names.
        open: Called as `open(url, **storage_options)`. Returns a `Store` or an `IOHandler`. Give it as
            `"module:name"` to have that module imported only when one of the schemes is used.
        priority: The highest wins a scheme. Built-in backends have -10.
        requires: Maps each module that it needs to the pip requirement that supplies it.
    """

    schemes: Sequence[str]
    open: Callable[..., Store | IOHandler] | str
    _: KW_ONLY
    priority: int = 0
    requires: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        schemes = (self.schemes,) if isinstance(self.schemes, str) else tuple(self.schemes)
        if not schemes or not all(name == ANY_SCHEME or re.fullmatch(SCHEME, name) for name in schemes):
            raise UsageError(f"schemes must be names such as 'kv', without '://', not {schemes!r}")
        is_named = isinstance(self.open, str) and self.open.count(":") == 1
        if not (callable(self.open) or is_named) or not isinstance(self.priority, int):
            raise UsageError("a Backend's open must be callable or 'module:name', and its priority an int")
        object.__setattr__(self, "schemes", tuple(dict.fromkeys(name.lower() for name in schemes)))


class Hooks:
    """The functions that a plugin may define."""

    @pluggy.HookspecMarker(PROJECT)
    def modelstow_backends(self) -> Iterable[Backend]:
        """Return the backends that this plugin offers."""
        raise NotImplementedError

    @pluggy.HookspecMarker(PROJECT)
    def modelstow_formats(self) -> Iterable[Format | FileFormat]:
        """Return the formats that this plugin offers."""
        raise NotImplementedError
