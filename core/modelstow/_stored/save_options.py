"""The options of a save and of a copy, with their defaults and checks. The verbs' docstrings explain them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from .._errors import OptionError, UsageError
from .._format.quantization import Quantize
from .._format.selection import as_patterns
from .._text import quoted
from .options import check_digest, check_version

type ShardNames = Literal["tagged", "plain"]

_LONGEST_LABEL = 200


@dataclass(frozen=True, kw_only=True)
class SaveOptions:
    """How a model is written, by `save`, `copy` or `move`."""

    quantize: Quantize | None = None
    shard_size: int | None = None
    shard_names: ShardNames = "tagged"
    keep_previous: bool = False
    label: str | None = None
    if_version: str | None = None
    overwrite: bool = True

    def __post_init__(self) -> None:
        check_version("if_version", self.if_version)
        if self.if_version and not self.overwrite:
            raise OptionError("if_version asks for a model at the target, and overwrite=False for none")
        if self.label is not None and not _is_label(self.label):
            raise OptionError(
                f"label must be printable text of up to {_LONGEST_LABEL} characters, with no space at either "
                f"end, not {quoted(self.label)}"
            )
        size = self.shard_size
        if size is not None and (isinstance(size, bool) or not hasattr(size, "__index__") or size < 1):
            raise OptionError(f"shard_size must be a positive whole number of bytes, not {quoted(size)}")
        if self.shard_names not in ("tagged", "plain"):
            raise OptionError(f"shard_names must be 'tagged' or 'plain', not {quoted(self.shard_names)}")

    @property
    def only_for_stores(self) -> list[str]:
        """The options that are set and that only a Store can obey."""
        names = ("shard_size", "shard_names", "keep_previous", "label", "if_version", "overwrite")
        return [name for name in names if getattr(self, name) != getattr(SaveOptions, name)]


@dataclass(frozen=True, kw_only=True)
class CopyOptions(SaveOptions):
    """What `copy` and `move` add to a save."""

    digest: str | None = None
    include: str | Iterable[str] | None = None
    metadata: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_digest(self.digest)
        if self.metadata is not None and not isinstance(self.metadata, Mapping):
            raise OptionError(f"metadata must be a dict, not {type(self.metadata).__name__}")

    @cached_property
    def globs(self) -> list[str]:
        """`include` as a list."""
        return [] if self.include is None else as_patterns(self.include, "files")

    def with_metadata(self, old: Any) -> Any:
        """Return a model's `userDefinedMetadata` with the changes in `metadata`."""
        if not self.metadata:
            return old
        if not isinstance(old, dict | None):
            raise UsageError("the model's userDefinedMetadata is not an object, so no key can be set in it")
        removed = {key for key, value in self.metadata.items() if value is None}
        return {key: value for key, value in {**(old or {}), **self.metadata}.items() if key not in removed}


def _is_label(text: object) -> bool:
    return (
        isinstance(text, str)
        and 0 < len(text) <= _LONGEST_LABEL
        and text.isprintable()
        and text == text.strip()
    )
