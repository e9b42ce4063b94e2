"""The branches and loops of TensorFlow 1, which are only patterns of nodes."""

from collections import defaultdict
from functools import cache

from ..._frozen.graph import limits
from ..._frozen.graph.body import Body, control_inputs, data_inputs, node_of
from ..._frozen.graph.schema import Message
from ..._frozen.graph.shapes import origin_of


def nested_nodes(body: Body) -> set[str]:
    """Those that are inside a branch or a loop."""
    waiting = [(node, 0) for node in body if node.op in ("Switch", "Enter")]
    readers = defaultdict(list)
    for node in body if waiting else ():
        for reference in node.input:
            readers[node_of(reference)].append(node)
    depths: dict[str, int] = {}
    while waiting:
        node, outer = waiting.pop()
        if (depth := outer + _levels_entered(body, node)) > depths.get(node.name, 0):
            limits.check(depth, limits.CALL_DEPTH, "nested branches and loops")
            depths[node.name] = depth
            waiting += [(reader, depth) for reader in readers[node.name]]
    return set(depths)


def _levels_entered(body: Body, node: Message) -> int:
    """A loop has a Switch and a Merge too, but its Enter and its Exit are what count."""
    if node.op in ("Switch", "Merge"):
        sources = [origin_of(body, one) for one in data_inputs(node)]
        if any(source is not None and source.op in ("LoopCond", "NextIteration") for source in sources):
            return 0
    return {"Enter": 1, "Switch": 1, "Exit": -1, "Merge": -1}.get(node.op, 0)


def wait_as_tfjs_can(body: Body) -> None:
    """TF.js takes a control input for the first output of a node, and for one more operand.

    A Switch may have no first output, and another operand changes such ops as ConcatV2.
    """

    @cache
    def awaited(reference: str) -> str:
        node = body.nodes[node_of(reference)]
        return (
            f"^{body.add(f'{node.name}/flag', 'Identity', node.input[1]).name}"
            if node.op == "Switch"
            else reference
        )

    for node in body:
        inputs, controls = data_inputs(node), list(map(awaited, control_inputs(node)))
        if inputs and controls and node.op not in ("Identity", "Merge"):
            inputs[0], controls = body.add(f"{node.name}/wait", "Identity", inputs[0], *controls).name, []
        node.input[:] = [*inputs, *controls]
