import numpy as np
import pytest

import modelstow
from tests.core.frozen.graphs import (
    LANGID,
    artifacts,
    branching,
    const,
    fused,
    lookup,
    node,
    noise,
    placeholder,
)
from tests.core.frozen.tfjs_reference import job, run_jobs

IMAGE = {"x": noise(1, 6, 6, 4)}
DEPTHWISE = "FusedDepthwiseConv2dNative"
CHAINS = [["BiasAdd"], *(["BiasAdd", last] for last in ("Relu", "Relu6", "Elu", "Sigmoid", "Prelu"))]


def with_kernel(op, kernel, **attributes):
    nodes = [placeholder("x"), const("w", sizes=kernel), node("y", op, "x", "w", **attributes)]
    return artifacts(nodes, {"w": noise(*kernel)})


def filling(op):
    return artifacts([const("s", "DT_INT32", [2]), node("y", op, "s", T="DT_INT32")], {"s": np.int32([2, 3])})


CASES = {
    **{
        f"{op} {'+'.join(steps)}": (fused(op, steps), {"x": noise(3, 4)} if "MatMul" in op else IMAGE, "y")
        for op in ("_FusedConv2D", "_FusedMatMul", DEPTHWISE)
        for steps in CHAINS
    },
    "no bias": (fused(DEPTHWISE, ["NoOp", "Relu6"]), IMAGE, "y"),
    "no bias, Prelu": (fused(DEPTHWISE, ["NoOp", "Prelu"]), IMAGE, "y"),
    "leaky": (fused("_FusedConv2D", ["BiasAdd", "LeakyRelu"], leakyrelu_alpha=0.3), IMAGE, "y"),
    "leaky by default": (fused("_FusedMatMul", ["BiasAdd", "LeakyRelu"]), {"x": noise(3, 4)}, "y"),
    "transposed": (fused("_FusedMatMul", ["BiasAdd"], transpose_b=True), {"x": noise(3, 4)}, "y"),
    "strided": (fused("_FusedConv2D", ["BiasAdd"], strides=[1, 2, 3, 1], padding="VALID"), IMAGE, "y"),
    "dilated": (fused(DEPTHWISE, ["BiasAdd"], dilations=[1, 2, 3, 1]), IMAGE, "y"),
    "dilated fully": (fused("_FusedConv2D", ["BiasAdd", "Relu"], dilations=[1, 2, 3, 1]), IMAGE, "y"),
    "padded": (
        fused("_FusedConv2D", ["BiasAdd"], padding="EXPLICIT", explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0]),
        IMAGE,
        "y",
    ),
    "padded depthwise": (
        fused(DEPTHWISE, ["BiasAdd"], padding="EXPLICIT", explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0]),
        IMAGE,
        "y",
    ),
    "Prelu": (with_kernel("Prelu", [6, 1, 4]), IMAGE, "y"),
    "Conv1D": (with_kernel("Conv1D", [3, 4, 2], stride=2, padding="SAME"), {"x": noise(1, 7, 4)}, "y"),
    "DepthwiseConv2d": (
        with_kernel("DepthwiseConv2d", [3, 3, 4, 2], strides=[1] * 4, dilations=[1] * 4, padding="SAME"),
        IMAGE,
        "y",
    ),
    "Ones": (filling("Ones"), {}, "y"),
    "Zeros": (filling("Zeros"), {}, "y"),
    "If": (branching(), {"flag": True, "x": noise(1, 2)}, "y"),
    "table by name": (lookup(1), {"words": ["eel", "emu", "cat"]}, "ids"),
    "table by resource": (lookup(2), {"words": ["eel", "emu", "cat"]}, "ids"),
    "example": (modelstow.load(LANGID), {"code": ["import os", "", "x := <-done"]}, "scores"),
}


@pytest.fixture(scope="module")
def from_tfjs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tfjs")
    jobs = []
    for number, (model, inputs, output) in enumerate(CASES.values()):
        modelstow.save(model, folder / str(number))
        jobs.append(job(folder / str(number) / "model.json", inputs, [output]))
    return dict(zip(CASES, run_jobs(jobs, folder), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_we_compute_what_tfjs_does(from_tfjs, case):
    model, inputs, output = CASES[case]
    result, expected = modelstow.FrozenModel(model).execute(inputs, output), from_tfjs[case]["outputs"][0]
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5)
