"""What a manifest tells about a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .._text import Url
from .artifacts import ModelArtifacts, contents_of
from .jsontext import with_all_resolved
from .manifest import Manifest, ManifestGroup, signature_in
from .outline import LayerInfo, Outline, TensorInfo
from .specs import as_tfjs_reads, check_specs


@dataclass(frozen=True, slots=True)
class WeightInfo:
    """One weight, as the manifest describes it.

    Attributes:
        name: The weight's name.
        shape: Its shape.
        dtype: Its dtype once loaded.
        quantization: The dtype in which it is stored, if it is quantized.
        stored_bytes: Its stored size. None for strings whose size the writer did not record.
    """

    name: str
    shape: tuple[int, ...]
    dtype: str
    quantization: str | None
    stored_bytes: int | None


@dataclass(frozen=True)
class ModelInfo:
    """A stored model, without its weights' values.

    Attributes:
        url: The file that names the model: its manifest, or a legacy `.pb`.
        format: `"layers-model"`, `"graph-model"` or None.
        generated_by: The framework that made the model.
        converted_by: The converter that wrote it.
        topology: `"json"`, `"binary"`, or None for a model of weights alone.
        signature: A graph model's inputs and outputs.
        weights: The weights, in stored order.
        shards: The shards' paths, in order.
        stored_bytes: The stored size of all weights, or None if some size is unknown.
        checksummed: Whether every shard has checksums.
        version: Text that names this manifest. None if the model has none.
        label: The name that its save gave to this version.
        user_defined_metadata: Any JSON.
        inputs: The model's inputs, as far as a JSON topology tells them. Only `inspect` fills this in, and
            the next two.
        outputs: Its outputs.
        layers: A layers model's layers, those of nested models too.
    """

    url: str
    format: str | None
    generated_by: str | None
    converted_by: str | None
    topology: Literal["json", "binary"] | None
    signature: dict[str, Any] | None = field(repr=False)
    weights: tuple[WeightInfo, ...] = field(repr=False)
    shards: tuple[str, ...] = field(repr=False)
    stored_bytes: int | None
    checksummed: bool
    version: str | None = None
    label: str | None = None
    user_defined_metadata: Any = field(default=None, repr=False)
    inputs: tuple[TensorInfo, ...] = field(default=(), repr=False, compare=False)
    outputs: tuple[TensorInfo, ...] = field(default=(), repr=False, compare=False)
    layers: tuple[LayerInfo, ...] = field(default=(), repr=False, compare=False)


type Outliner = Callable[[dict[str, Any], Sequence[WeightInfo]], Outline]
"""Takes the keys of model.json, and the weights."""


def describe(
    url: str, manifest: Manifest, version: str | None, outliner: Outliner | None, *, binary_topology: bool
) -> ModelInfo:
    weights = []
    for group in manifest.groups:
        sizes: Sequence[int | None] = group.tensor_sizes or [layout.nbytes for layout in group.layouts]
        for spec, layout, size in zip(group.specs, group.layouts, sizes, strict=True):
            quantization = spec["quantization"]["dtype"] if layout.quantized else None
            weights.append(WeightInfo(spec["name"], layout.shape, layout.dtype, quantization, size))
    known = [weight.stored_bytes for weight in weights if weight.stored_bytes is not None]
    document = manifest.document
    has_json = document.get("modelTopology") is not None
    return ModelInfo(
        url=url,
        format=document.get("format"),
        generated_by=document.get("generatedBy"),
        converted_by=document.get("convertedBy"),
        topology="binary" if binary_topology else "json" if has_json else None,
        signature=signature_in(document),
        weights=tuple(weights),
        shards=tuple(Url(path) if "?" in path else path for group in manifest.groups for path in group.paths),
        stored_bytes=sum(known) if len(known) == len(weights) else None,
        checksummed=bool(manifest.groups) and all(group.checksums is not None for group in manifest.groups),
        version=version,
        label=manifest.record.label,
        user_defined_metadata=document.get("userDefinedMetadata"),
        **(outliner(with_all_resolved(document), weights) if outliner else Outline())._asdict(),
    )


def describe_loaded(url: str, model: ModelArtifacts, outliner: Outliner | None = None) -> ModelInfo:
    """Describe a model in memory, which has no shards."""
    document, groups, _ = contents_of(model)
    entries = []
    for group in groups:
        specs, layouts = check_specs(list(map(as_tfjs_reads, group.specs)))
        entries.append(
            ManifestGroup([], specs, layouts, {}, tensor_sizes=[item.nbytes for item in group.stored])
        )
    return describe(
        url,
        Manifest(document, entries),
        None,
        outliner,
        binary_topology=isinstance(model.model_topology, bytes),
    )
