"""From what a caller names to the storage or handler behind it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypeVar

from .._errors import OptionError, PluginError, UnknownSchemeError, UsageError
from .._plugins.backend import IOHandler
from .._plugins.choice import check_options, check_requirements, choose, split_scheme, unknown_scheme
from .._storage.storage import Storage, guarded
from .._stored.locating import locate, with_current
from .._stored.source import Files, Placer, Source, checked_path, digest
from .._text import shown

T = TypeVar("T")

Path: TypeAlias = str | os.PathLike[str]
Location: TypeAlias = Path | IOHandler
StorageOptions: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True, repr=False)
class Place:
    """An opened location. `opened` is a Store, an IO handler, or both."""

    opened: Any
    url: str | None = None
    options: StorageOptions | None = None
    weight_path_prefix: Path | None = None
    weight_url_converter: Callable[[str], Path] | None = None
    weights_manifest: str | Literal[False] | None = None

    @property
    def name(self) -> str:
        return shown(self.url) if self.url else type(self.opened).__name__

    def has(self, method: str) -> bool:
        return callable(getattr(self.opened, method, None))

    @property
    def is_store(self) -> bool:
        return self.url is not None and self.has("read")

    @cached_property
    def storage(self) -> Storage:
        if not self.is_store:
            raise UsageError(f"{self.name}: this needs a Store, but the backend only moves whole models")
        return Storage(self.opened, self.options or {})

    @cached_property
    def address(self) -> str:
        return self.storage.normalize(self.url or "")

    def call(self, method: Literal["load", "save"], *arguments: Any) -> Any:
        if not self.has(method):
            raise UsageError(f"{self.name}: this backend cannot {method}")
        call = getattr(self.opened, method)
        return (
            call(*arguments) if self.url is None else guarded(self.url, self.options or {}, call, *arguments)
        )

    def marks(self) -> frozenset[str]:
        """What tells that a partly loaded model came from this IO handler."""
        name = self.url.rstrip("/") if self.url else f"handler {id(self.opened)}"
        return frozenset([digest(name)])

    def locate(self) -> Files:
        return locate(self.storage, self.address, self.weights_manifest)

    def with_model(self, action: Callable[[Source], T], *, verify_checksums: bool = True) -> T:
        return with_current(
            self.locate(), self.locate, action, self.placer(), verify_checksums=verify_checksums
        )

    def placer(self) -> Placer | None:
        convert, prefix = self.weight_url_converter, self.weight_path_prefix
        storages = {split_scheme(self.url or "")[0]: self.storage}

        def find(location: Path) -> tuple[Storage, str]:
            scheme, url = _scheme_and_url(location)
            if scheme not in storages:
                storages[scheme] = open_place(location).storage
            return storages[scheme], storages[scheme].normalize(url)

        if convert is not None:
            return lambda path: find(convert(path))
        if prefix is None:
            return None
        storage, url = find(prefix)
        folder, stem = storage.split(url) if isinstance(prefix, str) else (storage.as_folder(url), "")
        return lambda path: (storage, storage.join(folder, stem + checked_path(self.address, path)))

    def redirected(self, prefix: Path | None, converter: Callable[[str], Path] | None) -> Place:
        if prefix is None and converter is None:
            return self
        if not self.is_store:
            raise OptionError(f"{self.name}: an IO handler has no shard URLs to change")
        return replace(self, weight_path_prefix=prefix, weight_url_converter=converter)


class StoreHandler:
    """A Store and a URL, as an IO handler."""

    def __init__(self, place: Place) -> None:
        self.place = place

    def __repr__(self) -> str:
        return f"<IOHandler for {self.place.name}>"


def _scheme_and_url(location: Path) -> tuple[str, str]:
    if isinstance(location, str):
        if not location:
            raise UsageError("the URL is empty; use '.' for the current folder")
        return split_scheme(location)
    return "file", os.fsdecode(location)


def open_place(location: Location, storage_options: StorageOptions | None = None) -> Place:
    if storage_options is not None and not isinstance(storage_options, Mapping):
        raise OptionError(f"storage_options must be a dict, not {type(storage_options).__name__}")
    options = dict(storage_options or {})
    if not isinstance(location, str | os.PathLike):
        place = location.place if isinstance(location, StoreHandler) else Place(location)
        if not (place.is_store or place.has("load") or place.has("save")):
            raise OptionError(f"expected a URL, a path or an IO handler, not {type(location).__name__}")
        if options:
            raise OptionError("an IO handler is already open, so it takes no storage_options")
        return place
    scheme, url = _scheme_and_url(location)
    backend, _ = choose(scheme)
    check_requirements(scheme, backend)
    check_options(scheme, backend, options)
    try:
        place = Place(guarded(url, options, lambda: backend.open(url, **options)), url, options)
    except UnknownSchemeError:
        raise unknown_scheme(scheme) from None
    if not any(map(place.has, ("read", "load", "save"))):
        raise PluginError(f"the backend for {scheme!r} gave an object with no read, load or save method")
    return place
