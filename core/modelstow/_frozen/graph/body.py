"""The nodes of a graph or of one function, and the references between them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ..._errors import CorruptModelError
from ..._format.signature import node_of as node_of
from ..._text import quoted
from .schema import Message

type Definitions = Callable[[str], Message]
"""Gives the OpDef of an op or of a function, or None."""

_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/>]*")


def data_inputs(node: Message) -> list[str]:
    return [reference for reference in node.input[:] if not reference.startswith("^")]


def control_inputs(node: Message) -> list[str]:
    return [reference for reference in node.input[:] if reference.startswith("^")]


def renamed(reference: str, names: Mapping[str, str]) -> str:
    """The same output or control edge, of the node under its new name."""
    name = node_of(reference)
    return reference.replace(name, names[name], 1)


def attribute(node: Message, name: str, field: str, default: Any = None) -> Any:
    """Reads without adding the attribute, as indexing would."""
    return getattr(node.attr[name], field) if name in node.attr else default


def integers_in(node: Message, name: str) -> list[int]:
    """A list attribute, which is empty if the node lacks it."""
    return list(node.attr[name].list.i) if name in node.attr else []


def fault(node: Message, problem: str) -> CorruptModelError:
    return CorruptModelError(f"node {quoted(node.name)} {problem}")


class Body:
    """The nodes of the main graph, or of one function, by name."""

    def __init__(self, nodes: Any, function: Message | None = None) -> None:
        self.function = function
        self.arguments = {arg.name: arg for arg in function.signature.input_arg} if function else {}
        self.nodes: dict[str, Message] = {}
        self._container = nodes
        self._suffixes: dict[str, int] = {}
        for node in nodes:
            # The converter puts a function's name, such as `__inference_body`, before its constants'.
            if not _NAME.fullmatch(node.name.lstrip("_") if function else node.name):
                raise fault(node, "has a name that TensorFlow does not allow")
            if node.name in self:
                raise fault(node, "is defined twice")
            self.nodes[node.name] = node

    def __contains__(self, name: str) -> bool:
        return name in self.nodes or name in self.arguments

    def __iter__(self) -> Iterator[Message]:
        """Nodes that are added meanwhile are left out."""
        return iter(list(self.nodes.values()))

    def add(self, name: str, op: str, *inputs: str) -> Message:
        """Add a node, under a longer name if this one is taken."""
        unique = name
        while unique in self:
            self._suffixes[name] = self._suffixes.get(name, 0) + 1
            unique = f"{name}_{self._suffixes[name]}"
        self.nodes[unique] = node = self._container.add(name=unique, op=op, input=inputs)
        return node

    def rename_inputs(self, rename: Callable[[str], str]) -> None:
        """Apply `rename` to every reference, a function's results too."""
        for node in self:
            old = list(node.input)
            if (new := list(map(rename, old))) != old:
                node.input[:] = new
        if self.function:
            for key, reference in list(self.function.ret.items()):
                self.function.ret[key] = rename(reference)
            for key, name in list(self.function.control_ret.items()):
                self.function.control_ret[key] = rename(f"^{name}")[1:]


def bodies_of(graph: Message) -> list[Body]:
    """The graph's own body, and then its functions'."""
    return [Body(graph.node), *(Body(function.node_def, function) for function in graph.library.function)]


def in_order(body: Body, starts: Iterable[str], seen: set[str]) -> Iterator[Message]:
    """Give these nodes and all that they compute from, each after its inputs, and add them to `seen`.

    Nodes that are in `seen` are passed over. A loop is entered from its start, not from its way back.
    """
    path: list[tuple[Message, Iterator[str]]] = [(None, iter(starts))]
    while path:
        for name in path[-1][1]:
            node = None if name in seen else body.nodes.get(name)
            if node is not None and (node.op != "NextIteration" or len(path) == 1):
                seen.add(name)
                path.append((node, map(node_of, data_inputs(node))))
                break
        else:
            if (finished := path.pop()[0]) is not None:
                yield finished


def change_op(node: Message, op: str, *inputs: str) -> None:
    """Turn a node into another op. It keeps its name and its control inputs."""
    node.input[:] = [*inputs, *control_inputs(node)]
    node.op = op
    node.ClearField("attr")
