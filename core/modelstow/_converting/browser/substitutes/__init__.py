"""Other ways to say what TF.js lacks, or would compute differently from TensorFlow."""

from ...._frozen.graph.workarounds import channels_last, has_channels_first
from ..routine import Analysis, Routine
from . import arithmetic, arrays, normalizing, products, wasm, windows
from .rewrite import Rewrite

_RULES = arithmetic.RULES | arrays.RULES | normalizing.RULES | products.RULES | wasm.RULES | windows.RULES


def substitute(routine: Routine, analysis: Analysis) -> bool:
    """Return whether any node changed."""
    changed = False
    for node in routine.body:
        if rule := channels_last if has_channels_first(node) else _RULES.get(node.op):
            rule(new := Rewrite(routine, node, analysis))
            changed |= (node.op, node.input) != (new.old.op, new.old.input)
    return changed
