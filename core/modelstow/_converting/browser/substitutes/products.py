"""Matrix products in the forms that TF.js computes quickly and rightly."""

from collections.abc import Sequence

from ...._frozen.graph.body import attribute
from .rewrite import Rewrite, Rules, Size

type Labels = list[str]


def _einsum(new: Rewrite) -> None:
    """TF.js would multiply every pair of elements before it sums, and reads labels in lower case."""
    given, _, wanted = new.old.attr["equation"].s.decode().replace(" ", "").partition("->")
    terms = [_labels(term, len(new.shape(x))) for term, x in zip(given.split(","), new.operands, strict=True)]
    if any(len(set(term)) < len(term) for term in terms):
        raise new.refusal("a label that one operand has twice")
    result = _labels(wanted, len(new.shape(new.old.name)))
    tensors, sizes = (
        list(new.operands),
        [dict(zip(term, new.sizes(x), strict=True)) for term, x in zip(terms, new.operands, strict=True)],
    )
    for at, term in enumerate(terms):
        needed = {*result, *(terms[1 - at] if len(terms) == 2 else ())}
        if summed := [axis for axis, label in enumerate(term) if label not in needed]:
            tensors[at] = new.apply("Sum", tensors[at], summed)
            sizes[at] = {label: size for label, size in sizes[at].items() if label in needed}
    x, labels = (tensors[0], list(sizes[0])) if len(terms) == 1 else _contract(new, tensors, sizes, result)
    new.finish(new.transpose(x, [labels.index(label) for label in result]))


def _labels(term: str, rank: int) -> Labels:
    """The axes of an ellipsis are numbered from its end, since that is how they broadcast."""
    before, _, after = term.partition("...")
    return [*before, *map(str, range(rank - len(before) - len(after), 0, -1)), *after]


def _contract(
    new: Rewrite, tensors: Sequence[str], sizes: Sequence[dict[str, Size]], result: Labels
) -> tuple[str, Labels]:
    """Multiply two operands as stacks of matrices. `sizes` gives each one's sizes by label, in its order."""
    left, right = sizes
    stack = [label for label in result if label in left and label in right]
    inner = [label for label in left if label in right and label not in result]
    rows, columns = ([label for label in result if label in one and label not in stack] for one in sizes)

    def as_matrices(at: int, first: Labels, second: Labels) -> str:
        own = sizes[at]
        moved = new.transpose(tensors[at], [list(own).index(label) for label in (*stack, *first, *second)])
        if len(first) == len(second) == 1:
            return moved
        sides = [new.product([own[label] for label in side]) for side in (first, second)]
        return new.reshape(moved, [*(own[label] for label in stack), *sides])

    product = new.apply("BatchMatMulV2", as_matrices(0, rows, inner), as_matrices(1, inner, columns))
    labels = [*stack, *rows, *columns]
    if len(rows) != 1 or len(columns) != 1:
        known = {label: left[label] if left.get(label, 1) != 1 else right.get(label, 1) for label in labels}
        product = new.reshape(product, list(known.values()))
    return product, labels


def _batch_product(new: Rewrite) -> None:
    """Use one plain product where that will do, since only that fuses with a bias and is fast everywhere."""
    a, b = new.operands
    flips = [bool(attribute(new.old, name, "b")) for name in ("adj_x", "adj_y")]
    left, right = new.analysis.shape(a), new.analysis.shape(b)
    if left is not None and right is not None and len(right) == 2 and (len(left) == 2 or not flips[0]):
        *outer, inner = new.sizes(a)
        product = new.step("MatMul", a if len(left) == 2 else new.reshape(a, [new.product(outer), inner]), b)
        product.attr["transpose_a"].b, product.attr["transpose_b"].b = flips
        columns = new.sizes(b)[0 if flips[1] else 1]
        new.finish(product.name if len(left) == 2 else new.reshape(product.name, [*outer, columns]))
        return
    if (
        left is not None
        and right is not None
        and not (_repeats_whole(left, right) and _repeats_whole(right, left))
    ):
        stacks = [new.apply("Slice", new.apply("Shape", x), [0], [len(new.shape(x)) - 2]) for x in (a, b)]
        stack = new.apply("BroadcastArgs", *stacks)
        a, b = (
            new.apply("BroadcastTo", x, new.apply("ConcatV2", stack, new.vector(new.sizes(x)[-2:]), 0))
            for x in (a, b)
        )
    new.step("BatchMatMulV2", a, b, last=True, keep=("adj_x", "adj_y"))


def _repeats_whole(own: tuple[int | None, ...], other: tuple[int | None, ...]) -> bool:
    """TF.js broadcasts a stack of matrices by cycling through it, which is right for few shapes."""
    if all(size == 1 for size in own[:-2]):
        return True
    padded = (*[1] * (len(other) - len(own)), *own[:-2])
    return not any(
        size == 1 and wanted != 1 for size, wanted in zip(padded[::-1], other[-3::-1], strict=False)
    )


RULES: Rules = {
    **dict.fromkeys(["BatchMatMulV2", "BatchMatMulV3"], _batch_product),
    "Einsum": _einsum,
}
