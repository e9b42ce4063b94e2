"""From a checked model to routines, with every plain call replaced by the nodes of its function."""

import re
from collections.abc import Sequence
from itertools import count

from ..._errors import CorruptModelError
from ..._frozen.graph.body import Body, attribute, change_op, control_inputs, data_inputs, node_of, renamed
from ..._frozen.graph.completion import complete_attributes
from ..._frozen.graph.functions import CALL_OPS, function_attributes
from ..._frozen.graph.importer import CheckedModel, use_standard_ops
from ..._frozen.graph.inlining import inline
from ..._frozen.graph.schema import Message
from ..._text import quoted
from .routine import SMALL, Routine, reference_to


class Reader:
    """Makes the routines of one model."""

    def __init__(self, model: CheckedModel) -> None:
        self._main, self._definitions = model.parts[0]
        self._functions = {body.function.signature.name: body for body in model.bodies if body.function}
        self._values = {(constant.body, constant.node.name): constant.value for constant in model.constants}
        self._numbers = count(1)
        for constant in model.constants:
            if constant.value.size <= SMALL:
                inline(constant)
        for body in model.bodies:
            use_standard_ops(body)
            complete_attributes(body, self._definitions)

    def main(self, inputs: Sequence[str], outputs: Sequence[str]) -> Routine:
        routine = self._copy(self._main)
        routine.arguments = [node_of(name) for name in inputs]
        routine.results = [self._flat(self._main, name) for name in outputs]
        return routine

    def _function(self, name: str) -> Routine:
        body = self._functions[name]
        function: Message = body.function
        routine = self._copy(body)
        routine.arguments = list(body.arguments)
        names = [result.name for result in function.signature.output_arg]
        if missing := set(names) - set(function.ret):
            raise CorruptModelError(f"the function {quoted(name)} does not give {quoted(min(missing))}")
        routine.results = [self._flat(body, function.ret[result]) for result in names]
        return routine

    def _copy(self, body: Body) -> Routine:
        routine = Routine(self._definitions)
        for name, argument in body.arguments.items():
            routine.body.add(name, "Placeholder").attr["dtype"].type = argument.type
        for node in body:
            copy = routine.body.add(
                _legal(node.name), node.op, *(self._flat(body, one) for one in node.input)
            )
            if (value := self._values.get((body, node.name))) is not None:
                routine.make_constant(copy, value)
            else:
                copy.MergeFrom(type(node)(attr=node.attr))
        for node in routine.body:
            if node.op in CALL_OPS or node.op in self._functions:
                name = node.attr["f"].func.name if node.op in CALL_OPS else node.op
                splice(routine, node, self._function(name), data_inputs(node))
                continue
            for function in function_attributes(node):
                callee, function.name = self._function(function.name), f"function_{next(self._numbers)}"
                routine.callees[function.name] = callee
        return routine

    def _flat(self, body: Body, reference: str) -> str:
        """Turn a function's `node:indices:0` into `node:1`, since TF.js reads only the number."""
        name, *port = reference.split(":")
        index = int(port.pop()) if port and port[-1].isdigit() else 0
        if port and name in body.nodes:
            node = body.nodes[name]
            for output in self._definitions(node.op).output_arg[:-1]:
                if output.name == port[0]:
                    break
                index += _count_of(node, output)
        return reference_to(_legal(name), index)


def _legal(name: str) -> str:
    """Only in a function may a name begin with an underscore."""
    return re.sub(r"^(\^?)_", r"\1._", name)


def _count_of(node: Message, output: Message) -> int:
    if output.type_list_attr:
        return len(node.attr[output.type_list_attr].list.type)
    return int(attribute(node, output.number_attr, "i", 0)) if output.number_attr else 1


def splice(routine: Routine, call: Message, callee: Routine, arguments: Sequence[str]) -> None:
    """Put the nodes of a function in the place of a call."""
    if len(arguments) != len(callee.arguments):
        raise CorruptModelError(f"node {quoted(call.name)} has the wrong number of inputs for its function")
    waits = control_inputs(call)
    copies = {node.name: routine.body.add(node.name, node.op) for node in callee.body}
    names = {name: copy.name for name, copy in copies.items()}
    for node in callee.body:
        inputs = [renamed(one, names) for one in node.input]
        copies[node.name].MergeFrom(type(node)(input=inputs or waits, attr=node.attr))
    for name, argument in zip(callee.arguments, arguments, strict=True):
        change_op(copies[name], "Identity", argument)
    routine.values |= {copies[name].name: value for name, value in callee.values.items()}
    routine.callees |= callee.callees
    change_op(call, "IdentityN", *(renamed(one, names) for one in callee.results))
