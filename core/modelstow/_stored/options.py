"""The options of a load, with their defaults and checks. The docstring of `load` explains them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

from .._errors import OptionError
from .._format.selection import as_patterns
from .._storage.opening import StorageOptions, UrlOrPath
from .._storage.progress import ProgressOption
from .._text import quoted

type CacheOption = bool | UrlOrPath | None
type UrlConverter = Callable[[str], UrlOrPath]


def check_version(option: str, value: object) -> None:
    """An empty one is refused, since an unset shell variable must not switch a condition off."""
    if value is not None and not (isinstance(value, str) and value):
        raise OptionError(f"{option} must be a version or a label, as text, not {quoted(value)}")


def check_digest(value: object) -> None:
    if value is not None and not (isinstance(value, str) and re.fullmatch("sha256:[0-9a-fA-F]{64}", value)):
        raise OptionError(f"digest must be 'sha256:' and 64 hex digits, not {quoted(value)}")


class LoadKeywords(TypedDict, total=False):
    """The keywords of `load`, for type checkers, where another function passes them on."""

    version: str | None
    digest: str | None
    weights: str | Iterable[str] | None
    mmap: bool
    cache: CacheOption
    offline: bool | None
    verify_checksums: bool
    weight_path_prefix: UrlOrPath | None
    weight_url_converter: UrlConverter | None
    progress: ProgressOption
    storage_options: StorageOptions | None


def check_load_keywords(keywords: Mapping[str, object]) -> None:
    if unknown := keywords.keys() - LoadKeywords.__annotations__.keys():
        raise OptionError(f"unknown option {min(unknown)!r}")


@dataclass(frozen=True, kw_only=True, repr=False)
class LoadOptions:
    """How a model is loaded."""

    version: str | None = None
    digest: str | None = None
    weights: str | Iterable[str] | None = None
    mmap: bool = False
    cache: CacheOption = None
    offline: bool | None = None
    verify_checksums: bool = True
    weight_path_prefix: UrlOrPath | None = None
    weight_url_converter: UrlConverter | None = None
    progress: ProgressOption = None
    storage_options: StorageOptions | None = None
    alignment: int = 1
    """For large tensors, beyond what their dtype needs. Only inference sets it."""

    def __post_init__(self) -> None:
        check_digest(self.digest)

    @cached_property
    def patterns(self) -> list[str] | None:
        """`weights` as a list. None for all."""
        return None if self.weights is None else as_patterns(self.weights)
