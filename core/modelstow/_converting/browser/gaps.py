"""Refusing a graph that TF.js cannot run, or would run to another result."""

from collections import defaultdict

from ..._frozen.errors import UnsupportedModelError
from ..._frozen.graph.allowed import TFJS_OPS
from ..._frozen.graph.body import attribute
from ..._frozen.graph.schema import Message
from ..._text import listing, quoted
from .routine import Analysis, Routine

# TF.js lists these, but fails on them or ignores their operands.
_BROKEN = {
    *("BitwiseAnd", "FakeQuantWithMinMaxVars", "RandomUniformInt", "TensorListPopBack"),
    *("RaggedGather", "RaggedRange", "RaggedTensorToTensor"),
}
_TABLES = ("HashTable", "LookupTable", "InitializeTable", "Mutable")
_MOST_LISTED = 200


class Gaps:
    """What a model's routines need and TF.js lacks, to be reported all at once."""

    def __init__(self) -> None:
        self._ops: dict[str, set[str]] = defaultdict(set)

    def look_in(self, routine: Routine, analysis: Analysis) -> None:
        for node in routine.body:
            if kind := _gap(node, analysis):
                self._ops[kind].add(node.op)

    def refuse(self) -> None:
        if self._ops:
            problems = [f"{kind}: {listing(sorted(ops), _MOST_LISTED)}" for kind, ops in self._ops.items()]
            raise UnsupportedModelError(
                f"the model uses {'; and '.join(problems)}", set().union(*self._ops.values())
            )


def _gap(node: Message, analysis: Analysis) -> str | None:
    if node.op.startswith(_TABLES):
        return "lookup tables, which convert does not carry (look the values up in JavaScript)"
    if node.op not in TFJS_OPS or node.op in _BROKEN:
        return "ops that TF.js lacks"
    if node.op == "ImageProjectiveTransformV3" and (analysis.shape(node.name) or [None])[0] != 1:
        return "an op that TF.js applies to only the first image of a batch"
    if node.op == "MaxPool" and attribute(node, "padding", "s") == b"EXPLICIT":
        return "explicit padding, which TF.js lacks"
    return None


def require_inputs(routine: Routine) -> None:
    for node in routine.body:
        if (
            node.op == "Placeholder"
            and node.name not in routine.arguments
            and node.name not in routine.values
        ):
            raise UnsupportedModelError(
                f"the outputs depend on {quoted(node.name)}, which is neither an input nor a constant; a "
                "graph model cannot keep state between calls, so make the state an input and an output"
            )
