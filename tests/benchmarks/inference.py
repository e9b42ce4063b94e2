"""Packing strings, and running models, beside TensorFlow and TF.js."""

import compileall
import importlib.util
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import modelstow
from modelstow._frozen.preparation import to_graph_def
from modelstow.tensors import pack_strings, unpack_strings
from tests.benchmarks.harness import US, Bench, Row, SelfTimed
from tests.core.frozen import graphs
from tests.core.frozen.published import check_outputs, inputs_for
from tests.core.frozen.tfjs_reference import job, run_jobs
from tests.support import corpus

TITLE = "Running models"
STEADY = ["human-blazeface", "human-facemesh", "human-movenet-lightning"]
CALLS = 31


def rows(bench: Bench) -> Iterator[Row]:
    yield cold_start(bench)
    yield wire_to_tensor(bench)
    yield one_call(bench)
    for entry in corpus.models():
        if entry["id"] in STEADY:
            yield steady(bench, entry)


def stock_session(bench, model):
    """TensorFlow's own session, with its default settings, on the exported graph."""
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(to_graph_def(model)), name="")
    session = tf.compat.v1.Session(graph=graph)
    bench.cleanup.callback(session.close)
    return session


def cold_start(bench):
    import tensorflow as tf

    for package in (tf, np, modelstow):
        compileall.compile_dir(Path(package.__file__).parent, quiet=2)
    predict = (
        "import sys, modelstow; model = modelstow.load_frozen_model(sys.argv[1]); "
        "print(*model.predict(['import os'])['language'])"
    )
    peer = "import tensorflow alone"
    codes = {US: predict, peer: "import tensorflow; print(tensorflow.__version__)"}

    def start(code):
        """Up to the answer, since neither side should pay for its exit."""
        began = time.perf_counter()
        command = [sys.executable, "-uc", code, graphs.LANGID]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as process:
            answer = process.stdout.readline().strip()
            return SelfTimed(time.perf_counter() - began, answer)

    def check(name, answer):
        assert answer == ("b'python'" if name == US else tf.__version__)

    contestants = {name: lambda code=code: start(code) for name, code in codes.items()}
    return bench.race("Process start to first prediction", contestants, check, targets={peer: 4})


def tensorflowjs_decoder():
    """The package's `__init__` fails to import, so register the package without running it."""
    if "tensorflowjs" not in sys.modules:
        sys.modules["tensorflowjs"] = importlib.util.module_from_spec(
            importlib.util.find_spec("tensorflowjs")
        )
    return importlib.import_module("tensorflowjs.read_weights").decode_weights


def wire_to_tensor(bench):
    import tensorflow as tf

    chance = np.random.default_rng(0)
    letters = chance.integers(97, 123, 20_000_000, np.uint8).tobytes()
    items = [letters[20 * at : 20 * at + size] for at, size in enumerate(chance.integers(4, 21, 1_000_000))]
    wire, specs = modelstow.encode_weights({"text": items})
    wire, decode = bytes(wire), tensorflowjs_decoder()
    peer = "tensorflowjs + tf.constant"
    contestants = {
        US: lambda: pack_strings(modelstow.StringTensor.from_wire(wire, [len(items)])),
        peer: lambda: tf.constant(decode([{"weights": specs}], [wire], flatten=True)[0]["data"]),
    }

    def check(name, tensor):
        assert (unpack_strings(tensor).bytes() if name == US else tensor.numpy().tolist()) == items

    return bench.race("1M strings, wire form to a TF tensor", contestants, check, targets={peer: 50})


def one_call(bench):
    artifacts, x = graphs.dense(), graphs.noise(1, 3)
    model, session = modelstow.FrozenModel(artifacts), stock_session(bench, artifacts)
    feed, fetch = map(session.graph.get_tensor_by_name, ("x:0", "y:0"))
    contestants = {US: lambda: model.predict(x), "Session.run": lambda: session.run(fetch, {feed: x})}

    def check(name, result):
        np.testing.assert_allclose(result, (x @ artifacts.weights["w"]).clip(0), atol=1e-6)

    return bench.race("One call of a tiny graph", contestants, check, targets={"Session.run": 4}, calls=3000)


def median_call(run):
    times = []
    for _ in range(CALLS):
        began = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - began)
    return SelfTimed(statistics.median(times), result)


def steady(bench, entry):
    expected, path = corpus.expected(entry), corpus.path_of(entry)
    inputs, names = inputs_for(expected), [output["name"] for output in expected["outputs"]]
    model, session = modelstow.load_frozen_model(path), stock_session(bench, modelstow.load(path))
    feeds = {f"{name}:0": value for name, value in inputs.items()}

    def in_tfjs():
        (result,) = run_jobs([job(path, inputs, names, CALLS)], bench.folder, "wasm")
        return SelfTimed(result["seconds"], result["outputs"])

    contestants = {
        US: lambda: median_call(lambda: model.execute(inputs, names)),
        "TensorFlow": lambda: median_call(lambda: session.run(names, feeds)),
        "TF.js wasm": in_tfjs,
    }
    return bench.race(
        f"Steady inference, {entry['id'].split('-')[1]}",
        contestants,
        lambda _, results: check_outputs(results, expected),
        targets={"TF.js wasm": 2, "TensorFlow": 1},
    )
