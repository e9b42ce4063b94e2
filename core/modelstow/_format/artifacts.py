"""A whole model in memory."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from .._errors import OptionError, UsageError
from .buffers import Bytes, as_list
from .coercion import Tensor
from .dequantization import values_of
from .group import Group
from .jsontext import resolved, with_all_resolved
from .selection import select
from .specs import Spec
from .weights import Weights

_JSON_KEYS = {
    "format": "format",
    "generated_by": "generatedBy",
    "converted_by": "convertedBy",
    "model_topology": "modelTopology",
    "training_config": "trainingConfig",
    "signature": "signature",
    "user_defined_metadata": "userDefinedMetadata",
    "model_initializer": "modelInitializer",
    "initializer_signature": "initializerSignature",
}
FIELD_NAMES = {key: name for name, key in _JSON_KEYS.items()}


class Contents(NamedTuple):
    """A model in the form in which it is stored. `contents_of` gives it, and `assemble` takes it."""

    document: dict[str, Any]
    """Every key of model.json but `weightsManifest`: unknown ones and nulls too."""
    groups: tuple[Group, ...]
    origin_ids: frozenset[str] = frozenset()
    """Identifies the stored model, if these are only some of its weights. Empty for a whole model."""


class ModelArtifacts:
    """An immutable model: its topology, weights and metadata. It can be pickled.

    Give either `weights`, or `weight_specs` with `weight_data`. Arrays that could still change are
    copied. The JSON fields are plain dicts, shared with you: treat them as read-only.

    Attributes:
        weights: Read-only arrays and `StringTensor`s, by name, in stored order.
        format: `"layers-model"`, `"graph-model"` or None.
        generated_by: The framework that made the model.
        converted_by: The converter that wrote it.
        training_config: A layers model's optimizer, loss and metrics.
        signature: A graph model's inputs and outputs.
        user_defined_metadata: Any JSON.
        model_initializer: The graph that sets up tables and other resources.
        initializer_signature: That graph's outputs.
        version: The stored version that this model, or the one that it is a changed copy of, was loaded
            from. None if it was not loaded from files.
    """

    weights: Mapping[str, Tensor]
    format: str | None
    generated_by: str | None
    converted_by: str | None
    training_config: dict[str, Any] | None
    signature: dict[str, Any] | None
    user_defined_metadata: dict[str, Any] | None
    model_initializer: dict[str, Any] | None
    initializer_signature: dict[str, Any] | None
    version: str | None

    _contents: Contents
    """Its topology may be `Deferred`."""

    def __init__(
        self,
        weights: Mapping[str, Any] | None = None,
        *,
        model_topology: Any = None,
        weight_specs: Sequence[Spec] | None = None,
        weight_data: Bytes | Sequence[Bytes] | None = None,
        format: str | None = None,
        generated_by: str | None = None,
        converted_by: str | None = None,
        training_config: dict[str, Any] | None = None,
        signature: dict[str, Any] | None = None,
        user_defined_metadata: dict[str, Any] | None = None,
        model_initializer: dict[str, Any] | None = None,
        initializer_signature: dict[str, Any] | None = None,
    ) -> None:
        fields = {
            "format": format,
            "generated_by": generated_by,
            "converted_by": converted_by,
            "model_topology": model_topology,
            "training_config": training_config,
            "signature": signature,
            "user_defined_metadata": user_defined_metadata,
            "model_initializer": model_initializer,
            "initializer_signature": initializer_signature,
        }
        if weight_specs is None and weight_data is None:
            groups = [Group.from_values(weights, borrow=False)] if weights else []
        elif weights is None and weight_specs is not None:
            data = b"".join([] if weight_data is None else as_list(weight_data))
            groups = [Group.from_bytes(data, copy.deepcopy(weight_specs))]
        else:
            raise UsageError("give either weights, or weight_specs with weight_data")
        _fill(self, Contents(_with_fields({}, fields), tuple(groups)), values_of(groups), None)

    @property
    def model_topology(self) -> dict[str, Any] | bytes | None:
        """JSON, the bytes of a GraphDef, or None for a model of weights alone."""
        topology: dict[str, Any] | bytes | None = resolved(self._contents.document.get("modelTopology"))
        return topology

    @property
    def weight_specs(self) -> list[Spec]:
        """A copy of the manifest's entries for all weights, in stored order."""
        return copy.deepcopy([spec for group in self._contents.groups for spec in group.specs])

    @property
    def weight_data(self) -> bytes:
        """A copy of the stored bytes of all weights, still quantized."""
        return b"".join(chunk for group in self._contents.groups for chunk in group.chunks())

    def with_weights(self, weights: Mapping[str, Any]) -> ModelArtifacts:
        """Return a model with these weights changed or added. The others keep their stored bytes."""
        new = Group.from_values(weights, borrow=False)
        index_of = {name: index for index, name in enumerate(weights)}
        groups = [Group.merge([group], group.extra) for group in self._contents.groups] or [Group([], [])]
        for group in groups:
            for at, spec in enumerate(group.specs):
                if (index := index_of.get(spec["name"])) is not None:
                    kept = {key: value for key, value in spec.items() if key != "quantization"}
                    group.specs[at], group.stored[at] = kept | new.specs[index], new.stored[index]
        added = new.pick([index for name, index in index_of.items() if name not in self.weights])
        groups[-1] = Group.merge([groups[-1], added], groups[-1].extra)
        values = {**self.weights, **values_of([new])}
        return assemble(self._contents.document, groups, self._contents.origin_ids, values, self.version)

    def replace(self, **fields: Any) -> ModelArtifacts:
        """Return a model with the same weights and some JSON fields changed. None removes a field."""
        document, groups, origin_ids = self._contents
        return assemble(_with_fields(document, fields), groups, origin_ids, self.weights, self.version)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("ModelArtifacts is immutable; use with_weights() or replace()")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return assemble, (*contents_of(self), None, self.version)

    def __repr__(self) -> str:
        return f"<ModelArtifacts: format {self.format!r}, {len(self.weights)} weights>"


