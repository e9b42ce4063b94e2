"""Finding the values of a SavedModel's variables, by reading its restoring nodes and not running them."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import modelstow
from modelstow.plugin import listing

from .._tensorflow import Message, tf
from .._tensorflow.freezing import CALLS, Variable, node_of

_VARIABLES = ("VarHandleOp", "VariableV2", "Variable")
_PREFIX = "variables/variables"


def read_variables(meta: Message, graph: Message, fetch: Callable[[str], Path]) -> dict[str, Variable]:
    """Return those that `graph` uses, by the names of their nodes."""
    names = [node.name for node in graph.node if node.op in _VARIABLES]
    if not names:
        return {}
    keys = _checkpoint_keys(meta.graph_def)
    if missing := [name for name in names if name not in keys]:
        raise modelstow.UnsupportedModelError(f"it does not store the variables {listing(missing)} whole")
    checkpoint = tf.train.load_checkpoint(_fetch_checkpoint(fetch))
    return {name: Variable(f"{name}/value", np.asarray(checkpoint.get_tensor(keys[name]))) for name in names}


def _fetch_checkpoint(fetch: Callable[[str], Path]) -> str:
    """The index begins with a header, whose first field is the number of data files."""
    index = fetch(f"{_PREFIX}.index")
    with index.open("rb") as file:
        low, high = file.read(6)[4:]
    count = low if low < 128 else low - 128 + (high << 7)
    for number in range(count):
        fetch(f"{_PREFIX}.data-{number:05}-of-{count:05}")
    return str(index.with_suffix(""))


def _checkpoint_keys(graph: Message) -> dict[str, str]:
    """TensorFlow 1 restores in the graph itself, and TensorFlow 2 in a function of the variables."""
    keys = dict(_restored_by(graph.node))
    functions = {function.signature.name: function for function in graph.library.function}
    for node in graph.node:
        if node.op in CALLS:
            function = functions[node.attr["f"].func.name]
            given = dict(zip((one.name for one in function.signature.input_arg), node.input, strict=False))
            keys |= {
                node_of(given[name]): key for name, key in _restored_by(function.node_def) if name in given
            }
    return keys


def _restored_by(nodes: Any) -> Iterator[tuple[str, str]]:
    """Each variable that is assigned a whole tensor of a checkpoint, with that tensor's key."""
    by_name = {node.name: node for node in nodes}
    lists = {
        node.name: [by_name[node_of(one)].attr["value"].tensor.string_val for one in node.input[1:3]]
        for node in nodes
        if node.op == "RestoreV2"
    }
    for node in nodes if lists else ():
        if node.op in ("AssignVariableOp", "Assign"):
            name, index = _origin(node.input[1], by_name)
            if name in lists and not any(lists[name][1][index : index + 1]):
                yield node_of(node.input[0]), lists[name][0][index].decode()


def _origin(reference: str, nodes: Mapping[str, Message]) -> tuple[str, int]:
    for _ in nodes:
        if (node := nodes.get(node_of(reference))) is None or node.op not in ("Identity", "Cast"):
            break
        reference = node.input[0]
    name, *port = reference.split(":")
    return name, int(port[-1]) if port else 0
