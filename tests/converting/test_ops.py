"""After `convert`, TF.js computes what TensorFlow does for every op, or the op is refused by name."""

import numpy as np
import pytest

import modelstow
from tests.converting import in_tfjs
from tests.core.frozen.graphs import names, noise, require_library
from tests.core.frozen.ops.expressions import fed, model_of, op
from tests.core.frozen.ops.table import MODELS

FLAGS = noise(3, 4) > 0
WHOLE = np.arange(-6, 6, dtype=np.int32).reshape(3, 4)
WINDOW = {"strides": [1, 2, 2, 1], "padding": "SAME", "data_format": "NHWC"}


def einsum(equation, *shapes):
    return op.Einsum(*(fed(noise(*shape, seed=at)) for at, shape in enumerate(shapes)), equation=equation)


# What TF.js lacks, or gets wrong on one of its backends.
SUBSTITUTED = {
    "Erfc": op.Erfc(fed(noise(5))),
    "Softsign": op.Softsign(fed(noise(5))),
    "Rint and Inv": op.Inv(op.Rint(fed([1.5, 2.5, -3.2]))),
    "MulNoNan": op.MulNoNan(fed([np.inf, 2.0]), fed([0.0, 3.0])),
    "TruncateDiv and TruncateMod": (op.TruncateDiv(fed(WHOLE), -4), op.TruncateMod(fed(WHOLE), 4)),
    "SpaceToDepth": op.SpaceToDepth(fed(noise(2, 4, 6, 3)), block_size=2),
    "Cumsum from the end": op.Cumsum(fed(noise(2, 3, 4)), -2),
    "ClipByValue by tensors": op.ClipByValue(fed(noise(5)), noise(5, seed=1) - 3, noise(5, seed=2) / 9),
    "ClipByValue of integers": op.ClipByValue(fed(WHOLE), -1, 3),
    "reversed flags": op.ReverseV2(fed(FLAGS), [1]),
    "strided integers": op.StridedSlice(fed(WHOLE), [0, 3], [3, 0], [1, -2]),
    "selected flags": op.SelectV2(fed(FLAGS), fed(FLAGS[::-1].copy()), False),
    "OneHot of fractions": op.OneHot(fed([0, 2]), 3, 0.9, 0.05, T="DT_FLOAT"),
    "a stack that broadcasts inside": op.BatchMatMulV2(fed(noise(2, 1, 3, 4)), fed(noise(2, 3, 4, 5))),
    "stacks that both broadcast": op.BatchMatMulV2(fed(noise(2, 1, 3, 4)), fed(noise(3, 5, 4)), adj_y=True),
    "Conv2D in groups": op.Conv2D(fed(noise(1, 5, 5, 4)), noise(3, 3, 2, 6), **WINDOW),
    "Conv2D that skips its last column": op.Conv2D(fed(noise(1, 7, 8, 2)), noise(3, 1, 2, 4), **WINDOW),
    "Einsum in both cases": einsum("aA,Ab->ba", (2, 3), (3, 4)),
    "Einsum with an ellipsis": einsum("...ij,...jk->...ik", (2, 1, 3, 4), (5, 4, 2)),
    "Einsum of attention": einsum("aecd,abcd->acbe", (2, 3, 4, 5), (2, 6, 4, 5)),
    "Einsum that sums one side": einsum("abc,cd->d", (2, 3, 4), (4, 5)),
    "Einsum of an outer product": einsum("a,b->ab", (2,), (3,)),
}
CASES = MODELS | {name: model_of(case) for name, case in SUBSTITUTED.items()}
REFUSED = {
    *("FakeQuantWithMinMaxVars", "RandomUniformInt", "BitwiseAnd", "TensorListPopBack"),
    *("RaggedRange", "RaggedGather", "RaggedTensorToTensor", "HashTable", "HashTableV2"),
}
ONLY_THE_FIRST_IMAGE = "ImageProjectiveTransformV3 stops after one image"
# docs/converting.md lists these. The backend lacks their kernels, or its kernels are wrong.
NOT_IN_WASM = (
    *("Complex", "complex", "Real", "Imag", "FFT", "of strings", "a string", "StaticRegexReplace"),
    *("GatherV2 in batches", "ImageProjectiveTransformV3", "Dilation2D", "MaxPoolWithArgmax"),
)


def source_of(case):
    ends = {"inputs": case.feeds, "outputs": case.outputs}
    return case.artifacts().replace(
        signature={side: names(**{x: x for x in keys}) for side, keys in ends.items()}
    )


def is_refused(name):
    if name.endswith("by attributes"):  # TF.js's own form of the op, which does nothing.
        return False
    return name == ONLY_THE_FIRST_IMAGE or any(node["op"] in REFUSED for node in CASES[name].all_nodes())


@pytest.mark.parametrize("name", list(filter(is_refused, CASES)))
def test_an_op_that_cannot_be_made_right_is_named(name, tmp_path):
    require_library()
    with pytest.raises(modelstow.UnsupportedModelError) as raised:
        modelstow.convert(source_of(CASES[name]), tmp_path / "web")
    assert {*REFUSED, "ImageProjectiveTransformV3"} & set(raised.value.ops)
    assert not list(tmp_path.iterdir())


def test_tfjs_computes_what_tensorflow_does(tmp_path, subtests):
    require_library()
    jobs, expected = {}, {}
    for number, name in enumerate(name for name in CASES if not is_refused(name)):
        case, source = CASES[name], source_of(CASES[name])
        modelstow.convert(source, tmp_path / str(number), sample=case.feeds)
        expected[name] = modelstow.FrozenModel(source).execute(case.feeds, case.outputs)
        jobs[name] = in_tfjs.job(tmp_path / str(number), case.feeds.values())
    for_wasm = {name: job for name, job in jobs.items() if not any(word in name for word in NOT_IN_WASM)}
    for backend, chosen in {"cpu": jobs, "wasm": for_wasm}.items():
        for name, answer in in_tfjs.run_jobs(chosen, tmp_path, backend).items():
            with subtests.test(f"{backend}: {name}"):
                in_tfjs.check(answer, expected[name])
