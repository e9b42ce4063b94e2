"""Adding the types, casts and counts that TensorFlow demands of a node, and that TF.js does without."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from .. import dtypes
from . import limits
from .body import Body, Definitions, attribute, data_inputs, fault, in_order
from .casting import are_castable, common_type
from .schema import Message

# TF.js takes the type of these ops' results from the attribute, whatever the operands' are.
_BINDING_TYPES = (("Fill", "T"), ("OneHot", "T"), ("Range", "Tidx"))
# TF.js has one op for all types, where TensorFlow has another for these.
_OPS_FOR_TYPES = {
    ("RealDiv", dtypes.INT32): "FloorDiv",
    ("Abs", dtypes.CODES["DT_COMPLEX64"]): "ComplexAbs",
    ("Round", dtypes.INT32): "Identity",  # TensorFlow 2.19 rounds every integer to zero.
}


def complete_attributes(body: Body, definitions: Definitions) -> None:
    """What cannot be worked out stays missing, for TensorFlow to report."""
    completion = _Completion(body, definitions)
    constants = {node.name for node in body if node.op == "Const"}  # They are complete already.
    for node in in_order(body, list(body.nodes), constants):
        completion.complete(node)


def check_output_counts(body: Body, definitions: Definitions) -> None:
    """TensorFlow allocates for each output that an attribute claims."""
    counted = {op: _counted(definitions(op)) for op in {node.op for node in body}}
    counts = []
    for node in body:
        for name in counted[node.op]:
            counts.append(attribute(node, name, "i", 0))
            if counts[-1] < 0:
                raise fault(node, f"has a negative {name}")
    limits.check(max(counts, default=0), limits.NODE_OUTPUTS, "inputs or outputs of one node")
    limits.check(sum(counts), limits.ALL_OUTPUTS, "inputs and outputs")


def _counted(definition: Message) -> list[str]:
    return [arg.number_attr for arg in (*definition.input_arg, *definition.output_arg) if arg.number_attr]


class _Argument(NamedTuple):
    """An op's input. Reading these from protobuf for each node would be slow."""

    type: int
    type_attr: str
    number_attr: str
    type_list_attr: str
    is_list: bool


class _Completion:
    """Completes the nodes of one body, each after its inputs."""

    def __init__(self, body: Body, definitions: Definitions) -> None:
        self._body, self._definitions = body, definitions
        self._arguments = cache(self._read_arguments)
        self._allowed = cache(self._read_allowed_types)

    def complete(self, node: Message) -> None:
        arguments = self._arguments(node.op)
        if not arguments or sum(arg.is_list for arg in arguments) > 1:
            return
        types = [type_of(reference, self._body, self._definitions) for reference in data_inputs(node)]
        sharing: dict[str, list[int]] = defaultdict(list)
        end = 0
        for arg in arguments:
            count = max(len(types) - len(arguments) + 1, 0) if arg.is_list else 1
            start, end = end, end + count
            places = [place for place in range(start, min(end, len(types))) if types[place]]
            if arg.number_attr and arg.number_attr not in node.attr:
                node.attr[arg.number_attr].i = count
            if arg.type_attr:
                sharing[arg.type_attr] += places
            elif arg.type:
                self._cast(node, places, types, arg.type)
            elif arg.type_list_attr not in node.attr and len(places) == count:
                node.attr[arg.type_list_attr].list.SetInParent()
                node.attr[arg.type_list_attr].list.type.extend(types[start:end])
        for name, places in sharing.items():
            if places:
                self._share_type(node, name, places, types)

    def _share_type(self, node: Message, name: str, places: list[int], types: list[int]) -> None:
        """Set a type attribute, and cast the operands that it describes."""
        declared = node.attr[name]
        if not (declared.type and (node.op, name) in _BINDING_TYPES):
            operands, allowed = [types[place] for place in places], self._allowed(node.op)[name]
            declared.type = common_type(operands, declared.type, allowed, are_data=name == "T")
        self._cast(node, places, types, declared.type)
        if substitute := _OPS_FOR_TYPES.get((node.op, declared.type)):
            node.op = substitute

    def _read_arguments(self, op: str) -> list[_Argument]:
        return [
            _Argument(
                arg.type,
                arg.type_attr,
                arg.number_attr,
                arg.type_list_attr,
                bool(arg.number_attr or arg.type_list_attr),
            )
            for arg in self._definitions(op).input_arg
        ]

    def _read_allowed_types(self, op: str) -> dict[str, set[int]]:
        return {one.name: set(one.allowed_values.list.type) for one in self._definitions(op).attr}

    def _cast(self, node: Message, places: list[int], types: list[int], wanted: int) -> None:
        for place in places:
            if types[place] != wanted and are_castable(types[place], wanted):
                cast = self._body.add(f"{node.name}/Cast", "Cast", node.input[place])
                cast.attr["SrcT"].type, cast.attr["DstT"].type = types[place], wanted
                node.input[place] = cast.name


def type_of(reference: str, body: Body, definitions: Definitions) -> int:
    """Zero when it is not known."""
    name, *rest = reference.split(":")
    if name in body.arguments:
        return int(body.arguments[name].type)
    node = body.nodes[name]
    definition = definitions(node.op)
    index = int(rest.pop()) if rest and rest[-1].isdigit() else 0
    for arg in definition.output_arg:
        if rest and rest[0] != arg.name and len(definition.output_arg) > 1:
            continue
        if arg.type_list_attr:
            listed = attribute(node, arg.type_list_attr, "list")
            types = listed.type if listed else []
            count, code = len(types), types[index] if index < len(types) else 0
        else:
            count = attribute(node, arg.number_attr, "i", 0) if arg.number_attr else 1
            code = arg.type or attribute(node, arg.type_attr, "type") or _default(definition, arg.type_attr)
        if index < count:
            return int(code)
        index -= max(count, 0)
    return 0


def _default(definition: Message, name: str) -> int:
    return next((one.default_value.type for one in definition.attr if one.name == name), 0)
