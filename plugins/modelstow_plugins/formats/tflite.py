"""TFLite models, made by TensorFlow's converter and checked in LiteRT."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter

import modelstow
from modelstow.plugin import FrozenGraph, Run, listing

from ._tensorflow import quietly, tf
from ._tensorflow.loops import mended
from .saved_model.writing import write_unchecked


@quietly()
def write(graph: FrozenGraph, path: Path) -> Run:
    """Only TFLite's own ops are used, so the file runs without TensorFlow beside it."""
    folder = path.with_suffix(".saved_model")
    write_unchecked(graph._replace(graph_def=mended(graph.graph_def).SerializeToString()), folder)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder))
    try:
        path.write_bytes(converter.convert())
    except Exception as error:
        if ops := sorted(set(re.findall(r"'tf\.(\w+)' op", str(error)))):
            raise modelstow.UnsupportedModelError(
                f"TFLite lacks these ops, as they are used: {listing(ops, 50)}", ops
            ) from error
        raise
    runner = Interpreter(str(path)).get_signature_runner()

    def run(inputs: Mapping[str, Any]) -> Any:
        return runner(**inputs)

    return run
