"""Keras 3 models of the kinds that people convert, with seeded weights whose outputs depend on the input."""

from functools import partial

import keras
import numpy as np
from keras import applications, layers, ops

BATCH = 3


def _application(name, size=64):
    make = getattr(applications, name)
    return make(input_shape=(size, size, 3), weights=None, classes=10, classifier_activation=None)


def _sequence(shape, *steps, dtype="float32"):
    return keras.Sequential([keras.Input(shape, dtype=dtype), *steps])


def tabular():
    scaling = layers.Normalization(mean=[1.0, 2, 3, 4], variance=[4.0, 3, 2, 1])
    hidden = [layers.Dense(16), layers.BatchNormalization(), layers.PReLU(), layers.Dropout(0.5)]
    return _sequence((4,), scaling, *hidden, layers.Dense(8, "selu"), layers.Dense(1, "sigmoid"))


def augmented_cnn():
    augmenting = [layers.RandomFlip(), layers.RandomRotation(0.1), layers.Rescaling(1 / 2, -1)]
    convolving = [layers.Conv2D(8, 3, activation="relu"), layers.MaxPooling2D(), layers.SeparableConv2D(8, 3)]
    return _sequence((28, 28, 1), *augmenting, *convolving, layers.Flatten(), layers.Dense(10, "softmax"))


def every_fusion():
    """Each linear op before each activation that TF.js can merge with it."""
    image = keras.Input((9, 8, 4))
    linear = [
        *(partial(layers.Conv2D, 4, 1), partial(layers.Conv2D, 4, 3, 2, "same"), partial(layers.Dense, 4)),
        *(partial(layers.DepthwiseConv2D, 3), partial(layers.DepthwiseConv2D, 3, depth_multiplier=2)),
        partial(layers.Conv2D, 4, (3, 1), 2, "same", use_bias=False),
    ]
    activations = [
        *(partial(layers.Activation, name) for name in ("linear", "relu", "relu6", "elu", "sigmoid")),
        *(partial(layers.LeakyReLU, 0.1), partial(layers.PReLU, shared_axes=[1, 2]), layers.PReLU),
    ]
    return keras.Model(image, [after()(first()(image)) for first in linear for after in activations])


def unet():
    image = keras.Input((None, None, 3))
    skip = layers.Conv2D(8, 3, padding="same", activation="relu")(image)
    x = layers.Conv2D(8, 3, padding="same", dilation_rate=2)(layers.MaxPooling2D()(skip))
    x = layers.Conv2DTranspose(8, 2, strides=2)(layers.GroupNormalization(2)(x))
    x = layers.UpSampling2D(interpolation="bilinear")(layers.Concatenate()([x, skip]))
    return keras.Model(image, ops.argmax(layers.Conv2D(3, 1)(x), axis=-1))


def keyword_spotter():
    causal = layers.Conv1D(8, 3, padding="causal", dilation_rate=2, activation="relu")
    steps = [layers.Conv1D(8, 5, strides=2), layers.BatchNormalization(), layers.ReLU(), causal]
    return _sequence((40, 13), *steps, layers.GlobalMaxPooling1D(), layers.Dense(4))


def sentiment_lstm():
    steps = [layers.Embedding(50, 16, mask_zero=True), layers.Bidirectional(layers.LSTM(16))]
    return _sequence((None,), *steps, layers.Dense(1, "sigmoid"), dtype="int32")


def stacked_gru():
    return _sequence((12, 3), layers.GRU(8, return_sequences=True), layers.GRU(8), layers.Dense(2))


def tagger():
    steps = [layers.Embedding(50, 8), layers.SimpleRNN(8, return_sequences=True)]
    return _sequence((None,), *steps, layers.TimeDistributed(layers.Dense(5, "softmax")), dtype="int32")


def sequence_to_sequence():
    source, target = keras.Input((None, 6), name="source"), keras.Input((None, 5), name="target")
    encoded, *state = layers.LSTM(8, return_sequences=True, return_state=True)(source)
    decoded = layers.LSTM(8, return_sequences=True)(target, initial_state=state)
    return keras.Model([target, source], layers.Dense(5)(layers.Attention()([decoded, encoded])))


def video():
    steps = [layers.ConvLSTM2D(4, 3, return_sequences=True), layers.Conv3D(2, 2, activation="tanh")]
    return _sequence((4, 8, 8, 1), *steps)


def _encoder(x, **call):
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 16)(x, x, **call))
    return layers.LayerNormalization()(x + layers.Dense(64)(layers.Dense(128, "gelu")(x)))


