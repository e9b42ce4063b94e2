"""`convert` on sources that need only libtensorflow."""

import asyncio
import itertools
import zipfile
from pathlib import Path

import numpy as np
import pytest

import modelstow
from modelstow import UnsupportedModelError, UsageError
from modelstow.plugin import Imported
from tests.converting import in_tfjs
from tests.core.frozen.graphs import (
    artifacts,
    const,
    dense,
    lookup,
    names,
    node,
    noise,
    placeholder,
    require_library,
)
from tests.core.frozen.published import check_outputs, inputs_for
from tests.layers.upscaler import CUSTOM_LAYERS
from tests.support import corpus
from tests.support.needs import ROOT, require

COLOURS = ROOT / "docs/examples/colours"
X = noise(5, 3)
CALLS = itertools.count(1)


@pytest.fixture(autouse=True)
def _needs_the_library():
    require_library()


def ops_in(folder):
    return [node["op"] for node in modelstow.load(folder).model_topology["node"] if node["op"] != "Const"]


def nothing_was_written():
    return not Path("web").exists()


def test_a_zip_of_a_layers_model_keeps_its_labels_and_takes_the_options_of_save(enforcing):
    modelstow.copy(COLOURS, "colours.zip")
    first = modelstow.convert("colours.zip", enforcing.url, label="v1", overwrite=False, **enforcing.options)
    assert (first.carried, first.label, enforcing.inspect().format) == (("labels.txt",), "v1", "graph-model")
    with pytest.raises(modelstow.ConflictError):
        modelstow.convert("colours.zip", enforcing.url, overwrite=False, **enforcing.options)
    again = asyncio.run(modelstow.aio.convert(COLOURS, enforcing.url, if_version="v1", **enforcing.options))
    assert again.reused == again.shards, "the same source gives the same bytes"


def test_a_frozen_graph_becomes_json_with_its_batch_norm_folded_and_its_ops_fused():
    statistics = {
        name: np.abs(noise(4, seed=at)) + 0.1 for at, name in enumerate(["scale", "offset", "mean", "var"])
    }
    nodes = [
        placeholder("x", sizes=[-1, 6, 6, 2]),
        *(const(name, sizes=[4]) for name in statistics),
        *(const("w", sizes=[3, 3, 2, 4]), const("no", "DT_BOOL"), const("ok", "DT_BOOL")),
        node("conv", "Conv2D", "x", "w", strides=[1, 1, 1, 1], padding="SAME"),
        node("training", "PlaceholderWithDefault", "no", dtype="DT_BOOL"),
        node("fork", "Switch", "conv", "training"),
        node("norm", "FusedBatchNormV3", "fork", *statistics, is_training=False),
        node("noisy", "Lgamma", "fork:1"),
        node("joined", "Merge", "norm", "noisy"),
        node("check", "Assert", "ok", "x"),
        node("y", "Relu6", "joined", "^check"),
        node("init", "NoOp"),
    ]
    source = artifacts(nodes, {"w": noise(3, 3, 2, 4), "no": False, "ok": True, **statistics})
    modelstow.export(source, "frozen.pb")
    modelstow.convert("frozen.pb", "web")
    assert ops_in("web") == ["Placeholder", "_FusedConv2D", "Identity"]
    x = noise(3, 6, 6, 2)
    (answer,) = in_tfjs.run_jobs({"": in_tfjs.job(Path("web").absolute(), [x])}, Path.cwd(), "cpu").values()
    in_tfjs.check(answer, [modelstow.FrozenModel(source).execute({"x": x}, "y")])

    modelstow.convert("frozen.pb", "web", outputs="conv")
    assert ops_in("web") == ["Placeholder", "Conv2D", "Identity"]
    with pytest.raises(UsageError, match="no output 'cnv'"):
        modelstow.convert("frozen.pb", "web", outputs="cnv")


def test_the_reported_difference_includes_quantizing_and_a_lone_number_stays_exact():
    nodes = [*dense().model_topology["node"], const("huge"), node("z", "Minimum", "y", "huge")]
    source = artifacts(nodes, {**dense().weights, "huge": 1e9})
    assert modelstow.convert(source, "exact", sample=X).max_difference == 0
    for dtype in ("uint8", "float16"):
        result = modelstow.convert(source, dtype, quantize=dtype, sample=X)
        exact, rough = (modelstow.load_frozen_model(folder).predict(X) for folder in ("exact", dtype))
        assert 0 < result.max_difference == pytest.approx(np.abs(exact - rough).max())
        assert result.max_abs == exact.max()
        assert "huge" not in [weight.name for weight in result.quantized]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda y: y * 1.01, "'scores' is off by"),
        (lambda y: y[:1], r"has the shape \(2, 2\) in place of \(1, 2\)"),
        (lambda y: y * np.nan, "NaN or infinity"),
        (lambda y: y + next(CALLS), "the model is random"),
    ],
)
def test_a_result_that_disagrees_with_its_source_is_not_written(add_format, change, cause):
    def run(inputs):
        return {"scores": change(modelstow.FrozenModel(model).predict(inputs))}

    model = dense().with_weights({"w": np.abs(noise(3, 2))})
    add_format(read=lambda request: Imported(model, run))
    Path("m.toy").write_bytes(b"toy")
    with pytest.raises(UnsupportedModelError, match=f"m.toy: .*{cause}"):
        modelstow.convert("m.toy", "web")
    assert nothing_was_written()


