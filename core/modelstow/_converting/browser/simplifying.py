"""Doing ahead of time whatever does not depend on a model's inputs."""

import math

import numpy as np

from ..._format.buffers import Array
from ..._frozen import dtypes
from ..._frozen.binding.graph import Port
from ..._frozen.binding.session import Session, Step
from ..._frozen.graph.body import attribute, change_op, control_inputs, data_inputs, node_of
from ..._frozen.graph.schema import Message
from ..._frozen.graph.shapes import origin_of
from .branches import take_constant_branches
from .routine import SMALL, Analysis, Routine, graph_of

_PASSING_ON = (
    "StopGradient",
    "PreventGradient",
    "Snapshot",
    "DeepCopy",
    "CheckNumerics",
    "CheckNumericsV2",
    "EnsureShape",
)
_NEVER_FOLDED = ("Placeholder", "Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond")
_NEUTRAL = {"Add": 0, "AddV2": 0, "Sub": 0, "Mul": 1, "RealDiv": 1}
_MOST_ROUNDS = 50


def simplify(routine: Routine) -> Analysis:
    """Each round may show TensorFlow more shapes, and so leave more to do."""
    for _ in range(_MOST_ROUNDS):
        analysis = routine.analyse()
        shortened = [_shorten(routine, node, analysis) for node in routine.body]
        if not (any(shortened) or _fold_constants(routine, analysis) or take_constant_branches(routine)):
            return analysis
    return routine.analyse()


def _shorten(routine: Routine, node: Message, analysis: Analysis) -> bool:
    """Replace a node whose result its operands' shapes and constants give away. Return whether it was."""
    inputs = data_inputs(node)
    if node.op == "Assert":  # TF.js lacks it, and only a TensorFlow 1 branch still waits for it.
        change_op(node, "NoOp", *(f"^{node_of(one)}" for one in inputs))
    elif node.op == "PlaceholderWithDefault" and node.name not in routine.arguments:
        change_op(node, "Identity", *inputs)
    elif inputs and (same := _same_as(routine, node, analysis)) is not None:
        change_op(node, "Identity", same)
    elif inputs and (known := _known_sizes(routine, node, analysis)) is not None:
        node.input.append(f"^{node_of(inputs[0])}")
        routine.make_constant(node, np.asarray(known, dtypes.NUMPY[analysis.port(node.name).dtype]))
    else:
        return node.op == "Reshape" and _fix_target_shape(routine, node, analysis)
    return True


def _same_as(routine: Routine, node: Message, analysis: Analysis) -> str | None:
    """The operand that a node only passes on."""
    first, *others = data_inputs(node)
    if node.op in _PASSING_ON or (node.op == "Cast" and node.attr["SrcT"].type == node.attr["DstT"].type):
        return first
    if node.op == "Reshape" and _keeps_shape(node, analysis):
        return first
    if node.op == "Transpose" and (order := routine.array(others[0])) is not None:
        return first if order.tolist() == list(range(order.size)) else None
    if node.op in _NEUTRAL:
        orders = [(first, others[0]), (others[0], first)]
        for operand, other in orders[:1] if node.op in ("Sub", "RealDiv") else orders:
            value = routine.array(other)
            if value is not None and value.shape == () and value == _NEUTRAL[node.op]:
                return operand
    return None


def _keeps_shape(reshape: Message, analysis: Analysis) -> bool:
    shape = analysis.shape(reshape.input[0])
    return (
        shape is not None
        and shape == analysis.shape(reshape.name)
        and shape.count(None) < 2
        and 0 not in shape
    )


def _known_sizes(routine: Routine, node: Message, analysis: Analysis) -> object:
    """The value of a node that asks for sizes which are fixed, such as all but the batch's."""
    if node.op in ("Shape", "Size", "Rank"):
        shape = analysis.shape(node.input[0])
        if shape is None or (node.op != "Rank" and None in shape):
            return None
        return {"Shape": shape, "Size": math.prod(size or 0 for size in shape), "Rank": len(shape)}[node.op]
    if node.op not in ("StridedSlice", "GatherV2") or (source := routine.source(node.input[0])).op != "Shape":
        return None
    if (shape := analysis.shape(source.input[0])) is None or (picked := _picked(routine, node)) is None:
        return None
    sizes = np.array([-1 if size is None else size for size in shape], int)[picked]
    return sizes if np.all(sizes >= 0) else None


