"""Making every input name something that exists."""

import re

from ..._errors import CorruptModelError
from ..._text import quoted
from .body import Body, Definitions, node_of

_IN_GRAPH = re.compile(r"\^[^:]+|[^:^]+(:[0-9]{1,6})?")
_IN_FUNCTION = re.compile(r"\^[^:]+|[^:^]+(:\w+)?(:[0-9]{1,6})?", re.ASCII)


def repair_references(body: Body) -> None:
    """The converter prefixes a function's constants, but misses some references and hits others."""
    prefix = f"{body.function.signature.name}/" if body.function else ""
    pattern = _IN_FUNCTION if body.function else _IN_GRAPH

    def repair(reference: str) -> str:
        if not pattern.fullmatch(reference):
            raise CorruptModelError(f"the graph has the malformed input {quoted(reference)}")
        name = found = node_of(reference)
        while found not in body and prefix and found.startswith(prefix):
            found = found.removeprefix(prefix)
        if found not in body and (found := prefix + name) not in body:
            raise CorruptModelError(f"the graph uses the node {quoted(name)}, but does not define it")
        return reference.replace(name, found, 1)

    body.rename_inputs(repair)


def qualify_references(body: Body, definitions: Definitions) -> None:
    """In a function an input is `node:output:index`, and a rewritten node's output has a new name."""

    def qualify(reference: str) -> str:
        name, *rest = reference.split(":")
        if name not in body.nodes:
            return reference
        definition = definitions(body.nodes[name].op)
        if definition is None or len(definition.output_arg) != 1:
            return reference
        index = rest[-1] if rest and rest[-1].isdigit() else "0"
        return f"{name}:{definition.output_arg[0].name}:{index}"

    if body.function:
        body.rename_inputs(qualify)
