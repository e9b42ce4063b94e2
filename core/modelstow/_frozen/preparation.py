"""Where the importer meets the library whose ops it checks a graph against."""

import importlib
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from .._errors import MissingDependencyError, OptionError
from .._format.artifacts import ModelArtifacts
from .._plugins.choice import format_of
from .._plugins.format import CustomLayers
from .._text import quoted
from .binding.graph import Graph, op_definition
from .binding.library import bind
from .errors import UnsupportedModelError
from .graph.program import Program

_EXTENSIONS = ("binascii", "google._upb._message")
"""The C modules that reading a graph needs. The system opens one library at a time, so these go first."""


def check_ops(allow_ops: Iterable[str]) -> frozenset[str]:
    names = (
        [allow_ops] if isinstance(allow_ops, str) or not isinstance(allow_ops, Iterable) else list(allow_ops)
    )
    if not all(isinstance(name, str) for name in names):
        raise OptionError(f"allow_ops takes the names of ops, not {quoted(allow_ops)}")
    return frozenset(names)


def check_custom_layers(custom_layers: CustomLayers | None) -> CustomLayers:
    custom = {} if custom_layers is None else custom_layers
    if not isinstance(custom, Mapping) or not all(map(callable, custom.values())):
        raise OptionError(f"custom_layers maps the names of classes to functions, not {quoted(custom)}")
    return custom


def as_graph(model: ModelArtifacts, custom_layers: CustomLayers | None = None) -> ModelArtifacts:
    """Return a graph model as it is, and another kind as the graph that its format plugin makes."""
    custom = check_custom_layers(custom_layers)
    if model.model_topology is None:
        raise UnsupportedModelError("the model has weights but no topology, so there is nothing to run")
    kind = format_of(model.model_topology)
    return model if kind is None else kind.lower(model, custom)


@contextmanager
def starting_library() -> Iterator[None]:
    """Open the library on another thread during the block. That takes longer than reading a usual model."""

    environment_is_set = threading.Event()

    def start() -> None:
        try:
            with suppress(MissingDependencyError):  # The first use raises it again.
                bind(on_opening=environment_is_set.set)
                op_definition("NoOp")  # TensorFlow registers its ops at the first look-up.
        finally:
            environment_is_set.set()

    for name in _EXTENSIONS:
        with suppress(ImportError):
            importlib.import_module(name)
    thread = threading.Thread(target=start)
    thread.start()
    try:
        environment_is_set.wait()  # C code that reads the environment meanwhile could crash.
        yield
    finally:
        thread.join()


def prepare(model: ModelArtifacts, allow_ops: frozenset[str], *, standalone: bool = False) -> Program:
    with starting_library():
        from .graph.importer import import_model  # needs protobuf, which is optional

        return import_model(model, op_definition, allow_ops, standalone=standalone)


def to_graph_def(model: ModelArtifacts, allow_ops: Iterable[str] = ()) -> bytes:
    """A GraphDef of standard ops that holds all the weights. TensorFlow has imported it once."""
    graph_def = prepare(as_graph(model), check_ops(allow_ops), standalone=True).graph_def
    Graph(graph_def)
    return graph_def
