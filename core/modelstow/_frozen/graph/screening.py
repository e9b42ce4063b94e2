"""Keeping a graph from touching the machine."""

import re
from collections.abc import Collection, Sequence

from ..._errors import CorruptModelError
from ..._text import listing, quoted
from ..errors import UnsupportedModelError
from .allowed import ALLOWED_OPS
from .body import Definitions
from .functions import function_attributes
from .rewriting import REWRITES
from .schema import Message

_FUNCTION_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.\-/<>]*")
_MOST_LISTED = 200


def screen_ops(graphs: Sequence[Message], library: Definitions, also_allowed: Collection[str]) -> None:
    """Raise one error for all the ops that are refused, or that the library lacks."""
    used: set[str] = set()
    passed: set[str] = set()
    for graph in graphs:
        functions = {function.signature.name for function in graph.library.function}
        for name in functions:
            # TensorFlow might run the op, where we had checked the function.
            if not _FUNCTION_NAME.fullmatch(name) or name in REWRITES or library(name):
                raise CorruptModelError(f"a function cannot be called {quoted(name)}")
        for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
            used |= {node.op for node in nodes} - functions
            passed |= {function.name for node in nodes for function in function_attributes(node)} - functions
    used |= passed
    unknown = {op for op in used if op not in REWRITES and not library(op)}
    refused = {op for op in used - unknown if op not in ALLOWED_OPS and op not in also_allowed}
    problems = []
    if refused:
        problems.append(
            f"ops that are not on the allow-list: {listing(sorted(refused), _MOST_LISTED)} (if you trust the "
            "model, name them in allow_ops, or with --allow-op)"
        )
    if unknown:
        problems.append(f"ops that this TensorFlow does not have: {listing(sorted(unknown), _MOST_LISTED)}")
    if problems:
        raise UnsupportedModelError(f"the model uses {'; and '.join(problems)}", refused | unknown)
    if passed:
        raise CorruptModelError(f"the graph names ops where functions belong: {listing(sorted(passed))}")
