"""Models that Keras 2 generated give what it computes from them."""

import pytest
import tensorflow as tf
import tf_keras

import modelstow
from tests.converting import in_tfjs
from tests.core.frozen.graphs import noise
from tests.layers.generated import catalogue, in_keras
from tests.layers.generated.sketch import inputs_of

MODELS = catalogue.models_for("keras2")


@pytest.mark.parametrize("name", MODELS)
def test_a_generated_model(name, tmp_path):
    sketch = MODELS[name]
    model = in_keras.with_random_weights(in_keras.Builder(tf_keras, tf).build(sketch))
    inputs = inputs_of(sketch, 0)

    catalogue.check(in_keras.through_h5(model, tmp_path), inputs, in_keras.outputs_of(model, sketch, inputs))


@pytest.mark.parametrize("name", ["m.h5", "m.keras", "saved_model"])
def test_each_of_its_files_is_converted_to_what_keras_2_computes(name, tmp_path):
    """Keras 3 has another `hard_sigmoid`, and TF.js gets Keras 2's LayerNormalization wrong."""
    layers = tf_keras.layers
    steps = [
        layers.LSTM(4, recurrent_activation="hard_sigmoid"),
        layers.LayerNormalization(),
        layers.Dense(2),
    ]
    model = in_keras.with_random_weights(tf_keras.Sequential([tf_keras.Input((5, 3)), *steps]))
    model.save(str(tmp_path / name))
    modelstow.convert(tmp_path / name, tmp_path / "web")
    x = noise(3, 5, 3)
    in_tfjs.check(
        in_tfjs.run_jobs({name: in_tfjs.job(tmp_path / "web", [x])}, tmp_path, "cpu")[name], [model(x)]
    )
