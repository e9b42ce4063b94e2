"""Reading a SavedModel. TensorFlow's loader is not used, since it runs a model's own ops to restore it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cache
from typing import Any

import modelstow
from modelstow.plugin import Imported, ReadRequest, Run, listing, quoted

from .._tensorflow import Message, SavedModel, tf
from .._tensorflow.freezing import Variable, callees_of, frozen_model, node_of
from .variables import read_variables

_DEFAULT = "serving_default"


def read(request: ReadRequest) -> Imported:
    metas = SavedModel.FromString(request.fetch("").read_bytes()).meta_graphs
    meta = next((one for one in metas if "serve" in one.meta_info_def.tags), metas[0])
    signature = _chosen(meta.signature_def, request.signature)
    inputs, outputs = _tensors(signature.inputs), _tensors(signature.outputs)
    inputs = {key: inputs[key] for key in _order_of_arguments(meta, inputs.keys()) or inputs}
    graph = _part_behind(meta.graph_def, [*inputs.values(), *outputs.values()])
    variables = read_variables(meta, graph, request.fetch)
    model = frozen_model(graph, variables, inputs, outputs).replace(
        generated_by=f"tensorflow {meta.meta_info_def.tensorflow_version}",
        user_defined_metadata={"structuredOutputKeys": list(outputs)} if len(outputs) > 1 else None,
    )
    return Imported(model, _runner(graph, variables, inputs, outputs))


def _chosen(signatures: Mapping[str, Message], wanted: str | None) -> Message:
    names = sorted(name for name in signatures if not name.startswith("__"))
    name = wanted or (names[0] if len(names) == 1 else _DEFAULT)
    if not names:
        raise modelstow.UnsupportedModelError(
            "it has no signature; save it with one, or with Keras's model.export"
        )
    if name not in names:
        raise modelstow.UsageError(
            f"the SavedModel has no signature {quoted(name)}; choose one of {listing(names)}"
        )
    return signatures[name]


def _tensors(entries: Mapping[str, Message]) -> dict[str, str]:
    """A signature has no order, so this is that of the keys, with `output_2` before `output_10`."""
    if composite := [key for key, entry in entries.items() if not entry.name]:
        raise modelstow.UnsupportedModelError(
            f"TF.js has no sparse or ragged tensors, such as {listing(composite)}"
        )
    keys = sorted(entries, key=lambda key: re.sub(r"\d+", lambda number: number[0].zfill(9), key))
    return {key: entries[key].name for key in keys}


def _order_of_arguments(meta: Message, keys: Set[str]) -> list[str] | None:
    """Keras also saves a function that takes the same inputs by position."""
    for _, function in sorted(meta.object_graph_def.concrete_functions.items()):
        positional = function.canonicalized_input_signature.tuple_value.values[:1]
        if len(names := list(_names_in(positional))) == len(keys) and set(names) == keys:
            return names
    return None


def _names_in(values: Iterable[Message]) -> Iterator[str]:
    for value in values:
        if value.HasField("tensor_spec_value"):
            yield value.tensor_spec_value.name
        by_key = [item for _, item in sorted(value.dict_value.fields.items())]
        yield from _names_in([*value.list_value.values, *value.tuple_value.values, *by_key])


def _part_behind(whole: Message, tensors: Iterable[str]) -> Message:
    """The nodes that some tensors need, and their functions. The rest saves, restores and trains."""
    nodes = {node.name: node for node in whole.node}
    needed = set(map(node_of, tensors))
    waiting = list(needed)
    while waiting:
        fresh = set(map(node_of, nodes[waiting.pop()].input)) - needed
        needed |= fresh
        waiting += fresh
    part = tf.compat.v1.GraphDef(
        node=[node for node in whole.node if node.name in needed], versions=whole.versions
    )
    functions = {function.signature.name: function for function in whole.library.function}
    callers = list(part.node)
    while callers:
        node = callers.pop()
        node.ClearField("device")
        for name in (node.op, *callees_of(node)):
            if name in functions:
                part.library.function.append(functions.pop(name))
                callers += part.library.function[-1].node_def
    return part


def _runner(
    graph_def: Message,
    variables: Mapping[str, Variable],
    inputs: Mapping[str, str],
    outputs: Mapping[str, str],
) -> Run:
    @cache
    def session() -> Any:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(graph_def, name="")
            started = tf.compat.v1.Session()
            assignments, values = [], {}
            for name, variable in variables.items():
                target, value = (
                    graph.get_tensor_by_name(f"{name}:0"),
                    tf.compat.v1.placeholder(variable.value.dtype),
                )
                is_handle = target.dtype == tf.resource
                assignments.append(
                    tf.raw_ops.AssignVariableOp(resource=target, value=value)
                    if is_handle
                    else tf.raw_ops.Assign(ref=target, value=value).op
                )
                values[value] = variable.value
        started.run(assignments, values)
        return started

    return lambda given: session().run(dict(outputs), {inputs[key]: value for key, value in given.items()})
