"""From a model's artifacts to a program for TensorFlow, step by step."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from typing import NamedTuple

from ..._errors import CorruptModelError, UsageError
from ..._format.artifacts import ModelArtifacts, contents_of
from ..._format.limits import TOPOLOGY_BYTES
from ..._format.signature import Signature, read_signature
from .. import dtypes
from . import inlining
from .attributes import clean_attributes
from .body import Body, Definitions, attribute, bodies_of
from .completion import check_output_counts, complete_attributes
from .constants import Constant, match_constants
from .dialect import rewrite_dialect
from .emptiness import guard_against_emptiness
from .functions import drop_unused_functions
from .initializer import INITIALIZE, join_initializer
from .onednn import steer_onednn
from .operands import fit_operands
from .parsing import parse_graph
from .program import Assignment, Program
from .references import qualify_references, repair_references
from .residuals import protect_added_pads, protect_sums, restate_image_shapes
from .rewriting import rewrite_ops
from .schema import Message, OpDef
from .screening import screen_ops
from .spelling import respell_attributes
from .workarounds import replace_unsupported_forms


class CheckedModel(NamedTuple):
    """A model whose ops are allowed, whose references resolve, and whose weights fit their nodes."""

    graphs: list[Message]
    """The main graph, and then the initializer if there is one."""
    parts: list[tuple[Body, Definitions]]
    """The bodies of those graphs and of their functions. The main graph's comes first."""
    signature: Signature
    constants: list[Constant]

    @property
    def bodies(self) -> list[Body]:
        return [body for body, _ in self.parts]


def check_model(
    model: ModelArtifacts, op_definition: Callable[[str], bytes | None], allow_ops: Collection[str]
) -> CheckedModel:
    """The arguments are those of `import_model`."""
    graphs = [parse_graph(model.model_topology)]
    if not graphs[0].node:
        raise CorruptModelError("the graph has no nodes")
    if model.model_initializer:
        graphs.append(parse_graph(model.model_initializer))

    @cache
    def library(op: str) -> Message:
        serialized = op_definition(op)
        return serialized and OpDef.FromString(serialized)

    for graph in graphs:
        drop_unused_functions(graph)
    screen_ops(graphs, library, allow_ops)

    parts: list[tuple[Body, Definitions]] = []
    for graph in graphs:
        definitions = _with_functions(library, graph)
        parts += [(body, definitions) for body in bodies_of(graph)]
    bodies = [body for body, _ in parts]
    for body in bodies:
        repair_references(body)
        clean_attributes(body)
    signature = read_signature(contents_of(model).document, bodies[0].nodes, _is_resource)
    return CheckedModel(graphs, parts, signature, match_constants(bodies, model.weights))


def use_standard_ops(body: Body) -> None:
    """Say in TensorFlow's own ops and attributes what TF.js lets a graph say more freely."""
    respell_attributes(body)
    rewrite_ops(body)
    rewrite_dialect(body)
    fit_operands(body)


def import_model(
    model: ModelArtifacts,
    op_definition: Callable[[str], bytes | None],
    allow_ops: Collection[str] = (),
    *,
    standalone: bool = False,
    cautious: bool = False,
) -> Program:
    """Check and convert a graph model.

    Args:
        model: It is left unchanged.
        op_definition: Gives the library's serialized OpDef for an op, or None.
        allow_ops: Ops to accept beyond the allow-list.
        standalone: Make a GraphDef for other runtimes. It needs no assignments and no initializer, and it
            steers oneDNN only in ways that cost those runtimes nothing.
        cautious: Make the slower program that takes inputs without elements, and keeps every sum.
    """
    checked = check_model(model, op_definition, allow_ops)
    graphs, bodies, signature = checked.graphs, checked.bodies, checked.signature
    main = bodies[0]
    sources = {node.name: list(node.input) for node in main}
    placeholders = {node.name for node in main if node.op in ("Placeholder", "PlaceholderV2")}
    defaults = frozenset(node.name for node in main if node.op == "PlaceholderWithDefault")
    initializer = INITIALIZE if INITIALIZE in main and main.nodes[INITIALIZE].op == "NoOp" else None

    assignments = _place(checked.constants, bodies, standalone)
    vanishing: set[str] = set()
    for body in bodies:
        use_standard_ops(body)
        replace_unsupported_forms(body)
        if standalone:
            protect_added_pads(body)
        else:
            steer_onednn(body)
            vanishing |= protect_sums(body, signature.outputs.values(), everywhere=cautious)
    has_unguarded = not standalone and guard_against_emptiness(bodies, everywhere=cautious)
    if not standalone:
        restate_image_shapes(main)
    for body, definitions in checked.parts:
        complete_attributes(body, definitions)
        qualify_references(body, definitions)
        check_output_counts(body, definitions)
    if model.model_initializer:
        initializer = join_initializer(graphs[0], main, graphs[1], signature.resources, standalone=standalone)
    return Program(
        graphs[0].SerializeToString(deterministic=True),
        signature,
        sources,
        frozenset(placeholders - signature.resources.keys()),
        defaults,
        assignments,
        initializer,
        frozenset(vanishing),
        partial(import_model, model, op_definition, allow_ops, cautious=True)
        if has_unguarded or vanishing
        else None,
    )


def _with_functions(library: Definitions, graph: Message) -> Definitions:
    functions = {function.signature.name: function.signature for function in graph.library.function}
    return lambda op: functions[op] if op in functions else library(op)


def _place(constants: Sequence[Constant], bodies: Sequence[Body], standalone: bool) -> list[Assignment]:
    small, large = (list(constants), []) if standalone else inlining.split(constants, bodies)
    if (size := sum(constant.value.nbytes for constant in small)) > TOPOLOGY_BYTES:
        raise UsageError(f"the weights take {size:,} bytes, and a GraphDef holds less than 2 GiB")
    for constant in small:
        inlining.inline(constant)
    return [inlining.to_variable(constant, number, bodies[0]) for number, constant in enumerate(large)]


def _is_resource(node: Message) -> bool:
    return bool(attribute(node, "dtype", "type") == dtypes.RESOURCE)
