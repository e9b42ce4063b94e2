"""What an import gives. Unlike the importer, this module needs no protobuf."""

from collections.abc import Callable
from dataclasses import dataclass

from ..._format.coercion import Tensor
from ..._format.signature import Signature


@dataclass(frozen=True)
class Assignment:
    """Running the node `target`, with `value` fed to `placeholder`, fills one variable."""

    placeholder: str
    target: str
    value: Tensor


@dataclass(frozen=True)
class Program:
    """What the importer gives the runner: a GraphDef, and how to set it up and call it."""

    graph_def: bytes
    signature: Signature
    sources: dict[str, list[str]]
    """The inputs of each of the model's own nodes."""
    placeholders: frozenset[str]
    """The nodes that have no value unless they are fed."""
    defaults: frozenset[str]
    """The placeholders that have one."""
    assignments: list[Assignment]
    """To be run first."""
    initializer: str | None
    """A node to be run once, after those."""
    vanishing: frozenset[str]
    """The nodes that TensorFlow may merge away even if they are fed or fetched."""
    cautious: Callable[[], Program] | None
    """Makes the program for a call that names such a node or has an empty input, if one is needed."""
