"""Running graph models, beside TensorFlow, LiteRT, ONNX Runtime and TF.js, and packing strings."""

import compileall
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import modelstow
from modelstow._frozen.preparation import to_graph_def
from modelstow.tensors import pack_strings, unpack_strings
from tests.benchmarks import peers
from tests.benchmarks.calls import first_call, new_process, steady_call
from tests.benchmarks.harness import US, Bench, Row, SelfTimed
from tests.benchmarks.runtimes import Job, in_litert, in_modelstow, in_onnx_runtime, in_tensorflow
from tests.core.frozen import graphs
from tests.core.frozen.published import check_outputs, inputs_for
from tests.core.frozen.tfjs_reference import job, run_jobs
from tests.support import corpus

TITLE = "Running models"
STOCK = "TensorFlow"
EXPORTED = {"LiteRT": (in_litert, "tflite"), "ONNX Runtime": (in_onnx_runtime, "onnx")}
FEATURED = ["human-blazeface", "human-facemesh", "human-movenet-lightning"]
"""The models that are also timed in TF.js, and in a new process."""
TFJS_CALLS = 31


def rows(bench: Bench) -> Iterator[Row]:
    processes = {name: new_process(bench) for name in (US, STOCK, *EXPORTED)}
    entries = [entry for entry in corpus.models() if entry["format"] == "graph"]
    jobs = jobs_for(bench, entries)
    if each := [steady(bench, entry, jobs[entry["id"]], processes) for entry in entries]:
        yield mean_of(each, f"Steady inference, geometric mean of {len(each)} published models")
    yield from each
    yield cold_start(bench)
    yield from (first(bench, entry, jobs[entry["id"]]) for entry in entries if entry["id"] in FEATURED)
    yield one_call(bench, processes)
    yield wire_to_tensor(bench)


def jobs_for(bench, entries):
    """Each model's job for each runtime that can run it. The two formats are exported side by side."""
    exporters = {name: new_process(bench) for name in EXPORTED}
    exports, jobs = {}, {}
    for entry in entries:
        path, expected = corpus.path_of(entry), corpus.expected(entry)
        inputs = {f"{node}:0": value for node, value in inputs_for(expected).items()}
        names, keys = ([output[field] for output in expected["outputs"]] for field in ("name", "key"))
        graph = bench.folder / f"{entry['id']}.pb"
        graph.write_bytes(to_graph_def(modelstow.load(path)))
        jobs[entry["id"]] = {
            US: Job(in_modelstow, path, inputs, names),
            STOCK: Job(in_tensorflow, graph, inputs, names),
        }
        by_key = {info.key: inputs[info.name] for info in modelstow.load_frozen_model(path).inputs}
        for name, (runtime, suffix) in EXPORTED.items():
            jobs[entry["id"]][name] = one = Job(runtime, graph.with_suffix(f".{suffix}"), by_key, keys)
            exports[entry["id"], name] = exporters[name].submit(_exports, path, one.path)
    for (model, name), done in exports.items():
        if not done.result():
            del jobs[model][name]
    for process in exporters.values():
        process.shutdown()
    return jobs


def _exports(source, target):
    try:
        modelstow.export(source, target)
    except modelstow.UnsupportedModelError:
        return False
    return True


def _checker(entry):
    expected = corpus.expected(entry)
    return lambda _, results: check_outputs(results, expected)


def _title_of(entry):
    return entry["id"].removeprefix("human-")


def steady(bench, entry, jobs, processes):
    def in_tfjs():
        inputs = inputs_for(corpus.expected(entry))
        (result,) = run_jobs([job(jobs[US].path, inputs, jobs[US].outputs, TFJS_CALLS)], bench.folder, "wasm")
        return SelfTimed(result["seconds"], result["outputs"])

    contestants = {name: steady_call(processes[name], one) for name, one in jobs.items()}
    if entry["id"] in FEATURED:
        contestants["TF.js wasm"] = in_tfjs
    work = f"Steady inference, {_title_of(entry)}"
    return bench.race(work, contestants, _checker(entry), rounds=min(bench.rounds, 4))


def mean_of(each, work):
    """A peer's figure is ours times its mean ratio, over the models that it runs."""
    figures = {US: geometric_mean(row.figures[US] for row in each)}
    for peer in (STOCK, *EXPORTED):
        figures[peer] = figures[US] * geometric_mean(row.ratio(peer) for row in each if peer in row.figures)
    return Row(work, figures, {STOCK: 1.35})


def first(bench, entry, jobs):
    contestants = {name: first_call(one, bench.folder) for name, one in jobs.items()}
    work = f"New process to first prediction, {_title_of(entry)}"
    return bench.race(work, contestants, _checker(entry), rounds=2)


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
    return bench.race("Process start to first prediction", contestants, check, targets={peer: 4}, rounds=2)


def wire_to_tensor(bench):
    import tensorflow as tf

    chance = np.random.default_rng(0)
    letters = chance.integers(97, 123, 20_000_000, np.uint8).tobytes()
    items = [letters[20 * at : 20 * at + size] for at, size in enumerate(chance.integers(4, 21, 1_000_000))]
    wire, specs = modelstow.encode_weights({"text": items})
    wire, decode = bytes(wire), peers.tensorflowjs("read_weights").decode_weights
    peer = "tensorflowjs + tf.constant"
    contestants = {
        US: lambda: pack_strings(modelstow.StringTensor.from_wire(wire, [len(items)])),
        peer: lambda: tf.constant(decode([{"weights": specs}], [wire], flatten=True)[0]["data"]),
    }

    def check(name, tensor):
        assert (unpack_strings(tensor).bytes() if name == US else tensor.numpy().tolist()) == items

    return bench.race(
        "1M strings, wire form to a TF tensor", contestants, check, targets={peer: 50}, rounds=3
    )


def one_call(bench, processes):
    artifacts, x = graphs.dense(), graphs.noise(1, 3)
    modelstow.save(artifacts, bench.folder / "tiny")
    (graph := bench.folder / "tiny.pb").write_bytes(to_graph_def(artifacts))
    contestants = {
        US: steady_call(processes[US], Job(in_modelstow, bench.folder / "tiny", x)),
        "Session.run": steady_call(processes[STOCK], Job(in_tensorflow, graph, {"x:0": x}, ["y:0"])),
    }

    def check(name, results):
        np.testing.assert_allclose(results, [(x @ artifacts.weights["w"]).clip(0)], atol=1e-6)

    return bench.race("One call of a tiny graph", contestants, check, targets={"Session.run": 4})
