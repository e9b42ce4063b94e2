"""The passes, in their order."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..._errors import UsageError
from ..._format.artifacts import ModelArtifacts
from ..._frozen.binding.graph import op_definition
from ..._frozen.errors import UnsupportedModelError
from ..._frozen.graph.body import node_of
from ..._frozen.graph.importer import CheckedModel, check_model
from ..._frozen.graph.schema import Message
from ..._text import listing
from .calls import return_what_tfjs_would_free, separate_results, tell_callees
from .fusing import fuse
from .gaps import Gaps, require_inputs
from .nesting import wait_as_tfjs_can
from .reading import Reader
from .retyping import has_halves, use_types_of_tfjs
from .routine import Analysis, Routine
from .simplifying import simplify
from .substitutes import substitute
from .writing import graph_model


class Compiled(NamedTuple):
    """A graph model for TF.js."""

    model: ModelArtifacts
    had_halves: bool
    """Whether the original computed with floats of 16 bits, and so less exactly than this does."""


def compile_for_tfjs(
    model: ModelArtifacts, allow_ops: Collection[str], chosen: Sequence[str] | None
) -> Compiled:
    """`chosen` are the outputs to keep, or None for all. Nothing runs before the ops have been screened."""
    if model.model_initializer:
        raise UnsupportedModelError(
            "the model fills lookup tables, which convert does not carry; if TF.js runs it already, use copy"
        )
    checked = check_model(model, op_definition, allow_ops)
    inputs, outputs = _ends(checked, chosen)
    main = Reader(checked).main(list(inputs.values()), list(outputs.values()))
    if checked.signature.guessed_outputs:  # Freezing a loop leaves placeholders behind that nothing needs.
        needed = {node.name for node in main.behind(main.results)}
        inputs = {key: name for key, name in inputs.items() if node_of(name) in needed}
        main.arguments = [name for name in main.arguments if name in needed]
    main.tidy()
    had_halves = any(map(has_halves, main.family()))
    for routine in main.family():
        use_types_of_tfjs(routine)
    gaps = Gaps()
    analysis = _translate(main, gaps)
    gaps.refuse()
    require_inputs(main)
    input_ports = dict(zip(inputs, map(analysis.port, main.arguments), strict=True))
    output_ports = dict(zip(outputs, map(analysis.port, main.results), strict=True))
    _finish(main)
    return Compiled(graph_model(main, input_ports, output_ports), had_halves)


def _ends(model: CheckedModel, chosen: Sequence[str] | None) -> tuple[Mapping[str, str], Mapping[str, str]]:
    """Without a signature, a placeholder keeps its default, and an output is whatever gives a value."""
    (main, definitions), signature = model.parts[0], model.signature
    inputs, outputs = signature.inputs, signature.outputs
    if signature.guessed_outputs:
        inputs = {
            key: name
            for key, name in inputs.items()
            if main.nodes[node_of(name)].op != "PlaceholderWithDefault"
        }
        ops = {key: definitions(main.nodes[name].op) for key, name in outputs.items()}
        outputs = {key: name for key, name in outputs.items() if not ops[key] or ops[key].output_arg}
    if chosen is not None:
        unknown = [
            key
            for key in chosen
            if key not in outputs and not (signature.guessed_outputs and node_of(key) in main.nodes)
        ]
        if unknown:
            raise UsageError(
                f"the model has no output {listing(unknown)}; its outputs are {listing(outputs)}"
            )
        outputs = {key: outputs.get(key, key) for key in chosen}
    if not outputs:
        raise UsageError("the model has no default outputs; name some with outputs=")
    return inputs, outputs


def _translate(routine: Routine, gaps: Gaps) -> Analysis:
    """Bring a routine, and all that it calls, down to the ops of TF.js."""
    analysis = simplify(routine)
    while substitute(routine, analysis):
        analysis = simplify(routine)
    if routine.callees:
        tell_callees(routine, analysis)
        analysis = simplify(routine)
    gaps.look_in(routine, analysis)
    for callee in routine.callees.values():
        _translate(callee, gaps)
    return analysis


def _finish(routine: Routine) -> None:
    analysis = routine.analyse()
    for node in routine.body:
        _spell_out_defaults(node, routine)
    fuse(routine, analysis)
    wait_as_tfjs_can(routine.body)
    for callee in routine.callees.values():
        _finish(callee)
    return_what_tfjs_would_free(routine)
    for callee in routine.callees.values():
        separate_results(callee)


def _spell_out_defaults(node: Message, routine: Routine) -> None:
    """TF.js has other defaults for some attributes, and none for others."""
    for declared in routine.definitions(node.op).attr:
        if declared.name not in node.attr and declared.HasField("default_value"):
            node.attr[declared.name].CopyFrom(declared.default_value)
