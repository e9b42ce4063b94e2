"""TFLite models, made by TensorFlow's converter and checked in LiteRT."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter

import modelstow
from modelstow.plugin import FrozenGraph, Run, listing

from ._tensorflow import quietly
from ._tensorflow.loops import mend
from .saved_model.writing import as_saved_model, write_unchecked

from tensorflow.lite.python.lite import TFLiteSavedModelConverterV2  # isort: skip (after the quiet import)


@quietly()
def write(graph: FrozenGraph, path: Path) -> Run:
    """Only TFLite's own ops are used, so the file runs without TensorFlow beside it."""
    converter = _converter_for(graph, path.with_suffix(".saved_model"))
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


def _converter_for(graph: FrozenGraph, folder: Path) -> Any:
    """What `TFLiteConverter.from_saved_model` gives, once it has loaded the model to list its signatures."""
    saved = as_saved_model(graph)
    (meta,) = saved.meta_graphs
    mend(meta.graph_def)
    write_unchecked(saved, folder)
    return TFLiteSavedModelConverterV2(str(folder), set(meta.meta_info_def.tags), list(meta.signature_def))
