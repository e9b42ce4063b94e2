"""Replacing one node with several, knowing the shapes of its operands."""

import math
from collections.abc import Callable, Sequence

from ...._frozen import dtypes
from ...._frozen.errors import UnsupportedModelError
from ...._frozen.graph.body import data_inputs
from ...._frozen.graph.expansion import Expansion
from ...._frozen.graph.schema import Message
from ...._text import quoted
from ..routine import Analysis, Routine

type Size = int | str
"""A number, or a tensor that holds it as a vector of one."""
type Operand = str | int | Sequence[int] | Sequence[Sequence[int]]
type Rules = dict[str, Callable[[Rewrite], None]]
"""What looks at the nodes of each op. It leaves alone one that is right as it is."""


class Rewrite(Expansion):
    """An Expansion in a routine. Shapes are known only for the tensors that were there before it."""

    def __init__(self, routine: Routine, node: Message, analysis: Analysis) -> None:
        super().__init__(routine.body, node)
        self.routine, self.analysis = routine, analysis
        self.operands = data_inputs(node)

    def apply(self, op: str, *operands: Operand) -> str:
        """Add a node. An operand that is not a reference becomes a constant of integers."""
        anchor = self.operands[0]
        inputs = [one if isinstance(one, str) else self.integers(one, anchor) for one in operands]
        return str(self.step(op, *inputs).name)

    def finish(self, result: str) -> None:
        self.step("Identity", result, last=True)

    def number(self, value: float) -> str:
        """A scalar of the type of the node's result."""
        return self.cast(self.fraction(value, self.operands[0]), self.dtype)

    def cast(self, x: str, dtype: int) -> str:
        node = self.step("Cast", x)
        node.attr["DstT"].type = dtype
        return str(node.name)

    @property
    def dtype(self) -> int:
        """That of the node's result."""
        return self.analysis.port(self.old.name).dtype

    @property
    def gives_integers(self) -> bool:
        return "int" in dtypes.name_of(self.dtype)

    def shape(self, x: str) -> tuple[int | None, ...]:
        if (shape := self.analysis.shape(x)) is None:
            raise self.refusal("an operand whose rank is not known")
        return shape

    def sizes(self, x: str) -> list[Size]:
        shape = self.shape(x)
        whole = self.apply("Shape", x)
        return [
            self.apply("Slice", whole, [at], [1]) if size is None else size for at, size in enumerate(shape)
        ]

    def product(self, sizes: Sequence[Size]) -> Size:
        total: Size = math.prod(size for size in sizes if isinstance(size, int))
        for size in sizes:
            if isinstance(size, str):
                total = size if total == 1 else self.apply("Mul", size, total)
        return total

    def vector(self, sizes: Sequence[Size]) -> Operand:
        if len(numbers := [size for size in sizes if isinstance(size, int)]) == len(sizes):
            return numbers
        parts = [size if isinstance(size, str) else [size] for size in sizes]
        return self.apply("ConcatV2", *parts, 0) if len(parts) > 1 else parts[0]

    def reshape(self, x: str, sizes: Sequence[Size]) -> str:
        if sum(isinstance(size, str) for size in sizes) == 1 and 0 not in sizes:
            sizes = [-1 if isinstance(size, str) else size for size in sizes]
        return self.apply("Reshape", x, self.vector(sizes))

    def transpose(self, x: str, order: Sequence[int]) -> str:
        return x if list(order) == sorted(order) else self.apply("Transpose", x, order)

    def refusal(self, what: str) -> UnsupportedModelError:
        return UnsupportedModelError(
            f"TF.js cannot run {self.old.op} with {what}, as in the node {quoted(self.old.name)}",
            [self.old.op],
        )