def _picked(routine: Routine, node: Message) -> int | slice | Array | None:
    """What a node takes from a vector, as an index for numpy. None if that is not known."""
    bounds = [routine.array(one) for one in data_inputs(node)[1:]]
    if node.op == "GatherV2":
        return bounds[0]
    numbers = [int(one[0]) for one in bounds if one is not None and one.shape == (1,)]
    if len(numbers) != 3 or _flag(node, "ellipsis_mask") or _flag(node, "new_axis_mask"):
        return None
    start, stop, step = numbers
    if _flag(node, "shrink_axis_mask"):
        return start
    return slice(
        None if _flag(node, "begin_mask") else start, None if _flag(node, "end_mask") else stop, step
    )


def _flag(node: Message, name: str) -> bool:
    return bool(attribute(node, name, "i", 0) & 1)


def _fix_target_shape(routine: Routine, reshape: Message, analysis: Analysis) -> bool:
    """With one size unknown, -1 stands for it. TF.js then need not wait for the GPU to read a shape back."""
    shape, old = analysis.shape(reshape.name), reshape.input[1]
    if shape is None or shape.count(None) > 1 or 0 in shape or _is_constant(routine, old):
        return False
    sizes = np.array([size or -1 for size in shape], dtypes.NUMPY[analysis.port(old).dtype])
    reshape.input[1] = routine.add_constant(f"{reshape.name}/shape", sizes)
    routine.source(reshape.input[1]).input.append(f"^{node_of(reshape.input[0])}")
    return True


def _is_constant(routine: Routine, reference: str) -> bool:
    """In a TensorFlow 1 branch or loop, a constant is behind an Identity."""
    origin = origin_of(routine.body, reference)
    return origin is not None and origin.name in routine.values


def _fold_constants(routine: Routine, analysis: Analysis) -> bool:
    """Have TensorFlow compute the nodes that depend on constants alone. Return whether there were any."""
    constant = set(routine.values)
    folded = []
    for node in routine.ordered():
        if node.name in constant or control_inputs(node) or not constant.issuperset(map(node_of, node.input)):
            continue
        if node.op == "Const" or _is_worth_folding(routine, node, analysis):
            folded.append(node)
            constant.add(node.name)
    if not folded:
        return False
    readers, names = routine.readers(), {node.name for node in folded}
    ends = [
        node for node in folded if any(one is None or one.name not in names for one in readers[node.name])
    ]
    _compute(routine, ends, analysis)
    return True


def _is_worth_folding(routine: Routine, node: Message, analysis: Analysis) -> bool:
    """A result that is larger than its operands, such as that of a Fill, would only lengthen the download."""
    if node.op.startswith(_NEVER_FOLDED) or routine.definitions(node.op).is_stateful or not node.input:
        return False
    outputs = analysis.outputs_of(node)
    has_function = any(value.HasField("func") for value in node.attr.values())
    if has_function or not all(port.dtype in dtypes.NUMPY or port.dtype == dtypes.STRING for port in outputs):
        return False
    return sum(map(_count, outputs)) <= max(SMALL, sum(_count(analysis.port(one)) for one in node.input))


def _count(port: Port) -> int:
    return math.prod(size or 1 for size in port.shape or ())


def _compute(routine: Routine, nodes: list[Message], analysis: Analysis) -> None:
    needed = routine.behind(node.name for node in nodes)
    large = [node.name for node in needed if node.op == "Placeholder"]
    graph, outputs = graph_of(needed), [analysis.outputs_of(node) for node in nodes]
    step = Step(graph, list(map(analysis.port, large)), [port for ports in outputs for port in ports])
    values = iter(Session(graph).run(step, [routine.values[name] for name in large]))
    for node, ports in zip(nodes, outputs, strict=True):
        if len(ports) == 1:
            routine.make_constant(node, next(values))
        else:
            parts = [routine.add_constant(f"{node.name}/{port.index}", next(values)) for port in ports]
            change_op(node, "IdentityN", *parts)