def _with_fields(document: dict[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    document = dict(document)
    for name, value in fields.items():
        if name not in _JSON_KEYS:
            raise OptionError(f"unknown field {name!r}; the fields are {', '.join(_JSON_KEYS)}")
        if value is None:
            document.pop(_JSON_KEYS[name], None)
        else:
            document[_JSON_KEYS[name]] = bytes(value) if isinstance(value, bytearray | memoryview) else value
    return document


def assemble(
    document: dict[str, Any],
    groups: Iterable[Group],
    origin_ids: frozenset[str] = frozenset(),
    values: Mapping[str, Any] | None = None,
    version: str | None = None,
) -> ModelArtifacts:
    """Make a model of stored parts. `values` saves decoding them again. Pickles name this function."""
    model, contents = object.__new__(ModelArtifacts), Contents(document, tuple(groups), origin_ids)
    _fill(model, contents, values_of(contents.groups) if values is None else dict(values), version)
    return model


def _fill(model: ModelArtifacts, contents: Contents, values: dict[str, Tensor], version: str | None) -> None:
    for name, key in _JSON_KEYS.items():
        if name != "model_topology":
            object.__setattr__(model, name, contents.document.get(key))
    object.__setattr__(model, "weights", Weights(values))
    object.__setattr__(model, "version", version)
    object.__setattr__(model, "_contents", contents)


def contents_of(model: ModelArtifacts) -> Contents:
    return model._contents._replace(document=with_all_resolved(model._contents.document))


def subset(
    model: ModelArtifacts, patterns: str | Iterable[str], origin_ids: frozenset[str]
) -> ModelArtifacts:
    """Return the weights that match, as a model. If some are left out, it remembers `origin_ids`."""
    whole = contents_of(model)
    chosen = select(patterns, [[spec["name"] for spec in group.specs] for group in whole.groups])
    groups = [group.pick(indices) for group, indices in zip(whole.groups, chosen, strict=True) if indices]
    values = {spec["name"]: model.weights[spec["name"]] for group in groups for spec in group.specs}
    is_part = len(values) < len(model.weights)
    origin_ids = whole.origin_ids | origin_ids if is_part else whole.origin_ids
    return assemble(whole.document, groups, origin_ids, values, model.version)
