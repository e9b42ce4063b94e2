"""Keeping only the branch that a constant condition takes, such as the one for inference."""

import numpy as np

from ..._frozen.graph.body import change_op, data_inputs, node_of
from ..._frozen.graph.schema import Message
from .reading import splice
from .routine import Routine, reference_to

IFS = ("If", "StatelessIf")


def take_constant_branches(routine: Routine) -> bool:
    """Return whether there were any."""
    decided = False
    dead: set[str] = set()
    for node in routine.body:
        if node.op in IFS and (flag := _flag(routine, node.input[0])) is not None:
            branch = routine.callee(node, "then_branch" if flag else "else_branch")
            splice(routine, node, branch, data_inputs(node)[1:])
            decided = True
        elif node.op == "Switch" and (flag := _flag(routine, node.input[1])) is not None:
            dead.add(reference_to(node.name, int(not flag)))
            change_op(node, "IdentityN", node.input[0], node.input[0])
    if dead:
        _close_merges(routine, dead)
    return decided or bool(dead)


def _flag(routine: Routine, reference: str) -> bool | None:
    value = routine.array(reference)
    return bool(value) if value is not None and value.shape == () else None


def _close_merges(routine: Routine, dead_outputs: set[str]) -> None:
    """In TensorFlow 1, all that follows the unused output of a Switch is dead, up to a Merge."""
    readers, dead_nodes = routine.readers(), set[str]()

    def is_dead(reference: str) -> bool:
        return reference in dead_outputs or node_of(reference) in dead_nodes

    def dies(node: Message) -> bool:
        if node.op != "Merge":
            return any(map(is_dead, node.input))
        entries = [one for one in data_inputs(node) if routine.source(one).op != "NextIteration"]
        return all(map(is_dead, entries))

    waiting = list(map(node_of, dead_outputs))
    while waiting:
        for node in readers[waiting.pop()]:
            if node is not None and node.name not in dead_nodes and dies(node):
                dead_nodes.add(node.name)
                waiting.append(node.name)
    for node in routine.body:
        if node.op == "Merge":
            match [(at, one) for at, one in enumerate(data_inputs(node)) if not is_dead(one)]:
                case [(at, alive)]:
                    change_op(
                        node,
                        "IdentityN",
                        alive,
                        routine.add_constant(f"{node.name}/index", np.array(at, np.int32)),
                    )
