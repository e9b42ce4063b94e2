"""Exported models give their expected outputs in their own runtimes, or are refused with an op's name."""

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import modelstow
from tests.core.frozen.graphs import dense, lookup, noise
from tests.core.frozen.published import check_outputs, inputs_for
from tests.layers.upscaler import CUSTOM_LAYERS
from tests.support import corpus
from tests.support.needs import require
from tests.with_tensorflow.converting import zoo

PUBLISHED = {
    entry["id"]: (entry, folder)
    for folder in (corpus.FOLDER, corpus.LAYERS)
    for entry in corpus.models(folder)
    if "npm" in entry and (folder == corpus.LAYERS or entry["format"] == "graph")
}
REFUSED = {
    ("human-faceboxes", "tflite"): "TensorArrayV3",
    ("vscode-languagedetection", "tflite"): "TensorListReserve",
    ("vscode-languagedetection", "onnx"): "StringNGrams",
}


def run_onnx(path, inputs):
    session = onnxruntime.InferenceSession(path)
    return dict(
        zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True)
    )


def run_saved_model(path, inputs):
    return tf.saved_model.load(str(path)).signatures["serving_default"](
        **tf.nest.map_structure(tf.constant, inputs)
    )


RUNTIMES = {
    "tflite": lambda path, inputs: Interpreter(str(path)).get_signature_runner()(**inputs),
    "onnx": run_onnx,
    "saved_model": run_saved_model,
}


def run_exported(source, folder, format, values, **options):
    """Return the outputs in the order of the model's own."""
    model = modelstow.load_frozen_model(source, **options)
    result = modelstow.export(source, folder / f"m.{format}", format=format, **options)
    assert result.max_difference is not None
    keys = [info.key for info in model.inputs if not info.optional]
    outputs = RUNTIMES[format](folder / f"m.{format}", dict(zip(keys, values, strict=True)))
    return {info.key: np.asarray(outputs[info.key]) for info in model.outputs}


@pytest.mark.parametrize("format", ["tflite", "onnx"])
@pytest.mark.parametrize("name", list(PUBLISHED) or [None])
def test_a_published_model(name, format, tmp_path):
    entry, folder = PUBLISHED[require(name, "the corpus")]
    expected, path = corpus.expected(entry, folder), corpus.path_of(entry)
    if op := REFUSED.get((name, format)):
        with pytest.raises(modelstow.UnsupportedModelError, match=f"'{op}'") as raised:
            modelstow.export(path, tmp_path / f"m.{format}")
        assert op in raised.value.ops
        assert not list(tmp_path.iterdir())
        return
    results = run_exported(path, tmp_path, format, inputs_for(expected).values(), custom_layers=CUSTOM_LAYERS)
    keys = [output["key"] for output in expected["outputs"]] if len(results) > 1 else results
    check_outputs([results[key] for key in keys], expected)


@pytest.mark.parametrize("format", RUNTIMES)
@pytest.mark.parametrize("way", ["h5", "keras"])
@pytest.mark.parametrize(
    "name", ["sentiment_lstm", "stacked_gru", "sequence_to_sequence", "transformer", "by_name"]
)
def test_a_keras_model_that_was_converted(name, way, format, tmp_path):
    model = zoo.build(name)
    model.save(tmp_path / f"m.{way}")
    modelstow.convert(tmp_path / f"m.{way}", tmp_path / "web")
    inputs = zoo.inputs_for(model)
    results = run_exported(tmp_path / "web", tmp_path, format, inputs)
    for result, expected in zip(results.values(), zoo.outputs_for(model, inputs), strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-4)


def test_a_saved_model_fills_its_tables_and_can_be_exported_again(tmp_path):
    modelstow.export(dense(), tmp_path / "m", format="saved_model")
    modelstow.convert(tmp_path / "m", tmp_path / "web")
    x = noise(2, 3)
    np.testing.assert_allclose(
        modelstow.load_frozen_model(tmp_path / "web").predict(x), modelstow.FrozenModel(dense()).predict(x)
    )
    modelstow.export(lookup(2), tmp_path / "m", format="saved_model")
    (ids,) = run_saved_model(tmp_path / "m", {"words": np.array([b"eel", b"emu"], object)}).values()
    assert ids.numpy().tolist() == [2, -1]


@pytest.mark.parametrize("format", RUNTIMES)
def test_a_state_that_is_an_input_and_an_output(format, tmp_path):
    steps = [keras.Input(batch_shape=(1, 2, 3)), keras.layers.GRU(3, stateful=True)]
    modelstow.convert(keras.Sequential(steps), tmp_path / "web")
    assert modelstow.export(tmp_path / "web", tmp_path / f"m.{format}", format=format).max_difference < 1e-5
