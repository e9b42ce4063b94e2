"""Opening a model in each runtime. Each function gives a call that returns the outputs as a list.

A process holds one runtime only, because modelstow and TensorFlow would share one library and its settings.
As a program, this reads a pickled `Job`, and writes a line and then the pickled outputs.
"""

import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    """A model's file, and the inputs and outputs by the names that this runtime uses."""

    runtime: Callable
    path: Path
    inputs: object
    outputs: list[str] | None = None

    def open(self):
        return self.runtime(str(self.path), self.inputs, self.outputs)


def in_modelstow(path, inputs, outputs):
    import modelstow

    model = modelstow.load_frozen_model(path)
    return (lambda: model.execute(inputs, outputs)) if outputs else (lambda: [model.predict(inputs)])


def in_tensorflow(path, inputs, outputs):
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(Path(path).read_bytes()), name="")
    session = tf.compat.v1.Session(graph=graph)
    feeds = {graph.get_tensor_by_name(name): value for name, value in inputs.items()}
    fetches = list(map(graph.get_tensor_by_name, outputs))
    return lambda: session.run(fetches, feeds)


def in_litert(path, inputs, outputs):
    from ai_edge_litert.interpreter import Interpreter

    run = Interpreter(path, num_threads=os.process_cpu_count()).get_signature_runner()
    return lambda: list(map(run(**inputs).get, outputs))


def in_onnx_runtime(path, inputs, outputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = os.process_cpu_count(), 3
    session = onnxruntime.InferenceSession(path, options)
    return lambda: session.run(outputs, inputs)


if __name__ == "__main__":
    results = pickle.loads(Path(sys.argv[1]).read_bytes()).open()()
    print(flush=True)
    pickle.dump(results, sys.stdout.buffer)
