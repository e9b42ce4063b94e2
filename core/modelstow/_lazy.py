"""Public names whose modules are imported on first use."""

import sys
from collections.abc import Callable, Collection, Mapping
from importlib import import_module


def importer(
    module: str, homes: Mapping[str, Collection[str]], others: str | None = None
) -> Callable[[str], object]:
    """Return the `__getattr__` of a module, for the names in its `__all__`.

    Args:
        module: That module's name.
        homes: The names that each module of the package defines.
        others: The module that has all other names.
    """

    def import_name(name: str) -> object:
        namespace = vars(sys.modules[module])
        home = next((home for home, names in homes.items() if name in names), others)
        if home is None or name not in namespace["__all__"]:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        namespace[name] = value = getattr(import_module(home, __package__), name)
        return value

    return import_name
