"""TensorFlow turns oneDNN on for some processors only, so these ask for it, in a process of their own."""

import os
import time

import numpy as np

from tests.core.frozen.graphs import const, frozen, node, noise, placeholder, python

CONVOLUTION = {"T": "DT_FLOAT", "strides": [1, 1, 1, 1], "padding": "VALID"}


def image(*sizes):
    """TensorFlow fuses more when it knows shapes, and does not trust those of placeholders."""
    return [
        placeholder("fed"),
        const("sizes", "DT_INT32", [4], intVal=sizes),
        node("x", "Reshape", "fed", "sizes"),
    ]


def with_onednn(check, enabled=True):
    code = f"from tests.core.frozen.test_onednn import {check.__name__} as check; print(check())"
    return float(python(code, env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": str(int(enabled))}).stdout)


def error_of_padded_shortcut():
    weights = {"w": noise(1, 1, 4, 8), "b": noise(8), "p": np.int32([[0, 0], [0, 0], [0, 0], [0, 4]])}
    nodes = [
        *image(1, 6, 6, 4),
        *(const("w", sizes=[1, 1, 4, 8]), const("b", sizes=[8]), const("p", "DT_INT32", [4, 2])),
        node("conv", "_FusedConv2D", "x", "w", "b", fused_ops=["BiasAdd"], **CONVOLUTION),
        node("shortcut", "Pad", "x", "p", T="DT_FLOAT"),
        node("sum", "AddV2", "shortcut", "conv"),
        node("y", "Neg", "sum"),
    ]
    x = noise(1, 6, 6, 4)
    expected = x @ weights["w"][0, 0] + weights["b"] + np.pad(x, weights["p"])
    return abs(frozen(nodes, weights).predict(x) + expected).max()


def error_of_rounded_hard_swish():
    weights = {"w": noise(1, 1, 4, 8), "b": noise(8), "three": np.float32(3), "sixth": np.float16(1 / 6)}
    nodes = [
        *image(1, 6, 6, 4),
        *(const(name, sizes=value.shape) for name, value in weights.items()),
        node("conv", "_FusedConv2D", "x", "w", "b", fused_ops=["BiasAdd"], **CONVOLUTION),
        node("shifted", "Add", "conv", "three"),
        node("gate", "Relu6", "shifted"),
        node("scaled", "Mul", "sixth", "conv"),
        node("swish", "Mul", "scaled", "gate"),
        node("y", "Neg", "swish"),
    ]
    x = noise(1, 6, 6, 4)
    conv = x @ weights["w"][0, 0] + weights["b"]
    return abs(
        frozen(nodes, weights).predict(x) + conv * float(weights["sixth"]) * (conv + 3).clip(0, 6)
    ).max()


def seconds_of_large_filter():
    nodes = [
        *image(1, 12, 12, 96),
        const("w", sizes=[1, 1, 96, 576]),
        const("b", sizes=[576]),
        node("conv", "_FusedConv2D", "x", "w", "b", fused_ops=["BiasAdd", "Relu6"], **CONVOLUTION),
        node("y", "Neg", "conv"),
    ]
    model, x = frozen(nodes, {"w": noise(1, 1, 96, 576), "b": noise(576)}), noise(1, 12, 12, 96)
    model.predict(x)
    began = time.process_time()
    for _ in range(5):
        model.predict(x)
    return time.process_time() - began


def test_a_padded_shortcut_is_not_merged_into_the_convolution():
    assert with_onednn(error_of_padded_shortcut) < 1e-4


def test_a_rounded_constant_is_used_as_it_is():
    assert with_onednn(error_of_rounded_hard_swish) < 1e-5


def test_the_other_graphs_run_too():
    code = "import pytest, sys; sys.exit(pytest.main(['-q', 'tests/core/frozen/test_importing.py']))"
    assert " passed" in python(code, env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": "1"}).stdout


def test_a_large_filter_gets_a_fast_kernel():
    assert with_onednn(seconds_of_large_filter) < 20 * with_onednn(seconds_of_large_filter, enabled=False)
