"""Writing a SavedModel. Its weights are constants, so it is one file, which a storage replaces at once."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import modelstow
from modelstow.plugin import FrozenGraph, Run

from .._tensorflow import Message, SavedModel, quietly, tf


@quietly()
def write(graph: FrozenGraph, folder: Path) -> Run:
    write_unchecked(as_saved_model(graph), folder)
    loaded = tf.saved_model.load(str(folder))

    def run(inputs: Mapping[str, Any]) -> Any:
        return loaded.signatures["serving_default"](
            **{key: tf.constant(value) for key, value in inputs.items()}
        )

    return run


def as_saved_model(graph: FrozenGraph) -> Message:
    saved = SavedModel(saved_model_schema_version=1)
    meta = saved.meta_graphs.add()
    meta.meta_info_def.tags.append(tf.saved_model.SERVING)
    meta.meta_info_def.tensorflow_version = tf.__version__
    meta.graph_def.ParseFromString(graph.graph_def)
    signature = meta.signature_def[tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY]
    signature.method_name = tf.saved_model.PREDICT_METHOD_NAME
    _describe(signature.inputs, graph.inputs)
    _describe(signature.outputs, graph.outputs)
    for node in meta.graph_def.node:
        if node.op == "HashTableV2":  # Or the loader would part each table from the twin that fills it.
            node.attr["use_node_name_sharing"].b = True
    return saved


def write_unchecked(saved: Message, folder: Path) -> None:
    folder.mkdir()
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString(deterministic=True))


def _describe(entries: Mapping[str, Message], infos: Iterable[modelstow.TensorInfo]) -> None:
    for info in infos:
        entry = entries[info.key]
        entry.name, entry.dtype = info.name, tf.as_dtype(info.dtype).as_datatype_enum
        entry.tensor_shape.CopyFrom(tf.TensorShape(info.shape).as_proto())
