"""Which functions a graph calls, and how far those calls can grow."""

from collections.abc import Iterable, Iterator

from ..._errors import CorruptModelError
from ..._text import quoted
from . import limits
from .schema import Message

CALL_OPS = ("PartitionedCall", "StatefulPartitionedCall")


def function_attributes(node: Message) -> Iterator[Message]:
    for value in node.attr.values():
        kind = value.WhichOneof("value")
        if kind == "func":
            yield value.func
        elif kind == "list":
            yield from value.list.func


def names_used(node: Message) -> list[str]:
    """The ops and functions that a node can run. An attribute such as a branch may name either."""
    return [node.op, *(function.name for function in function_attributes(node))]


def drop_unused_functions(graph: Message) -> None:
    """Also refuses recursion, which would overflow TensorFlow's stack, and calls that multiply."""
    functions = {function.signature.name: function for function in graph.library.function}
    if len(functions) < len(graph.library.function):
        raise CorruptModelError("the graph has two functions of the same name")
    measured: dict[str, tuple[int, int]] = {}

    def measure(nodes: Iterable[Message], callers: tuple[str, ...]) -> tuple[int, int]:
        size = depth = 0
        limits.check(len(callers), limits.CALL_DEPTH, "nested function calls")
        for node in nodes:
            size += 1
            for name in filter(functions.__contains__, names_used(node) if functions else ()):
                if name in callers:
                    raise CorruptModelError(f"the function {quoted(name)} calls itself")
                if name not in measured:
                    measured[name] = measure(functions[name].node_def, (*callers, name))
                size, depth = size + measured[name][0], max(depth, measured[name][1] + 1)
            limits.check(size, limits.NODES, "nodes, counting a function's at each call")
        limits.check(depth, limits.CALL_DEPTH, "nested function calls")
        return size, depth

    measure(graph.node, ())
    graph.library.function.sort(key=lambda function: function.signature.name not in measured)
    del graph.library.function[len(measured) :]
