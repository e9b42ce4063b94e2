"""The options of a load and of a save, with their defaults and checks. The verbs' docstrings explain them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias, TypedDict

from .._errors import OptionError
from .._format.quantization import Quantize
from .._format.selection import as_patterns
from .._storage.opening import StorageOptions, UrlOrPath
from .._storage.progress import ProgressOption
from .._text import quoted

CacheOption: TypeAlias = bool | UrlOrPath | None
ShardNames: TypeAlias = Literal["tagged", "plain"]
UrlConverter: TypeAlias = Callable[[str], UrlOrPath]


class LoadKeywords(TypedDict, total=False):
    """The keywords of `load`, for type checkers, where another function passes them on."""

    weights: str | Iterable[str] | None
    mmap: bool
    cache: CacheOption
    offline: bool | None
    verify_checksums: bool
    weight_path_prefix: UrlOrPath | None
    weight_url_converter: UrlConverter | None
    progress: ProgressOption
    storage_options: StorageOptions | None


@dataclass(frozen=True, kw_only=True, repr=False)
class LoadOptions:
    """How a model is loaded."""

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

    @cached_property
    def patterns(self) -> list[str] | None:
        """`weights` as a list. None for all."""
        return None if self.weights is None else as_patterns(self.weights)


@dataclass(frozen=True, kw_only=True)
class SaveOptions:
    """How a model is written, by `save`, `copy` or `move`."""

    quantize: Quantize | None = None
    shard_size: int | None = None
    shard_names: ShardNames = "tagged"
    keep_previous: bool = False

    def __post_init__(self) -> None:
        size = self.shard_size
        if size is not None and (isinstance(size, bool) or not hasattr(size, "__index__") or size < 1):
            raise OptionError(f"shard_size must be a positive whole number of bytes, not {quoted(size)}")
        if self.shard_names not in ("tagged", "plain"):
            raise OptionError(f"shard_names must be 'tagged' or 'plain', not {quoted(self.shard_names)}")

    @property
    def needs_files(self) -> bool:
        """Whether any option is set that only a Store can obey."""
        return self != SaveOptions(quantize=self.quantize)
