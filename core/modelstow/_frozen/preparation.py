"""Where the importer meets the library whose ops it checks a graph against."""

from collections.abc import Iterable

from .._errors import OptionError
from .._format.artifacts import ModelArtifacts
from .._text import quoted
from .binding.graph import Graph, op_definition
from .binding.library import bind
from .errors import UnsupportedModelError
from .graph.program import Program


def check_ops(allow_ops: Iterable[str]) -> frozenset[str]:
    names = (
        [allow_ops] if isinstance(allow_ops, str) or not isinstance(allow_ops, Iterable) else list(allow_ops)
    )
    if not all(isinstance(name, str) for name in names):
        raise OptionError(f"allow_ops takes the names of ops, not {quoted(allow_ops)}")
    return frozenset(names)


def prepare(model: ModelArtifacts, allow_ops: frozenset[str], *, standalone: bool = False) -> Program:
    _check_is_graph(model)
    bind()
    from .graph.importer import import_model  # needs protobuf, which is optional

    return import_model(model, op_definition, allow_ops, standalone=standalone)


def to_graph_def(model: ModelArtifacts, allow_ops: Iterable[str] = ()) -> bytes:
    """A GraphDef of standard ops that holds all the weights. TensorFlow has imported it once."""
    graph_def = prepare(model, check_ops(allow_ops), standalone=True).graph_def
    Graph(graph_def)
    return graph_def


def _check_is_graph(model: ModelArtifacts) -> None:
    topology = model.model_topology
    if topology is None:
        raise UnsupportedModelError("the model has weights but no topology, so there is nothing to run")
    if not isinstance(topology, dict) or "node" in topology:
        return
    if model.format == "layers-model" or "model_config" in topology or "class_name" in topology:
        raise UnsupportedModelError(
            "this is a layers model, and only graph models run; convert it with: tensorflowjs_converter "
            "--input_format=tfjs_layers_model --output_format=tfjs_graph_model model.json graph_model/"
        )
