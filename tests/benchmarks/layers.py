"""Running layers models, beside Keras 3 on the same models."""

import compileall
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

import modelstow
from tests.benchmarks.calls import median_call, new_process, steady_call
from tests.benchmarks.harness import US, Bench, Row, SelfTimed
from tests.benchmarks.runtimes import Job, in_modelstow
from tests.layers.generated.in_keras import through_keras_file

TITLE = "Running layers models"

_OURS = "import modelstow; y = modelstow.load_frozen_model(sys.argv[1]).predict(x)"
_KERAS = "import keras; y = np.asarray(keras.saving.load_model(sys.argv[1], compile=False)(x))"


def tiny():
    dense = [layers.Dense(16, "relu"), layers.Dense(8, "relu"), layers.Dense(3, "softmax")]
    return keras.Sequential([keras.Input((10,)), *dense])


def teachable_machine():
    """The architecture of its image models."""
    base = keras.applications.MobileNetV2(
        (224, 224, 3), alpha=0.35, include_top=False, weights=None, pooling="avg"
    )
    head = [layers.Dense(100, "relu"), layers.Dense(3, "softmax", use_bias=False)]
    return keras.Sequential([keras.Input((224, 224, 3)), base, *head])


def bidirectional_lstm():
    steps = [layers.Embedding(5000, 64, mask_zero=True), layers.Bidirectional(layers.LSTM(64))]
    return keras.Sequential([keras.Input((100,)), *steps, layers.Dense(18, "softmax")])


def transformer():
    x = start = keras.Input((128, 128))
    for _ in range(4):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 32)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(128)(layers.Dense(512, "gelu")(x)))
    return keras.Model(start, layers.Dense(4)(layers.GlobalAveragePooling1D()(x)))


def resnet():
    return keras.applications.ResNet50(weights=None, classifier_activation=None)


# Each model, with the target for its first result and for one call.
MODELS = {
    "tiny dense": (tiny, 5, 8),
    "Teachable Machine": (teachable_machine, 5, 2),
    "BiLSTM": (bidirectional_lstm, 5, None),
    "transformer": (transformer, 5, None),
    "ResNet50": (resnet, 5, None),
}


def rows(bench: Bench) -> Iterator[Row]:
    for package in (tf, keras, np):
        compileall.compile_dir(Path(package.__file__).parent, quiet=2)
    process = new_process(bench)
    for name, (build, first_target, call_target) in MODELS.items():
        keras.utils.set_random_seed(0)
        model, folder = build(), bench.folder / build.__name__
        folder.mkdir()
        modelstow.save(through_keras_file(model, folder), folder / "web")
        x = np.random.default_rng(0).uniform(0, 3, (1, *model.input_shape[1:])).astype("float32")
        np.save(folder / "x.npy", x)
        check = _checker(np.asarray(model(x)))
        yield first_result(bench, name, folder, check, first_target)
        yield one_call(bench, name, model, folder, process, check, call_target)


def _checker(expected):
    return lambda name, y: np.testing.assert_allclose(
        y, expected, atol=1e-4 * abs(expected).max(), err_msg=name
    )


def _until_the_answer(*arguments):
    """Neither side should pay for its exit."""
    began = time.perf_counter()
    command = [sys.executable, "-u", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        line = process.stdout.readline()
        seconds = time.perf_counter() - began
    (answer,) = json.loads(line).values()
    return SelfTimed(seconds, answer)


def first_result(bench, name, folder, check, target):
    def script(code, path):
        start = "import json, sys, numpy as np; x = np.load(sys.argv[2])"
        code = f"{start}; {code}; print(json.dumps({{0: y.tolist()}}))"
        return lambda: _until_the_answer("-c", code, path, folder / "x.npy")

    command = ("-m", "modelstow", "run", folder / "web", "-i", folder / "x.npy", "--json")
    contestants = {
        US: script(_OURS, folder / "web"),
        "Keras": script(_KERAS, folder / "model.keras"),
        "our command": lambda: _until_the_answer(*command),
    }
    return bench.race(
        f"New process to first result, {name}", contestants, check, targets={"Keras": target}, rounds=2
    )


def one_call(bench, name, model, folder, process, check, target):
    """`predict_on_batch` is compiled, and so is the quickest way to call a Keras model."""
    x = np.load(folder / "x.npy")
    contestants = {
        US: steady_call(process, Job(in_modelstow, folder / "web", x)),
        "Keras": lambda: median_call(lambda: [model.predict_on_batch(x)]),
    }
    targets = {"Keras": target} if target else {}
    return bench.race(f"One call, {name}", contestants, lambda who, ys: check(who, *ys), targets=targets)
