"""ONNX models, made by tf2onnx and checked in ONNX Runtime."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

import modelstow
from modelstow.plugin import FrozenGraph, Run, listing

from ._tensorflow import Message, quietly, tf
from ._tensorflow.loops import mend

import tf2onnx  # isort: skip (TensorFlow goes first, to be quiet and to fail clearly)

_OPSET = 18
_ONLY_FATAL = 4


@quietly()
def write(graph: FrozenGraph, path: Path) -> Run:
    taken = {info.key for info in graph.inputs}  # ONNX has one set of names for both.
    names = {info.key: f"{info.key}_out" if info.key in taken else info.key for info in graph.outputs}
    mend(graph_def := tf.compat.v1.GraphDef.FromString(graph.graph_def))
    model, _ = tf2onnx.convert.from_graph_def(
        graph_def,
        input_names=[info.name for info in graph.inputs],
        output_names=[info.name for info in graph.outputs],
        tensors_to_rename={info.name: info.key for info in graph.inputs}
        | {info.name: names[info.key] for info in graph.outputs},
        opset=_OPSET,
    )
    # tf2onnx leaves an op that it does not know as it is, and raises nothing.
    if ops := sorted(
        {node.op_type for node in _nodes(model.graph) if not onnx.defs.has(node.op_type, node.domain)}
    ):
        raise modelstow.UnsupportedModelError(f"ONNX lacks these ops: {listing(ops, 50)}", ops)
    path.write_bytes(model.SerializeToString())
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def run(inputs: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(names, session.run(list(names.values()), dict(inputs)), strict=True))

    return run


def _nodes(graph: Message) -> Iterator[Message]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)
