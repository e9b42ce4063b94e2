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
        version: Text that names the new version. None if an IO handler took the model.
        label: The new version's label.
        reused: The shards that were already there, and were not sent again.
        carried: The files beside the model that went with it.
        left: The other files in the source's folder, if it can be listed.
    """

    url: str | None
    weight_bytes: int
    shards: tuple[str, ...] = field(default=(), repr=False)
    quantized: tuple[QuantizedWeight, ...] = field(default=(), repr=False)
    response: Any = field(default=None, repr=False)
    version: str | None = None
    label: str | None = None
    reused: tuple[str, ...] = field(default=(), repr=False)
    carried: tuple[str, ...] = field(default=(), repr=False)
    left: tuple[str, ...] = field(default=(), repr=False)
