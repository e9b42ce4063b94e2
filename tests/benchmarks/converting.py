"""The ways in and out, through the API and the command."""

import shutil
import subprocess
import sys
import zipfile
from functools import partial

import keras
import numpy as np
import safetensors.numpy
import tensorflow as tf

import modelstow
from tests.benchmarks import layers, official, peers
from tests.benchmarks.harness import US
from tests.benchmarks.workloads import emptied, same_as, tensors

TITLE = "Converting, exporting and archives"

MODELS = {"tiny dense": layers.tiny, "Teachable Machine": layers.teachable_machine, "ResNet50": layers.resnet}


def rows(bench):
    for name, build in MODELS.items():
        keras.utils.set_random_seed(0)
        yield from _model_rows(bench, name, build(), emptied(bench.folder / "model"))
    for mebibytes in (2, 512):
        yield from _weight_rows(
            bench, tensors(mebibytes), f"{mebibytes} MiB", emptied(bench.folder / "weights")
        )


def _command(*arguments):
    subprocess.run([sys.executable, "-m", "modelstow", *arguments], check=True, capture_output=True)


def _model_rows(bench, name, model, folder):
    x = np.random.default_rng(0).uniform(0, 3, (1, *model.input_shape[1:])).astype("float32")
    expected, web = np.asarray(model(x)), folder / "web"
    model.export(folder / "saved", verbose=False)
    model.save(folder / "model.keras")
    model.save(folder / "model.h5")

    def check(who, _):
        found = modelstow.load_frozen_model(web).predict(x)
        np.testing.assert_allclose(found, expected, atol=1e-3 * abs(expected).max(), err_msg=who)

    contestants = {
        US: partial(_command, "convert", folder / "saved", web),
        "ours from .keras": partial(_command, "convert", folder / "model.keras", web),
        "ours from .h5": partial(_command, "convert", folder / "model.h5", web),
        "ours from a live model": partial(modelstow.convert, model, web),
    }
    if official.COMMAND:
        contestants[official.NAME] = partial(official.convert, folder / "saved", web)
    yield bench.race(
        f"Command, from a SavedModel, {name}", contestants, check, rounds=2, reset=lambda: emptied(web)
    )

    def with_tensorflow():
        (folder / "m.tflite").write_bytes(
            tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved")).convert()
        )

    modelstow.convert(model, emptied(web))
    contestants = {
        US: partial(modelstow.export, web, folder / "m.tflite"),
        "TensorFlow, unchecked": with_tensorflow,
        "ours to ONNX": partial(modelstow.export, web, folder / "m.onnx"),
        "our command": partial(_command, "export", web, folder / "m.tflite"),
    }
    yield bench.race(f"Export to TFLite, {name}", contestants, check, rounds=2)


def _weight_rows(bench, values, size, folder):
    source, web, same = folder / "in.safetensors", folder / "web", same_as(values)
    safetensors.numpy.save_file(values, source)
    contestants = {
        US: partial(modelstow.convert, source, web),
        "safetensors + tensorflowjs": lambda: peers.tensorflowjs_save(
            safetensors.numpy.load_file(source), web
        ),
        "our command": partial(_command, "convert", source, web),
    }

    def check(who, _):
        same(who, modelstow.load(web).weights)

    yield bench.race(f"From safetensors, {size}", contestants, check, rounds=3, reset=lambda: emptied(web))

    out = folder / "out.safetensors"
    contestants = {
        US: partial(modelstow.export, web, out),
        "tensorflowjs + safetensors": lambda: safetensors.numpy.save_file(
            peers.tensorflowjs_load(web / "model.json"), out
        ),
        "our command": partial(_command, "export", web, out),
    }
    yield bench.race(
        f"To safetensors, {size}",
        contestants,
        lambda who, _: same(who, safetensors.numpy.load_file(out)),
        rounds=3,
    )

    archive = shutil.make_archive(folder / "model", "zip", web)

    def unpack_and_load():
        zipfile.ZipFile(archive).extractall(unpacked := folder / "unpacked")
        return peers.tensorflowjs_load(unpacked / "model.json")

    contestants = {US: lambda: modelstow.load(archive).weights, "zipfile + tensorflowjs": unpack_and_load}
    yield bench.race(f"Load from a zip, {size}", contestants, same, rounds=3)
