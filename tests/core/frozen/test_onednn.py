"""oneDNN is on or off for a whole process, so each of these tests starts one."""

import os
import time
from pathlib import Path

import numpy as np
import pytest

from modelstow import FrozenModel
from tests.core.frozen.graphs import LANGID, artifacts, const, frozen, node, noise, placeholder, python

CONVOLUTION = {"T": "DT_FLOAT", "strides": [1, 1, 1, 1], "padding": "VALID"}
SETTINGS = ("TF_ENABLE_ONEDNN_OPTS", "TF_ONEDNN_THREADPOOL_USE_CALLER_THREAD")
REPORT = """
import os, subprocess, sys, modelstow
from modelstow._frozen.binding.library import has_onednn
modelstow.load_frozen_model(sys.argv[1]).predict(["import os"])
inherited = subprocess.run(["env"], capture_output=True, text=True).stdout.splitlines()
print(has_onednn(), *[line for line in inherited if line.startswith("TF_") and "ONEDNN" in line])
"""


def image(*sizes):
    """TensorFlow fuses more when it knows shapes, and does not trust those of placeholders."""
    return [
        placeholder("fed", sizes=sizes),
        const("sizes", "DT_INT32", [4], intVal=sizes),
        node("x", "Reshape", "fed", "sizes"),
    ]


def with_onednn(check, enabled=True):
    code = f"from tests.core.frozen.test_onednn import {check.__name__} as check; print(check())"
    return float(python(code, env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": str(int(enabled))}).stdout)


def padded_shortcut():
    weights = {"w": noise(1, 1, 4, 8), "b": noise(8), "p": np.int32([[0, 0], [0, 0], [0, 0], [0, 4]])}
    nodes = [
        *image(1, 6, 6, 4),
        *(const("w", sizes=[1, 1, 4, 8]), const("b", sizes=[8]), const("p", "DT_INT32", [4, 2])),
        node("conv", "_FusedConv2D", "x", "w", "b", fused_ops=["BiasAdd"], **CONVOLUTION),
        node("shortcut", "Pad", "x", "p", T="DT_FLOAT"),
        node("sum", "AddV2", "shortcut", "conv"),
        node("y", "Neg", "sum"),
    ]
    return artifacts(nodes, weights)


def error_of_padded_shortcut():
    model, x = padded_shortcut(), noise(1, 6, 6, 4)
    weights = model.weights
    expected = x @ weights["w"][0, 0] + weights["b"] + np.pad(x, weights["p"])
    return abs(FrozenModel(model).predict(x) + expected).max()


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


def error_of_residual_block():
    weights = {"w": noise(1, 1, 4, 4), "b": noise(4)}
    nodes = [
        placeholder("x", sizes=[-1, 6, 6, 4]),
        *(const(name, sizes=value.shape) for name, value in weights.items()),
        node("conv", "_FusedConv2D", "x", "w", "b", fused_ops=["BiasAdd"], **CONVOLUTION),
        node("sum", "AddV2", "conv", "x"),
        node("active", "Relu", "sum"),
        node("y", "Neg", "active"),
    ]
    model, x, row = frozen(nodes, weights), noise(2, 6, 6, 4), noise(1, 6, 6, 4)
    shared = frozen([*nodes, node("z", "Sub", "y", "sum")], weights)
    total = x @ weights["w"][0, 0] + weights["b"] + x
    pairs = [
        (model.predict(x), -total.clip(0)),
        (model.execute(x, ["y", "sum"]), [-total.clip(0), total]),
        (model.execute({"sum": x}, "y"), -x.clip(0)),
        (model.execute({"x": x, "conv": row}, "y"), -(x + row).clip(0)),
        (shared.predict(x), -total.clip(0) - total),
    ]
    return max(abs(np.subtract(found, expected)).max() for found, expected in pairs)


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


def report_with(**settings):
    environment = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    return python(REPORT, LANGID, env=environment | settings)


def test_onednn_is_on_without_a_notice_and_children_do_not_inherit_that():
    processors = Path("/proc/cpuinfo")
    if not (processors.exists() and " avx2 " in processors.read_text()):
        pytest.skip("oneDNN is left to TensorFlow on this machine")
    done = report_with()
    assert done.stdout == "True\n"
    assert "oneDNN custom operations" not in done.stderr


@pytest.mark.parametrize("off", ["0", "false"])
def test_the_user_can_turn_onednn_off(off):
    assert report_with(TF_ENABLE_ONEDNN_OPTS=off).stdout == f"False TF_ENABLE_ONEDNN_OPTS={off}\n"


def test_a_residual_sum_can_be_fed_fetched_and_shared():
    assert with_onednn(error_of_residual_block) < 1e-4


def test_a_padded_shortcut_is_not_merged_into_the_convolution():
    assert with_onednn(error_of_padded_shortcut) < 1e-4


def test_a_rounded_constant_is_used_as_it_is():
    assert with_onednn(error_of_rounded_hard_swish) < 1e-5


def test_the_other_graphs_run_too():
    code = "import pytest, sys; sys.exit(pytest.main(['-q', 'tests/core/frozen/test_importing.py']))"
    assert " passed" in python(code, env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": "1"}).stdout


def test_a_large_filter_gets_a_fast_kernel():
    assert with_onednn(seconds_of_large_filter) < 20 * with_onednn(seconds_of_large_filter, enabled=False)
