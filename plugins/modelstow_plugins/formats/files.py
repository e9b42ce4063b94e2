"""The kinds of file that `convert` reads and `export` writes.

Every program finds this plugin, so each format's module, and its library, is imported only when it is used.
"""

import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import modelstow

from .. import BUILT_IN


def _later(module: str, function: str) -> Callable[..., Any]:
    return lambda *arguments: getattr(import_module(f".{module}", __package__), function)(*arguments)


def _begins_with(pattern: bytes) -> Callable[[bytes], bool]:
    return lambda head: re.match(pattern, head, re.DOTALL) is not None


def _is_keras_model(model: object) -> bool:
    classes = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(model).__mro__}
    return ("keras", "Model") in classes


@modelstow.hookimpl
def modelstow_formats() -> list[modelstow.FileFormat]:
    built_in = partial(modelstow.FileFormat, priority=BUILT_IN)
    return [
        built_in(
            "keras",
            title="a Keras model",
            suffixes=[".keras"],
            read=_later("keras.reading", "read"),
            owns=_is_keras_model,
            adopt=_later("keras.live", "adopt"),
            requires=dict.fromkeys(["keras", "tensorflow"], "modelstow[convert]"),
        ),
        built_in(
            "h5",
            title="a Keras model",
            suffixes=[".h5", ".hdf5"],
            recognize=_begins_with(b"\x89HDF\r\n"),
            read=_later("keras.as_layers", "read_h5"),
            requires={"h5py": "modelstow[convert]"},
        ),
        built_in(
            "saved_model",
            title="a TensorFlow SavedModel",
            main_file="saved_model.pb",
            recognize=_begins_with(b"\x08\x01\x12"),
            read=_later("saved_model.reading", "read"),
            write_graph=_later("saved_model.writing", "write"),
            requires={"tensorflow": "modelstow[convert]"},
        ),
        built_in(
            "graphdef", title="a frozen GraphDef", suffixes=[".pb"], write_graph=_later("graphdef", "write")
        ),
        built_in(
            "safetensors",
            title="a safetensors file",
            suffixes=[".safetensors"],
            recognize=_begins_with(rb'.{4}\0{4}\{\s*["}]'),
            read=_later("safetensors", "read"),
            write_weights=_later("safetensors", "write"),
            requires=dict.fromkeys(["safetensors", "ml_dtypes"], "modelstow[safetensors]"),
        ),
        built_in(
            "npz",
            title="an archive of numpy arrays",
            suffixes=[".npz"],
            read=_later("npz", "read"),
            write_weights=_later("npz", "write"),
        ),
        built_in(
            "tflite",
            title="a TFLite model",
            suffixes=[".tflite"],
            recognize=_begins_with(rb".{4}TFL3"),
            write_graph=_later("tflite", "write"),
            requires=dict.fromkeys(["tensorflow", "ai_edge_litert"], "modelstow[tflite]"),
        ),
        built_in(
            "onnx",
            title="an ONNX model",
            suffixes=[".onnx"],
            recognize=_begins_with(rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a]"),
            write_graph=_later("onnx", "write"),
            requires=dict.fromkeys(["tensorflow", "tf2onnx", "onnxruntime"], "modelstow[onnx]"),
        ),
    ]