def test_the_source_does_not_run_before_its_ops_are_screened(add_format):
    model = artifacts([placeholder("x", "DT_STRING", []), node("y", "ReadFile", "x")])
    add_format(read=lambda request: Imported(model, lambda inputs: pytest.fail("it ran")))
    Path("m.toy").write_bytes(b"toy")
    with pytest.raises(UnsupportedModelError, match="allow-list: 'ReadFile'"):
        modelstow.convert("m.toy", "web")
    with pytest.raises(UnsupportedModelError, match=r"ops that TF.js lacks: 'ReadFile'"):
        modelstow.convert("m.toy", "web", allow_ops="ReadFile")


def test_all_ops_that_tfjs_lacks_are_named_but_not_those_of_constants():
    nodes = [placeholder("x", sizes=[-1]), const("c"), node("folded", "Digamma", "c")]
    nodes += [node("a", "Lgamma", "x"), node("b", "Zeta", "a", "folded")]
    with pytest.raises(UnsupportedModelError) as raised:
        modelstow.convert(artifacts(nodes, {"c": 2.0}), "web")
    assert raised.value.ops == ("Lgamma", "Zeta")
    with pytest.raises(UnsupportedModelError, match="lookup tables"):
        modelstow.convert(lookup(2), "web")
    assert nothing_was_written()


def test_a_model_that_takes_no_made_up_input_asks_for_a_sample():
    nodes = [
        placeholder("x", sizes=[-1]),
        const("sizes", "DT_INT32", [2]),
        node("y", "Reshape", "x", "sizes"),
    ]
    model = artifacts(nodes, {"sizes": [-1, 7]}, signature={"inputs": names(x="x"), "outputs": names(y="y")})
    with pytest.raises(UsageError, match=r"cannot be checked.*sample="):
        modelstow.convert(model, "web")
    with pytest.raises(UsageError, match="does not run on the sample"):
        modelstow.convert(model, "web", sample=noise(8))
    with pytest.raises(UsageError, match="one value for each input: 'x'"):
        modelstow.convert(model, "web", sample={"z": noise(7)})
    assert nothing_was_written()
    modelstow.convert(model, "web", sample=noise(14))


def test_a_conversion_never_replaces_its_source():
    modelstow.copy(COLOURS, "m")
    modelstow.copy(COLOURS, "m.zip")
    for source, target in [("m", "m/model.json"), ("m.zip", "./m.zip"), ("m.zip/model.json", "m.zip")]:
        with pytest.raises(UsageError, match="is the model itself"):
            modelstow.convert(source, target)
    assert {modelstow.inspect(name).format for name in ("m", "m.zip")} == {"layers-model"}
    modelstow.convert("m", "web.zip")
    assert "labels.txt" in zipfile.ZipFile("web.zip").namelist()


PUBLISHED = {
    entry["id"]: (entry, folder)
    for folder in (corpus.FOLDER, corpus.LAYERS)
    for entry in corpus.models(folder)
    if entry["id"] in ("human-blazeface", "human-faceboxes", "human-meet", "esrgan-slim-x3")
}


@pytest.mark.parametrize("name", list(PUBLISHED) or [None])
def test_a_published_model_gives_its_outputs_in_tfjs_after_converting(name, tmp_path):
    entry, folder = PUBLISHED[require(name, "the corpus")]
    expected = corpus.expected(entry, folder)
    modelstow.convert(corpus.path_of(entry), "web", custom_layers=CUSTOM_LAYERS)
    (answer,) = in_tfjs.run_jobs(
        {"": in_tfjs.job(tmp_path / "web", inputs_for(expected).values())}, tmp_path, "wasm"
    ).values()
    assert not isinstance(answer, str), answer
    results = dict(zip(answer["outputKeys"], answer["outputs"], strict=True))
    keys = [output.get("key") for output in expected["outputs"]] if len(results) > 1 else results
    check_outputs([in_tfjs.array_of(**results[key]) for key in keys], expected)
