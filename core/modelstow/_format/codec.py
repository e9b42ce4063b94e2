"""Weights to bytes and back, as `tf.io.encodeWeights` and `decodeWeights` do it."""

from collections.abc import Mapping, Sequence
from typing import Any

from .buffers import Bytes
from .coercion import Tensor
from .dequantization import values_of
from .group import Group
from .quantization import Quantize, choose_dtypes, quantize as quantize_group
from .specs import Spec


def encode_weights(
    weights: Mapping[str, Any], *, group: str | None = None, quantize: Quantize | None = None
) -> tuple[bytes, list[Spec]]:
    """Return the bytes of some weights, and the specs that describe them.

    Args:
        weights: Arrays, `StringTensor`s or lists, by name. A dtype that the format lacks is converted
            if every value survives exactly, and is an error otherwise.
        group: TF.js's label for these weights: `"model"` or `"optimizer"`.
        quantize: As in `save`.
    """
    encoded, _ = quantize_group(
        Group.from_values(weights, borrow=True), choose_dtypes(quantize, list(weights))
    )
    specs = encoded.specs if group is None else [{**spec, "group": group} for spec in encoded.specs]
    chunks = encoded.chunks()
    if len(chunks) == 1 and type(owner := chunks[0].obj) is bytes and len(owner) == len(chunks[0]):
        return owner, specs
    return b"".join(chunks), specs


def decode_weights(data: Bytes | Sequence[Bytes], specs: Sequence[Spec]) -> dict[str, Tensor]:
    """Return the read-only arrays and `StringTensor`s in `data`, by name.

    `data` is a buffer, or a list of buffers that are read as one. Arrays are views of a single buffer,
    unless they are misaligned or quantized.

    Raises:
        CorruptModelError: The specs are invalid, or the bytes are too few or too many.
    """
    return values_of([Group.from_bytes(data, specs)])
