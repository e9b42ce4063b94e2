"""What the verbs give back."""

from dataclasses import dataclass, field
from datetime import datetime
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


@dataclass(frozen=True)
class VersionInfo:
    """One version of a stored model.

    Attributes:
        version: Text that names it.
        label: The name that its save gave to it.
        saved_at: When it was saved, by its writer's clock. None if its writer did not record that.
        current: Whether a load without `version` gives it.
        url: Its manifest. For the current version that is the model's own, which the next save replaces.
    """

    version: str
    label: str | None
    saved_at: datetime | None
    current: bool
    url: str


@dataclass(frozen=True)
class ModelDiff:
    """How one model differs from another. It is false if nothing does.

    Attributes:
        added: The weights that only the second has.
        removed: The weights that only the first has.
        changed: The largest absolute difference of each weight whose spec or stored bytes differ. It is None
            for strings and for a changed shape, and infinite where only one value is NaN.
        parts: What else differs: fields of `ModelArtifacts`, unknown keys of the manifest, and
            `"weight_order"`.
    """

    added: tuple[str, ...]
    removed: tuple[str, ...]
    changed: dict[str, float | None]
    parts: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed or self.parts)
