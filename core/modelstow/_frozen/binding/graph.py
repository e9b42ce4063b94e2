"""A `TF_Graph`, and the ops that the library knows."""

from dataclasses import dataclass
from functools import lru_cache

from ..._errors import CorruptModelError
from ..._native import ffi
from .. import dtypes
from ..errors import InferenceError
from .library import bind, tf
from .status import call
from .tensors import Pointer


@lru_cache(maxsize=4096)
def op_definition(name: str) -> bytes | None:
    """The serialized OpDef, or None if the library has no such op."""
    bind()
    if not (name.isascii() and name.isprintable()):
        return None
    with ffi.gc(tf.TF_NewGraph(), tf.TF_DeleteGraph) as graph:
        buffer = ffi.gc(tf.TF_NewBuffer(), tf.TF_DeleteBuffer)
        try:
            call(LookupError, tf.TF_GraphGetOpDef, graph, name.encode(), buffer)
        except LookupError:
            return None
    return bytes(ffi.buffer(buffer.data, buffer.length))


@dataclass(frozen=True)
class Port:
    """One output of a node."""

    node: str
    index: int
    dtype: int
    shape: tuple[int | None, ...] | None


class Graph:
    """A GraphDef that libtensorflow has imported."""

    def __init__(self, graph_def: bytes) -> None:
        bind()
        self.pointer = ffi.gc(tf.TF_NewGraph(), tf.TF_DeleteGraph)
        data = ffi.from_buffer(graph_def)
        buffer = ffi.new("TF_Buffer *", [data, len(data)])
        with ffi.gc(tf.TF_NewImportGraphDefOptions(), tf.TF_DeleteImportGraphDefOptions) as options:
            call(_rejection, tf.TF_GraphImportGraphDef, self.pointer, buffer, options)

    def operation(self, node: str) -> Pointer:
        if not (operation := tf.TF_GraphOperationByName(self.pointer, node.encode())):
            raise KeyError(node)
        return operation

    def count_outputs(self, node: str) -> int:
        return int(tf.TF_OperationNumOutputs(self.operation(node)))

    def port(self, node: str, index: int) -> Port | None:
        if index >= self.count_outputs(node):
            return None
        output = (self.operation(node), index)
        shape = None
        if (rank := call(InferenceError, tf.TF_GraphGetTensorNumDims, self.pointer, output)) >= 0:
            sizes = ffi.new("int64_t[]", rank)
            call(InferenceError, tf.TF_GraphGetTensorShape, self.pointer, output, sizes, rank)
            shape = tuple(None if size < 0 else size for size in sizes)
        return Port(node, index, tf.TF_OperationOutputType(output) % dtypes.REFERENCE, shape)


def _rejection(message: str) -> Exception:
    return CorruptModelError(f"TensorFlow rejects the graph: {message}")
