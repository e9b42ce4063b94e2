"""Finding the plugins that are installed."""

from functools import cache
from typing import Any, NamedTuple

import pluggy

from .._errors import PluginError
from .._text import printable
from .backend import PROJECT, Backend, Hooks
from .entry_points import EntryPoint, entry_points
from .file_format import FileFormat
from .format import Format


class Plugin(NamedTuple):
    """An installed entry point, with what it offers or the failure that it met."""

    entry_point: EntryPoint
    backends: tuple[Backend, ...] = ()
    formats: tuple[Format | FileFormat, ...] = ()
    failure: Exception | SystemExit | None = None

    @property
    def package(self) -> str:
        return self.entry_point.package

    def describe_failure(self) -> str:
        cause = printable(f"{type(self.failure).__name__}: {self.failure}")
        return f"the plugin {self.entry_point.name!r} of the package {self.package} is broken ({cause})"


@cache
def installed_plugins() -> tuple[Plugin, ...]:
    # pluggy's own loader stops at the first bad import, and drops a repeated name in silence.
    return tuple(map(_load, entry_points()))


def _load(entry_point: EntryPoint) -> Plugin:
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(Hooks)
    try:
        manager.register(entry_point.load())
        manager.check_pending()
        hooks = manager.hook.modelstow_backends, manager.hook.modelstow_formats
        if not any(hook.get_hookimpls() for hook in hooks):
            raise PluginError(
                "it has no modelstow_backends or modelstow_formats function marked @modelstow.hookimpl"
            )
        return Plugin(entry_point, _offers(hooks[0], Backend), _offers(hooks[1], Format, FileFormat))
    except (Exception, SystemExit) as error:
        return Plugin(entry_point, failure=error)


def _offers(hook: pluggy.HookCaller, *kinds: type) -> tuple[Any, ...]:
    offers = tuple(offer for found in hook() for offer in found)
    if not all(isinstance(offer, kinds) for offer in offers):
        names = " or ".join(f"modelstow.{kind.__name__}" for kind in kinds)
        raise PluginError(f"{hook.name} must return a list of {names}")
    return offers
