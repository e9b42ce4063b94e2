"""Loops and branches: what their functions are given, and what TF.js needs them to give back."""

from collections import Counter

import numpy as np

from ..._frozen import dtypes
from ..._frozen.errors import UnsupportedModelError
from ..._frozen.graph.body import change_op, control_inputs, data_inputs, node_of
from ..._frozen.graph.schema import Message
from ..._frozen.graph.shapes import Shape
from ..._text import quoted
from .branches import IFS
from .routine import Analysis, Routine, reference_to, set_shape

LOOPS = ("While", "StatelessWhile")
_ITEMS = {"TensorListSetItem": 2, "TensorListPushBack": 1}
"""Where an op takes the tensor that it puts in a list."""


def _callees(routine: Routine, node: Message) -> list[Routine]:
    roles = ("cond", "body") if node.op in LOOPS else ("then_branch", "else_branch")
    return [routine.callee(node, role) for role in roles]


def tell_callees(routine: Routine, analysis: Analysis) -> None:
    """Give each function the shapes of its arguments, and move the constants among them into it."""
    for node in routine.body:
        if node.op in LOOPS:
            _tell_loop(routine, node, analysis)
        elif node.op in IFS:
            _tell_branches(routine, node, analysis)


def _tell_branches(routine: Routine, node: Message, analysis: Analysis) -> None:
    condition, *operands = data_inputs(node)
    kept = [at for at, one in enumerate(operands) if one not in routine.values]
    for callee in _callees(routine, node):
        _bind(callee, routine, operands, operands, kept, analysis)
    node.input[:] = [condition, *(operands[at] for at in kept), *control_inputs(node)]
    node.attr["Tin"].list.type[:] = [analysis.port(operands[at]).dtype for at in kept]
    node.op = "StatelessIf"  # TF.js does not know that an If needs `executeAsync`.


def _tell_loop(routine: Routine, node: Message, analysis: Analysis) -> None:
    operands, body = data_inputs(node), routine.callee(node, "body")
    body.tidy()
    changing = [result != argument for result, argument in zip(body.results, body.arguments, strict=True)]
    # Other converters take the first two for the counter and its limit.
    kept = [at for at, one in enumerate(operands) if at < 2 or changing[at] or one not in routine.values]
    ends = [reference_to(node.name, at) for at in range(len(operands))]
    for callee in _callees(routine, node):
        _bind(callee, routine, operands, ends, kept, analysis)
    body.results = [body.results[at] for at in kept]

    loop = routine.body.add(
        f"{node.name}/loop", node.op, *(operands[at] for at in kept), *control_inputs(node)
    )
    for role in ("cond", "body"):
        loop.attr[role].CopyFrom(node.attr[role])
    for at in kept:
        _declare(loop, analysis.port(ends[at]).dtype, analysis.shape(ends[at]))
    places = {at: reference_to(loop.name, place) for place, at in enumerate(kept)}
    change_op(node, "IdentityN", *(places.get(at, one) for at, one in enumerate(operands)))


def _declare(loop: Message, dtype: int, shape: Shape) -> None:
    loop.attr["T"].list.type.append(dtype)
    set_shape(loop.attr["output_shapes"].list.shape.add(), shape)


def _bind(
    callee: Routine,
    caller: Routine,
    operands: list[str],
    shaped_like: list[str],
    kept: list[int],
    analysis: Analysis,
) -> None:
    for at, (name, operand) in enumerate(zip(callee.arguments, operands, strict=True)):
        if at in kept:
            set_shape(callee.source(name).attr["shape"].shape, analysis.shape(shaped_like[at]))
        else:
            change_op(callee.source(name), "Identity", callee.add_constant(operand, caller.values[operand]))
    callee.arguments = [callee.arguments[at] for at in kept]


def return_what_tfjs_would_free(routine: Routine) -> None:
    """When a function ends, TF.js frees all that it does not return, even a tensor that is in a list."""
    for node in routine.body:
        if node.op in LOOPS:
            for item in _doomed_items(routine.callee(node, "body")):
                _carry(routine, node, item)
        elif node.op in IFS and any(map(_doomed_items, _callees(routine, node))):
            raise UnsupportedModelError(
                f"TF.js cannot write to a list inside a branch, as {quoted(node.name)} does", [node.op]
            )


def _doomed_items(function: Routine) -> list[str]:
    items = dict.fromkeys(node.input[_ITEMS[node.op]] for node in function.body if node.op in _ITEMS)
    return [item for item in items if item not in (*function.results, *function.arguments, *function.values)]


def _carry(routine: Routine, loop: Message, item: str) -> None:
    body = routine.callee(loop, "body")
    dtype = body.type_of(item)
    start = routine.add_constant(f"{loop.name}/unused", np.zeros((), dtypes.NUMPY[dtype]))
    loop.input.insert(len(data_inputs(loop)), start)
    _declare(loop, dtype, None)
    body.results.append(item)
    for callee in _callees(routine, loop):
        argument = callee.body.add("unused", "Placeholder")
        argument.attr["dtype"].type = dtype
        callee.arguments.append(argument.name)


def separate_results(function: Routine) -> None:
    """TF.js remembers one output for each node that a function returns."""
    counts = Counter(map(node_of, set(function.results)))
    passed_on = {
        one: function.body.add(f"{node_of(one)}/result", "Identity", one).name
        for one in dict.fromkeys(function.results)
        if counts[node_of(one)] > 1
    }
    function.results = [passed_on.get(one, one) for one in function.results]
    for node in function.body:
        if node.op in _ITEMS:
            node.input[_ITEMS[node.op]] = passed_on.get(item := node.input[_ITEMS[node.op]], item)
