"""Whole models, into TF.js and out of it, through the API and the command."""

from functools import partial

import keras
import numpy as np
import onnxruntime
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import modelstow
from tests.benchmarks import layers, official, our_command
from tests.benchmarks.harness import US
from tests.benchmarks.workloads import emptied

TITLE = "Converting and exporting models"

MODELS = {"tiny dense": layers.tiny, "Teachable Machine": layers.teachable_machine, "ResNet50": layers.resnet}


def rows(bench):
    for name, build in MODELS.items():
        # The first model warms up the code for all.
        race = partial(bench.race, rounds=2) if build is layers.tiny else bench.long_race
        keras.utils.set_random_seed(0)
        model, folder = build(), emptied(bench.folder / "model")
        x = np.random.default_rng(0).uniform(0, 3, (1, *model.input_shape[1:])).astype("float32")
        agrees = partial(_agrees, np.asarray(model(x)))
        yield converting(race, name, model, folder, x, agrees)
        yield exporting(race, name, folder, x, agrees)


def _agrees(expected, who, found):
    np.testing.assert_allclose(found, expected, atol=1e-3 * abs(expected).max(), err_msg=who)


def converting(race, name, model, folder, x, agrees):
    """It leaves the SavedModel in `saved`, and the last contestant's result, which is ours, in `web`."""
    saved, web = folder / "saved", folder / "web"
    model.export(saved, verbose=False)
    model.save(folder / "model.keras")
    model.save(folder / "model.h5")
    contestants = {
        US: partial(our_command.run, "convert", saved, web),
        **({official.NAME: partial(official.convert, saved, web)} if official.COMMAND else {}),
        "ours from .keras": partial(our_command.run, "convert", folder / "model.keras", web),
        "ours from .h5": partial(our_command.run, "convert", folder / "model.h5", web),
        "ours from a live model": partial(modelstow.convert, model, web),
    }

    def check(who, _):
        agrees(who, modelstow.load_frozen_model(web).predict(x))

    return race(f"Command, from a SavedModel, {name}", contestants, check, reset=partial(emptied, web))


def exporting(race, name, folder, x, agrees):
    web, out = folder / "web", folder / "out"

    def with_tensorflow():
        converter = tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved"))
        (out / "m.tflite").write_bytes(converter.convert())

    def check(who, _):
        (file,) = out.iterdir()
        (found,) = (_in_onnx_runtime if file.suffix == ".onnx" else _in_litert)(file, x)
        agrees(who, found)

    contestants = {
        US: partial(modelstow.export, web, out / "m.tflite"),
        "TensorFlow, unchecked": with_tensorflow,
        "ours to ONNX": partial(modelstow.export, web, out / "m.onnx"),
        our_command.NAME: partial(our_command.run, "export", web, out / "m.tflite"),
    }
    return race(f"Export to TFLite, {name}", contestants, check, reset=partial(emptied, out))


def _in_litert(file, x):
    runner = Interpreter(str(file)).get_signature_runner()
    return runner(**dict.fromkeys(runner.get_input_details(), x)).values()


def _in_onnx_runtime(file, x):
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    return session.run(None, {session.get_inputs()[0].name: x})
