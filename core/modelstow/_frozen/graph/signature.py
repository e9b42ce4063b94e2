"""Which tensors are a model's inputs and outputs, and what they are called."""

import re
from collections.abc import Mapping
from typing import Any

from ..._errors import CorruptModelError
from ..._format.artifacts import ModelArtifacts, contents_of
from ..._format.manifest import signature_in
from ..._text import quoted
from .. import dtypes
from .body import Body, attribute, node_of
from .program import Signature

_RESULT = re.compile(r"Identity(?:_([0-9]{1,9}))?(?::0)?")


def read_signature(model: ModelArtifacts, body: Body) -> Signature:
    metadata = model.user_defined_metadata if isinstance(model.user_defined_metadata, dict) else {}
    document = signature_in(contents_of(model).document)
    declared = _present(_entries(document, "inputs"), body)
    made = {
        _resource(entry): entry["name"] for entry in _entries(model.initializer_signature, "outputs").values()
    }
    inputs, resources = {}, {}
    for key, entry in declared.items():
        if (resource := _resource(entry)) is None:
            inputs[key] = entry["name"]
        elif resource in made and model.model_initializer:
            resources[node_of(entry["name"])] = made[resource]
        else:
            raise CorruptModelError(f"the input {quoted(key)} is a resource that no initializer makes")
    named = {key: entry["name"] for key, entry in _present(_entries(document, "outputs"), body).items()}
    outputs = named or _unconsumed(body)
    return Signature(
        inputs or _placeholders(body, resources),
        _structured(outputs, metadata.get("structuredOutputKeys")),
        outputs,
        resources,
        guessed_outputs=not named,
    )


def _entries(document: Any, side: str) -> dict[str, dict[str, Any]]:
    entries = (document.get(side) or {}) if isinstance(document, dict) else document or {}
    if not isinstance(document or {}, dict) or not isinstance(entries, dict):
        raise CorruptModelError(f"the signature's {side} are not an object")
    for key, entry in entries.items():
        if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
            raise CorruptModelError(f"the signature's entry {quoted(key)} names no tensor")
    return entries


def _present(entries: Mapping[str, dict[str, Any]], body: Body) -> dict[str, dict[str, Any]]:
    """The converter keeps the entries of nodes that it pruned."""
    return {key: entry for key, entry in entries.items() if node_of(entry["name"]) in body}


def _resource(entry: Mapping[str, Any]) -> str | None:
    return None if entry.get("resourceId") is None else str(entry["resourceId"])


def _placeholders(body: Body, resources: Mapping[str, str]) -> dict[str, str]:
    return {
        node.name: node.name
        for node in body
        if node.op.startswith("Placeholder")
        and node.name not in resources
        and attribute(node, "dtype", "type") != dtypes.RESOURCE
    }


def _unconsumed(body: Body) -> dict[str, str]:
    consumed = {node_of(reference) for node in body for reference in node.input}
    ends = [node for node in body if node.name not in consumed]
    # Freezing a loop leaves placeholders behind that nothing uses.
    computed = [node for node in ends if node.op != "Placeholder"]
    return {node.name: node.name for node in computed or ends}


def _structured(outputs: dict[str, str], keys: Any) -> dict[str, str]:
    """Key i belongs to the function's result i, whatever the order of the signature."""
    if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys):
        return outputs
    if not len(keys) == len(set(keys)) == len(outputs):
        return outputs
    # A key that the converter kept is right already.
    names = [name for key, name in outputs.items() if key not in keys]
    numbers = {name: int(match[1] or 0) for name in names if (match := _RESULT.fullmatch(name))}
    if numbers.keys() == set(names):
        names.sort(key=numbers.__getitem__)
    unclaimed = iter(names)
    return {key: outputs[key] if key in outputs else next(unclaimed) for key in keys}
