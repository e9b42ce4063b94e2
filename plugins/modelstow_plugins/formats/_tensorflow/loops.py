"""Saying the same loops in the way that the converters to TFLite and ONNX expect."""

from . import Message
from .freezing import LOOPS, node_of


def mend(graph: Message) -> None:
    functions = {function.signature.name: function for function in graph.library.function}
    for loop in [node for node in graph.node if node.op in LOOPS]:
        _shape_lists_like_states(graph, loop, functions[loop.attr["body"].func.name])
    for function in functions.values():
        _keep_lists_from_growing(function)
        _prefix_names(function)


def _shape_lists_like_states(graph: Message, loop: Message, body: Message) -> None:
    """TFLite needs the whole shape of a list's items. In a recurrent layer, a state has that shape."""
    nodes = {node.name: node for node in graph.node}
    arguments = [argument.name for argument in body.signature.input_arg]
    results = [body.ret[result.name] for result in body.signature.output_arg]
    for store in body.node_def:
        if (
            store.op != "TensorListSetItem"
            or store.input[0] not in arguments
            or store.input[2] not in results
        ):
            continue
        reserve = nodes[node_of(loop.input[arguments.index(store.input[0])])]
        state = results.index(store.input[2])
        shapes = loop.attr["output_shapes"].list.shape[state:] if "output_shapes" in loop.attr else ()
        if reserve.op == "TensorListReserve" and shapes and not shapes[0].unknown_rank:
            shape = graph.node.add(name=f"{reserve.name}/item_shape", op="Shape", input=[loop.input[state]])
            shape.attr["T"].type = loop.attr["T"].list.type[state]
            shape.attr["out_type"].type = reserve.attr["shape_type"].type
            reserve.input[0] = shape.name


def _keep_lists_from_growing(function: Message) -> None:
    """A list of TF.js grows as it is written to, and one of TFLite cannot. A loop has reserved its length."""
    for node in function.node_def:
        node.attr.pop("resize_if_index_out_of_bounds", None)


def _prefix_names(function: Message) -> None:
    """In ONNX, a loop's body sees the names of the graph around it."""
    prefix = function.signature.name.strip("_")
    names = {node.name: f"{prefix}/{node.name}" for node in function.node_def}

    def renamed(reference: str) -> str:
        name = node_of(reference)
        return reference.replace(name, names.get(name, name), 1)

    for node in function.node_def:
        node.name, node.input[:] = names[node.name], list(map(renamed, node.input))
    for results in (function.ret, function.control_ret):
        results.update({key: renamed(reference) for key, reference in results.items()})
