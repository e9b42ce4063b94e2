"""How a plugin announces another library's kind of file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from .._errors import UsageError

if TYPE_CHECKING:
    from pathlib import Path

    from .._format.artifacts import ModelArtifacts
    from .exchange import FrozenGraph, Imported, ReadRequest, Run


@dataclass(frozen=True, eq=False)
class FileFormat:
    """Another library's kind of file, which `convert` reads or `export` writes.

    Attributes:
        name: What `modelstow plugins` and the `format` of `export` call it.
        title: What a message calls such a file, as in `"an ONNX model"`.
        suffixes: How the names of its files end, in lower case.
        main_file: For a format of folders, the name of the file that marks one.
        recognize: Says whether a file's first 256 bytes are of this format, whatever its name is.
        read: Called as `read(request)`.
        owns: Says whether an object is a live model of this library. It must import nothing.
        adopt: Called as `adopt(model)` for such an object.
        write_graph: Called as `write_graph(graph, path)`. Returns what runs the written file in its own
            runtime, so that `export` can check it, or None.
        write_weights: Called as `write_weights(artifacts, path)`. `export` checks the file with `read`.
        requires: Maps each module that it needs to the pip requirement that supplies it.
        priority: The highest wins a name or a file. Built-in formats have -10.
    """

    name: str
    _: KW_ONLY
    title: str
    suffixes: Sequence[str] = ()
    main_file: str | None = None
    recognize: Callable[[bytes], bool] | None = None
    read: Callable[[ReadRequest], Imported] | None = None
    owns: Callable[[object], bool] | None = None
    adopt: Callable[[Any], Imported] | None = None
    write_graph: Callable[[FrozenGraph, Path], Run | None] | None = None
    write_weights: Callable[[ModelArtifacts, Path], None] | None = None
    requires: Mapping[str, str] = field(default_factory=dict)
    priority: int = 0

    def __post_init__(self) -> None:
        suffixes = (self.suffixes,) if isinstance(self.suffixes, str) else tuple(self.suffixes)
        if not all(suffix.startswith(".") and suffix.islower() for suffix in suffixes):
            raise UsageError(f"suffixes must be in lower case and begin with a dot, not {suffixes!r}")
        if (self.owns is None) != (self.adopt is None) or not isinstance(self.priority, int):
            raise UsageError("a FileFormat needs both owns and adopt or neither, and an int as its priority")
        object.__setattr__(self, "suffixes", suffixes)

    @property
    def is_writable(self) -> bool:
        return bool(self.write_graph or self.write_weights)
