"""Turning the variables of a GraphDef into constants, without running any of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import modelstow

from . import Message, tf

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
LOOPS = ("While", "StatelessWhile")
_WRITES = ("Assign", "ResourceScatter", "ResourceStridedSliceAssign", "ResourceApply", "Scatter", "Rng")
_READS = {"ReadVariableOp": "Identity", "VariableShape": "Shape", "ResourceGatherNd": "GatherNd"}
_NOT_TYPES = ("out_type", "frame_name", "is_constant")


class Variable(NamedTuple):
    """The value of the node that stands for a variable."""

    name: str
    value: NDArray[Any]


def node_of(reference: str) -> str:
    return reference.removeprefix("^").partition(":")[0]


def callees_of(node: Message) -> list[str]:
    return [one.name for value in node.attr.values() for one in (value.func, *value.list.func) if one.name]


def frozen_model(
    graph: Message, variables: Mapping[str, Variable], inputs: Mapping[str, str], outputs: Mapping[str, str]
) -> modelstow.ModelArtifacts:
    """`variables` are by the names of their nodes, and `inputs` and `outputs` give tensors by key.

    A variable that the graph changes becomes a placeholder, so that the model is refused if it needs one.
    """
    frozen = tf.compat.v1.GraphDef()
    frozen.CopyFrom(graph)
    freezer = _Freezer(frozen, variables)
    freezer.read_directly(frozen.node, {name: name for name in variables})
    weights, taken = {}, {node.name for node in frozen.node}
    for node in [node for node in frozen.node if node.name in variables]:
        name, value = variables[node.name]
        while name in taken:
            name += "_"
        taken.add(name)
        is_written = node.name in freezer.written
        source = frozen.node.add(name=name, op="Placeholder" if is_written else "Const")
        source.attr["dtype"].type = tf.as_dtype(value.dtype).as_datatype_enum
        if value.dtype == np.float32 and not is_written:
            weights[name] = value
        elif not is_written:
            source.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
        _change(node, "Identity", [name])
    signature = {
        side: {key: {"name": name} for key, name in names.items()}
        for side, names in (("inputs", inputs), ("outputs", outputs))
    }
    return modelstow.ModelArtifacts(weights, model_topology=frozen.SerializeToString(), signature=signature)


def _change(node: Message, op: str, inputs: Sequence[str], keep: Sequence[str] = ()) -> None:
    """modelstow's importer fills in the types that the new op needs."""
    node.op, node.input[:] = op, inputs
    for name in set(node.attr) - set(keep):
        del node.attr[name]


class _Freezer:
    """Follows each variable's handle through a graph and its functions, where its value will go instead."""

    def __init__(self, graph: Message, variables: Mapping[str, Variable]) -> None:
        self._functions = {function.signature.name: function for function in graph.library.function}
        self._types = {name: tf.as_dtype(one.value.dtype).as_datatype_enum for name, one in variables.items()}
        self.written: set[str] = set()

    def read_directly(self, nodes: Any, handles: dict[str, str]) -> None:
        """`handles` gives the variable behind each tensor that is known to be a handle, and gets the rest."""
        readers = defaultdict(list)
        for node in nodes:
            for reference in node.input:
                readers[_plain(reference)].append(node)
        waiting, users = list(handles), {}
        while waiting:
            handle = waiting.pop()
            for node in readers[handle]:
                users[node.name] = node
                for passed_on in _outputs_that_pass_on(node, handle):
                    handles[passed_on] = handles[handle]
                    waiting.append(passed_on)
        for node in users.values():
            places = {at: handles[_plain(one)] for at, one in enumerate(node.input) if _plain(one) in handles}
            self._rewrite(nodes, node, places)

    def _rewrite(self, nodes: Any, node: Message, places: Mapping[int, str]) -> None:
        """`places` gives the variable that each of some inputs is."""
        if callees := callees_of(node):
            first = 0 if node.op in (*CALLS, *LOOPS) else 1  # A branch takes its condition first.
            self._pass_values(node, callees, {at - first: variable for at, variable in places.items()})
        elif node.op.startswith(_WRITES) and 0 in places and node.op != "ScatterNd":
            self.written.add(places[0])
            _change(node, "Identity", node.input[:])
            node.input[1:] = [f"^{node_of(one)}" for one in node.input[1:]]
        elif node.op == "ResourceGather":
            axis = nodes.add(name=f"{node.name}/frozen_axis", op="Const")
            axis.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(node.attr["batch_dims"].i, tf.int32))
            _change(node, "GatherV2", [*node.input[:2], axis.name, *node.input[2:]], keep=["batch_dims"])
        elif node.op in _READS or node.op in ("Identity", "IdentityN", "Switch", "Enter"):
            _change(node, _READS.get(node.op, node.op), node.input[:], keep=_NOT_TYPES)

    def _pass_values(self, call: Message, callees: Sequence[str], places: Mapping[int, str]) -> None:
        for name in callees:
            self._enter(self._functions[name], places)
        types = call.attr["T" if call.op in LOOPS else "Tin"].list.type
        for at, variable in places.items():
            types[at] = self._types[variable]
        if call.op in LOOPS:
            _forget_shapes(call, places)

    def _enter(self, function: Message, places: Mapping[int, str]) -> None:
        arguments = function.signature.input_arg
        handles = {arguments[at].name: variable for at, variable in places.items()}
        for at, variable in places.items():
            arguments[at].type = self._types[variable]
        self.read_directly(function.node_def, handles)
        for result in function.signature.output_arg:
            if returned := handles.get(_plain(function.ret[result.name])):
                result.type = self._types[returned]


def _plain(reference: str) -> str:
    """A reference as `node` or `node:index`."""
    name, *port = reference.split(":")
    return f"{name}:{port[-1]}" if port and port[-1] != "0" else name


def _outputs_that_pass_on(node: Message, handle: str) -> Iterator[str]:
    for at, reference in enumerate(node.input):
        if _plain(reference) == handle and node.op in ("Identity", "IdentityN", "Enter", *LOOPS):
            yield _plain(f"{node.name}:{at}")
        elif _plain(reference) == handle and node.op == "Switch" and at == 0:
            yield from (node.name, f"{node.name}:1")


def _forget_shapes(loop: Message, places: Mapping[int, str]) -> None:
    """A handle is a scalar, and the value that takes its place is not."""
    for at, shape in enumerate(loop.attr["output_shapes"].list.shape):
        shape.unknown_rank |= at in places
