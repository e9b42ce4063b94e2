"""Adding the types and counts that TensorFlow demands of a node, and that TF.js does without."""

from collections.abc import Iterator

from . import limits
from .body import Body, Definitions, attribute, data_inputs, fault, node_of
from .schema import Message


def complete_attributes(body: Body, definitions: Definitions) -> None:
    """What cannot be worked out stays missing, for TensorFlow to report."""
    derived = {op: _derived(definitions(op)) for op in {node.op for node in body}}
    waiting = {node.name: node for node in body if not all(name in node.attr for name in derived[node.op])}
    for start in list(waiting):
        path = [_visit(waiting.pop(start))] if start in waiting else []
        while path:
            sources = path[-1][1]
            if source := next((name for name in sources if name in waiting), None):
                path.append(_visit(waiting.pop(source)))
            else:
                _complete(path.pop()[0], body, definitions)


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


def _derived(definition: Message) -> set[str]:
    """The attributes that follow from a node's inputs."""
    names = {name for arg in definition.input_arg for name in (arg.type_attr, arg.number_attr)}
    return {name for name in names | {arg.type_list_attr for arg in definition.input_arg} if name}


def _visit(node: Message) -> tuple[Message, Iterator[str]]:
    return node, map(node_of, data_inputs(node))


def _complete(node: Message, body: Body, definitions: Definitions) -> None:
    arguments = definitions(node.op).input_arg
    types = [_type_of(reference, body, definitions) for reference in data_inputs(node)]
    lists = sum(1 for arg in arguments if arg.number_attr or arg.type_list_attr)
    if lists > 1:
        return
    spare = max(len(types) - len(arguments) + lists, 0)
    for arg in arguments:
        count = spare if arg.number_attr or arg.type_list_attr else 1
        own, types = types[:count], types[count:]
        if arg.number_attr and arg.number_attr not in node.attr:
            node.attr[arg.number_attr].i = count
        if arg.type_attr and arg.type_attr not in node.attr and any(own):
            node.attr[arg.type_attr].type = next(filter(None, own))
        if arg.type_list_attr and arg.type_list_attr not in node.attr and all(own):
            node.attr[arg.type_list_attr].list.SetInParent()
            node.attr[arg.type_list_attr].list.type.extend(own)


def _type_of(reference: str, body: Body, definitions: Definitions) -> int:
    """Zero when it is not known."""
    name, *rest = reference.split(":")
    if name in body.arguments:
        return int(body.arguments[name].type)
    node = body.nodes[name]
    definition = definitions(node.op)
    index = int(rest.pop()) if rest and rest[-1].isdigit() else 0
    for arg in definition.output_arg:
        if rest and rest[0] != arg.name:
            continue
        if arg.type_list_attr:
            listed = attribute(node, arg.type_list_attr, "list")
            types = listed.type if listed else []
            count, code = len(types), types[index] if index < len(types) else 0
        else:
            count = attribute(node, arg.number_attr, "i", 0) if arg.number_attr else 1
            defaults = {one.name: one.default_value.type for one in definition.attr}
            code = arg.type or attribute(node, arg.type_attr, "type", defaults.get(arg.type_attr, 0))
        if index < count:
            return int(code)
        index -= max(count, 0)
    return 0
