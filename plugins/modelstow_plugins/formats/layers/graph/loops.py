"""A loop over the steps of a sequence."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .shapes import gather, known, shape_of, sizes_of
from .tensor import FLOAT, INT, Node, Tensor, as_tensor, op

LIST = np.dtype("O")
"""Stands for the type of a TensorList."""

type Step = Callable[[list[Tensor], list[Tensor]], list[Tensor]]


class Function(NamedTuple):
    """A part of a graph that a node calls."""

    arguments: Sequence[Tensor]
    results: Sequence[Tensor]


def scan(step: Step, sequences: Sequence[Tensor], start: Sequence[Tensor], *, record: bool) -> list[Tensor]:
    """Repeat `carried = step(items, carried)` along the first axis of the sequences.

    Returns the last carried values. With `record`, one more follows: the first of them, from every step.
    """
    count = sizes_of(sequences[0])[0]
    item_shape = shape_of(start[0])
    records = [op("TensorListReserve", [item_shape, count], LIST, (), element_dtype=FLOAT)] if record else []
    initial = [as_tensor(0), as_tensor(count), *sequences, *start, *records]
    arguments = [Tensor(Node("Argument"), value.dtype, value.shape) for value in initial]

    at, limit, *rest = arguments
    whole, carried = rest[: len(sequences)], rest[len(sequences) :][: len(start)]
    updated = step([gather(sequence, at, 0) for sequence in whole], carried)
    if record:
        updated = [
            *updated,
            op("TensorListSetItem", [rest[-1], at, updated[0]], LIST, (), element_dtype=FLOAT),
        ]

    loop = op(
        "StatelessWhile",
        initial,
        INT,
        (),
        T=[value.dtype for value in initial],
        cond=Function(arguments, [at.op("Less", limit)]),
        body=Function(arguments, [at + 1, limit, *whole, *updated]),
    ).node
    ends = [Tensor(loop, value.dtype, value.shape, index) for index, value in enumerate(initial)]
    ends = ends[2 + len(sequences) :]
    if record:
        shape = (*known([count]), *start[0].shape)
        length = count if isinstance(count, int) else -1
        ends[-1] = op(
            "TensorListStack", [ends[-1], item_shape], FLOAT, shape, element_dtype=FLOAT, num_elements=length
        )
    return ends
