"""What a save gives back."""

from dataclasses import dataclass, field
from typing import Any

from .._format.quantization import QuantizedWeight


@dataclass(frozen=True)
class SaveResult:
    """What a save wrote.

    Attributes:
        url: The manifest's URL, or the one that an IO handler was opened with. None for a handler object.
        weight_bytes: The stored size of all weights.
        shards: The shards' names. Empty if an IO handler took the model.
        quantized: The size and error of each weight that this save quantized.
        response: Whatever an IO handler's `save` returned.
    """

    url: str | None
    weight_bytes: int
    shards: tuple[str, ...] = field(default=(), repr=False)
    quantized: tuple[QuantizedWeight, ...] = field(default=(), repr=False)
    response: Any = field(default=None, repr=False)
