"""A graph, or one function of it, in the form on which the passes work."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from ..._format.buffers import Array
from ..._format.coercion import Tensor
from ..._format.strings import StringTensor
from ..._frozen import dtypes
from ..._frozen.binding.graph import Graph, Port
from ..._frozen.graph.body import Body, Definitions, change_op, control_inputs, data_inputs, in_order, node_of
from ..._frozen.graph.completion import complete_attributes, type_of
from ..._frozen.graph.constants import Constant
from ..._frozen.graph.functions import function_attributes
from ..._frozen.graph.inlining import inline
from ..._frozen.graph.rewriting import REWRITES
from ..._frozen.graph.schema import GraphDef, Message
from ..._frozen.graph.shapes import Shape
from ..._workers import checkpoint
from .nesting import nested_nodes

GRAPH_VERSION = 1200
SMALL = 1024
"""TensorFlow sees the values of constants of up to this many elements, and infers shapes from them."""


def port_of(reference: str) -> tuple[str, int]:
    name, _, index = reference.partition(":")
    return name, int(index or 0)


def reference_to(name: str, index: int) -> str:
    return f"{name}:{index}" if index else name


def set_shape(message: Message, shape: Shape) -> None:
    message.Clear()
    message.SetInParent()
    message.unknown_rank = shape is None
    for size in shape or ():
        message.dim.add(size=-1 if size is None else size)


def graph_of(nodes: Iterable[Message]) -> Graph:
    return Graph(GraphDef(node=nodes, versions={"producer": GRAPH_VERSION}).SerializeToString())


class Routine:
    """Nodes, with placeholders for arguments and with references as `node` or `node:index`.

    A pass drops a node by turning it into an Identity or an IdentityN, which `tidy` then reads past. A large
    constant is a placeholder that has an entry in `values`, so that no pass copies its bytes.
    """

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.body = Body(GraphDef().node)
        self.arguments: list[str] = []
        self.results: list[str] = []
        self.values: dict[str, Tensor] = {}
        self.callees: dict[str, Routine] = {}
        """The branches and loop bodies, by name. No two nodes share one."""

    def family(self) -> Iterator[Routine]:
        """This routine, and all that it calls."""
        yield self
        for callee in self.callees.values():
            yield from callee.family()

    def callee(self, node: Message, role: str) -> Routine:
        return self.callees[node.attr[role].func.name]

    def source(self, reference: str) -> Message:
        return self.body.nodes[node_of(reference)]

    # Constants

    def array(self, reference: str) -> Array | None:
        value = self.values.get(reference)
        return None if isinstance(value, StringTensor) else value

    def wrap_constant(self, node: Message, op: str) -> None:
        """Move a constant to a new node, and make the old one an op of it."""
        moved = self.body.add(f"{node.name}/value", node.op)
        moved.MergeFrom(type(node)(attr=node.attr))
        if node.name in self.values:
            self.values[moved.name] = self.values.pop(node.name)
        change_op(node, op, moved.name)

    def make_constant(self, node: Message, value: Tensor) -> None:
        self.values[node.name] = value
        is_text = isinstance(value, StringTensor)
        change_op(node, "Const" if is_text or value.size <= SMALL else "Placeholder")
        node.attr["dtype"].type = dtypes.STRING if is_text else dtypes.CODE_OF[np.dtype(value.dtype)]
        if node.op == "Placeholder":
            set_shape(node.attr["shape"].shape, value.shape)
            return
        tensor = node.attr["value"].tensor
        tensor.dtype = node.attr["dtype"].type
        set_shape(tensor.tensor_shape, value.shape)
        inline(Constant(self.body, node, value))

    def add_constant(self, name: str, value: Tensor) -> str:
        self.make_constant(node := self.body.add(name, "Const"), value)
        return str(node.name)

    # Analysis

    def readers(self) -> dict[str, list[Message]]:
        """The nodes that read each node, once for each input. A result counts as a reader that is None."""
        readers = defaultdict(list)
        for node in self.body:
            for reference in node.input:
                readers[node_of(reference)].append(node)
        for reference in self.results:
            readers[node_of(reference)].append(None)
        return readers

    def type_of(self, reference: str) -> int:
        node = self.source(reference)
        if node.op in REWRITES:  # These are fused, and TensorFlow may not know them.
            return dtypes.FLOAT
        if node.op == "Identity":
            return self.type_of(node.input[0])
        return type_of(reference, self.body, self.definitions)

    def ordered(self) -> list[Message]:
        return list(in_order(self.body, list(self.body.nodes), set()))

    def behind(self, references: Iterable[str]) -> list[Message]:
        """The nodes of these tensors and all that they need, each after its inputs."""
        found = set(map(node_of, references))
        waiting = list(found)
        while waiting:
            fresh = set(map(node_of, self.body.nodes[waiting.pop()].input)) - found
            found |= fresh
            waiting += fresh
        return [node for node in self.ordered() if node.name in found]

    def analyse(self) -> Analysis:
        """Tidy up, and have TensorFlow work out every tensor's type and shape."""
        self.tidy()
        complete_attributes(self.body, self.definitions)
        return Analysis(graph_of(self.body))

    # Tidying

    def tidy(self) -> None:
        """Read past the nodes that only pass a value on, and drop what the results do not need."""
        checkpoint()
        # Waiting for any other node only orders side effects, which TF.js does not have.
        nested = nested_nodes(self.body)
        for node in self.body:
            if controls := control_inputs(node):
                node.input[:] = [*data_inputs(node), *(one for one in controls if one[1:] in nested)]
        origins: dict[str, str] = {}

        def origin(reference: str) -> str:
            return origins.get(reference, reference)

        for node in self.ordered():
            if node.op in ("Identity", "IdentityN") and not control_inputs(node):
                origins |= {reference_to(node.name, at): origin(one) for at, one in enumerate(node.input)}
        self.body.rename_inputs(origin)
        self.results = list(map(origin, self.results))
        self._keep_only(self.behind([*self.results, *self.arguments]))
        self._free_constants()

    def _free_constants(self) -> None:
        """Where a constant waits for a branch or a loop, let an Identity of it do the waiting."""
        for node in self.body:
            if node.input and (node.op == "Const" or node.name in self.values):
                self.wrap_constant(node, "Identity")

    def _keep_only(self, kept: list[Message]) -> None:
        self.body = Body(GraphDef(node=kept).node)
        self.values = {name: value for name, value in self.values.items() if name in self.body}
        if self.callees:
            called = [function.name for node in kept for function in function_attributes(node)]
            self.callees = {name: self.callees[name] for name in called}


class Analysis:
    """What TensorFlow knew of a routine's tensors. A rewrite keeps a node's shape, so it stays true."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.port = cache(self._port)

    def _port(self, reference: str) -> Port:
        port = self._graph.port(*port_of(reference))
        assert port, "TensorFlow has checked every reference"
        return port

    def shape(self, reference: str) -> Shape:
        return self.port(reference).shape

    def outputs_of(self, node: Message) -> list[Port]:
        return [self.port(reference_to(node.name, at)) for at in range(self._graph.count_outputs(node.name))]
