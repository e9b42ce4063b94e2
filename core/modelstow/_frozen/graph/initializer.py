"""Joining the graph that fills a model's lookup tables to the graph that reads them."""

from collections.abc import Mapping
from functools import partial

from ..._errors import CorruptModelError
from ..._text import quoted
from .. import dtypes
from .body import Body, attribute, change_op, control_inputs, data_inputs, node_of, renamed
from .functions import function_attributes
from .schema import Message

INITIALIZE = "init_all_tables"
"""TensorFlow's own name for the node that fills every table."""

_TABLES = ("HashTable", "MutableHashTable", "MutableDenseHashTable")


def join_initializer(
    graph: Message, main: Body, initializer: Message, resources: Mapping[str, str], *, standalone: bool
) -> str:
    """Copy the initializer into the graph, and return the node that runs it.

    With `standalone`, whatever uses a table runs that node first, so nobody has to know about it.
    """
    setup = Body(initializer.node)
    for node in filter(_is_table, setup):
        node.attr["shared_name"].s = attribute(node, "shared_name", "s") or node.name.encode()
    _copy_functions(initializer, graph)
    copies = {node.name: main.add(f"initializer/{node.name}", node.op) for node in setup}
    moved = partial(renamed, names={name: copy.name for name, copy in copies.items()})
    for node in setup:
        copies[node.name].MergeFrom(type(node)(input=map(moved, node.input), attr=node.attr))
    consumed = {node_of(reference) for node in setup for reference in node.input}
    run = main.add(INITIALIZE, "NoOp", *(moved(f"^{name}") for name in setup.nodes if name not in consumed))

    # A TensorFlow 1 model has each table in both graphs, under one name.
    twins = {
        node.name: node.name for node in setup if _is_table(node) and _is_table(main.nodes.get(node.name))
    }
    for name, source in {**twins, **resources}.items():
        if node_of(source) not in setup:
            raise CorruptModelError(f"the initializer has no node {quoted(source)}")
        node, origin = main.nodes[name], _origin(setup, source)
        if _is_table(origin) and not data_inputs(origin):
            change_op(node, origin.op)
            node.MergeFrom(type(node)(attr=origin.attr))
        else:
            change_op(node, "Identity", moved(origin.name if _is_table(origin) else source))
            node.attr["T"].type = dtypes.RESOURCE
        if standalone and f"^{run.name}" not in control_inputs(node):
            node.input.append(f"^{run.name}")
    return str(run.name)


def _is_table(node: Message | None) -> bool:
    return node is not None and node.op.startswith(_TABLES)


def _origin(setup: Body, source: str) -> Message:
    """Look through Identity nodes, whose control inputs would fill the table again at every call."""
    node = setup.nodes[node_of(source)]
    for _ in setup.nodes:
        if node.op != "Identity" or not (inputs := data_inputs(node)):
            break
        node = setup.nodes[node_of(inputs[0])]
    return node


def _copy_functions(initializer: Message, graph: Message) -> None:
    """Both graphs may have a function of one name, with different bodies."""
    functions = initializer.library.function
    taken = {function.signature.name for function in graph.library.function}
    renamed = {}
    for function in functions:
        name = f"initializer_{function.signature.name}"
        while name in taken:
            name += "_"
        taken.add(name)
        renamed[function.signature.name] = name
        function.signature.name = name
    for nodes in (initializer.node, *(function.node_def for function in functions)):
        for node in nodes:
            node.op = renamed.get(node.op, node.op)
            for callee in function_attributes(node):
                callee.name = renamed[callee.name]
    graph.library.function.extend(functions)