def transformer():
    tokens = keras.Input((32,), dtype="int32")
    x = _encoder(_encoder(layers.Embedding(50, 64)(tokens)))
    return keras.Model(tokens, layers.Dense(3)(layers.GlobalAveragePooling1D()(x)))


class Positions(layers.Layer):
    """A layer of the user's own, as in Keras's examples."""

    def build(self, shape):
        self.table = self.add_weight((64, shape[-1]), "uniform")

    def call(self, x):
        return x + ops.take(self.table, ops.arange(ops.shape(x)[1]), axis=0)


def language_model():
    tokens = keras.Input((None,), dtype="int32")
    x = _encoder(Positions()(layers.Embedding(50, 64)(tokens)), use_causal_mask=True)
    return keras.Model(tokens, layers.Dense(50)(x))


def vision_transformer():
    image = keras.Input((32, 32, 3))
    x = layers.Reshape((16, 64))(layers.Conv2D(64, 8, strides=8)(image))
    x = x + layers.GroupQueryAttention(16, 4, 2)(x, x)
    return keras.Model(image, layers.Dense(10)(_encoder(layers.RMSNormalization()(x))[:, 0]))


def two_towers():
    user, item = keras.Input((6,), name="user"), keras.Input((1,), dtype="int32", name="item")
    left, right = layers.Dense(8, name="taste")(user), layers.Flatten()(layers.Embedding(50, 8)(item))
    return keras.Model([user, item], [layers.Dot(1, normalize=True, name="score")([left, right]), left])


def by_name():
    inputs = {"wide": keras.Input((3,)), "deep": keras.Input((5,))}
    x = layers.Concatenate()([inputs["wide"], layers.Dense(4, "mish")(inputs["deep"])])
    return keras.Model(inputs, {"price": layers.Dense(1)(x), "class": layers.Dense(3, "softmax")(x)})


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.first, self.second = layers.Dense(6, "softsign"), layers.Dense(6)

    def call(self, x):
        return ops.cond(ops.sum(x) > 0, lambda: self.second(self.first(x)), lambda: x)


def subclassed():
    (model := Subclassed())(np.ones((1, 6), "float32"))
    return model


APPLICATIONS = {
    **{name: partial(_application, name) for name in ("MobileNet", "MobileNetV2", "MobileNetV3Small")},
    **{name: partial(_application, name) for name in ("EfficientNetB0", "EfficientNetV2B0", "ConvNeXtTiny")},
    **{name: partial(_application, name) for name in ("ResNet50", "DenseNet121")},
    **{name: partial(_application, name, 96) for name in ("InceptionV3", "Xception")},
}
OTHERS = {
    make.__name__: make
    for make in (
        *(tabular, augmented_cnn, every_fusion, unet, keyword_spotter, sentiment_lstm, stacked_gru, tagger),
        *(sequence_to_sequence, video, transformer, language_model, vision_transformer, two_towers, by_name),
        subclassed,
    )
}
MODELS = APPLICATIONS | OTHERS


def inputs_for(model, batch=BATCH, seed=1):
    """In the order of the converted model's inputs."""
    rng = np.random.default_rng(seed)
    ends = getattr(model, "inputs", None) or [keras.Input((6,))]
    shapes = [(batch, *(size or 12 for size in end.shape[1:])) for end in ends]
    return [
        (rng.integers(0, 50, shape) if "int" in end.dtype else rng.normal(0.5, 2, shape)).astype(end.dtype)
        for end, shape in zip(ends, shapes, strict=True)
    ]


def _nested(model, inputs):
    ends = model.input if getattr(model, "inputs", None) and not isinstance(model, keras.Sequential) else None
    return inputs[0] if ends is None else keras.tree.pack_sequence_as(ends, inputs)


def outputs_for(model, inputs):
    return [np.asarray(y) for y in keras.tree.flatten(model(_nested(model, inputs), training=False))]


def build(name):
    """Untrained statistics would let the signal die out, so they are those of a batch."""
    keras.utils.set_random_seed(0)
    model, rng = MODELS[name](), np.random.default_rng(0)
    for weight in model.trainable_weights:
        if weight.name in ("bias", "beta", "gamma", "alpha") or "layer_scale" in weight.path:
            weight.assign_add(rng.uniform(-0.2, 0.2, weight.shape).astype("float32"))
        elif weight.name == "embeddings":
            weight.assign(weight * 20)
    if norms := [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]:
        for norm in norms:
            norm.momentum = 0.0
        model(_nested(model, inputs_for(model, 8, seed=2)), training=True)
    return model
