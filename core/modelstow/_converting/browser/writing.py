"""Writing routines as the JSON and the weights of a graph model."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict
from xxhash import xxh3_128_digest

from ..._format.artifacts import ModelArtifacts
from ..._format.buffers import bytes_of
from ..._format.coercion import Tensor
from ..._format.strings import StringTensor
from ..._frozen import dtypes
from ..._frozen.binding.graph import Port
from ..._frozen.errors import UnsupportedModelError
from ..._frozen.graph.body import renamed
from ..._frozen.graph.schema import Message
from ..._frozen.graph.shapes import Shape, sizes_of
from ..._text import quoted
from .routine import GRAPH_VERSION, SMALL, Routine

type Json = dict[str, Any]

_TYPE_NAMES = {code: name for name, code in dtypes.CODES.items()}
_NOT_IN_A_NAME = re.compile(r"^[^A-Za-z0-9.]|[^A-Za-z0-9_.\-/]")
_UNUSED = ("use_cudnn_on_gpu", "grad_a", "grad_b", "grad_x", "grad_y", "Truncate", "parallel_iterations")


def graph_model(main: Routine, inputs: Mapping[str, Port], outputs: Mapping[str, Port]) -> ModelArtifacts:
    """`inputs` and `outputs` describe the routine's arguments and results, by key."""
    writer = _Writer()
    ends = [main.body.add("output", "Identity", result).name for result in main.results]
    names = {
        name: writer.free_name(key)
        for name, key in zip([*main.arguments, *ends], [*inputs, *outputs], strict=True)
    }
    nodes = writer.nodes(main, names)
    functions = [writer.function(*entry) for routine in main.family() for entry in routine.callees.items()]
    topology = {"node": nodes, "library": {"function": functions}, "versions": {"producer": GRAPH_VERSION}}
    signature = {
        "inputs": _signature(inputs, [names[name] for name in main.arguments]),
        "outputs": _signature(outputs, [names[name] for name in ends]),
    }
    return ModelArtifacts(writer.weights, model_topology=topology, signature=signature, format="graph-model")


def _signature(ports: Mapping[str, Port], names: Sequence[str]) -> Json:
    return {
        key: {"name": f"{name}:0", "dtype": _TYPE_NAMES[port.dtype], "tensorShape": _shape(port.shape)}
        for (key, port), name in zip(ports.items(), names, strict=True)
    }


def _shape(shape: Shape) -> Json:
    if shape is None:
        return {"unknownRank": True}
    return {"dim": [{"size": -1 if size is None else size} for size in shape]}


class _Writer:
    """TF.js looks every node's name up among the weights, so all routines share one set of names."""

    def __init__(self) -> None:
        self.weights: dict[str, Tensor] = {}
        self._taken: dict[str, int] = {}
        self._by_content: dict[object, str] = {}

    def free_name(self, wanted: str) -> str:
        name = stem = _NOT_IN_A_NAME.sub(".", wanted) or "."
        while name in self._taken:
            self._taken[stem] += 1
            name = f"{stem}_{self._taken[stem]}"
        self._taken[name] = 0
        return name

    def _weight(self, name: str, value: Tensor) -> str:
        """Equal constants are stored once."""
        data = value.wire if isinstance(value, StringTensor) else bytes_of(np.ascontiguousarray(value))
        key = (value.dtype, value.shape, xxh3_128_digest(data))
        if key not in self._by_content:
            self._by_content[key] = self.free_name(name)
            self.weights[self._by_content[key]] = _storable(name, value)
        return self._by_content[key]

    def nodes(self, routine: Routine, names: dict[str, str]) -> list[Json]:
        """`names` has the new names that are fixed already, and gets the others."""
        names |= {name: self._weight(name, value) for name, value in routine.values.items()}
        names |= {node.name: self.free_name(node.name) for node in routine.body if node.name not in names}
        written = {names[node.name]: _node(routine, node, names) for node in routine.body}
        return list(written.values())

    def function(self, name: str, routine: Routine) -> Json:
        names = {one: self.free_name(f"{name}_argument_{at}") for at, one in enumerate(routine.arguments)}
        arguments = set(names.values())
        nodes = [node for node in self.nodes(routine, names) if node["name"] not in arguments]
        results = {f"result_{at}": one for at, one in enumerate(routine.results)}
        signature = {
            "name": name,
            "inputArg": [
                {"name": names[one], "type": _TYPE_NAMES[routine.type_of(one)]} for one in routine.arguments
            ],
            "outputArg": [
                {"name": key, "type": _TYPE_NAMES[routine.type_of(one)]} for key, one in results.items()
            ],
        }
        return {
            "signature": signature,
            "nodeDef": nodes,
            "ret": {key: renamed(one, names) for key, one in results.items()},
        }


def _storable(name: str, value: Tensor) -> Tensor:
    """Weights that came from halves, as those of a quantized model do, are stored as halves again."""
    if isinstance(value, StringTensor):
        return value
    if value.dtype == np.int64 and (value != value.astype(np.int32)).any():
        raise UnsupportedModelError(f"the constant {quoted(name)} needs 64 bits, and TF.js has only 32")
    if (
        value.dtype == np.float32
        and value.size > SMALL
        and _fits_halves(value.flat[:SMALL])
        and _fits_halves(value)
    ):
        return value.astype(np.float16)
    return value


def _fits_halves(values: Any) -> bool:
    with np.errstate(over="ignore"):
        return bool((values.astype(np.float16) == values).all())


def _node(routine: Routine, node: Message, names: Mapping[str, str]) -> Json:
    if node.name in routine.values:
        return {"name": names[node.name], "op": "Const", "attr": {"dtype": _attribute(node.attr["dtype"])}}
    return {
        "name": names[node.name],
        "op": node.op,
        "input": [renamed(one, names) for one in node.input],
        "attr": {
            key: _attribute(node.attr[key])
            for key in sorted(node.attr)
            if key not in _UNUSED and key[0] != "_"
        },
    }


def _attribute(value: Message) -> Json:
    if value.HasField("type"):
        return {"type": _TYPE_NAMES[value.type]}
    if value.HasField("shape"):  # protobuf would leave out a size of zero.
        return {"shape": _shape(sizes_of(value.shape))}
    if value.list.type:
        return {"list": {"type": [_TYPE_NAMES[code] for code in value.list.type]}}
    return MessageToDict(value)
