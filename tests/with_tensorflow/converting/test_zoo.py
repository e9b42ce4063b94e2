"""Converted Keras models give Keras's outputs in stock TF.js."""

import json
from typing import NamedTuple

import numpy as np
import pytest

import modelstow
from tests.converting import in_tfjs
from tests.support.browser import SOFTWARE_WEBGL, Browser, public_folder
from tests.support.servers import BUCKET
from tests.with_tensorflow.converting import zoo

TOLERANCE = 5e-4
IN_BROWSER = ["MobileNetV2", "every_fusion", "unet", "sentiment_lstm", "language_model", "by_name"]
PAGE = """<!doctype html><script src="tf.min.js"></script><script src="predict.js"></script><script>
async function main() {
  const answers = { webgl: await tf.setBackend("webgl") };
  for (const [name, job] of Object.entries(await (await fetch("jobs.json")).json())) {
    answers[name] = await tf.loadGraphModel(job.model).then((model) => predict(tf, model, job)).catch(String);
  }
  await fetch("result", { method: "POST", body: JSON.stringify(answers) });
}
main();
</script>"""


class Case(NamedTuple):
    folder: object
    inputs: list
    expected: list


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    def convert(name):
        model, folder = zoo.build(name), tmp_path_factory.mktemp(name)
        modelstow.convert(model, folder)
        inputs = zoo.inputs_for(model)
        return Case(folder, inputs, zoo.outputs_for(model, inputs))

    return {name: convert(name) for name in zoo.MODELS}


@pytest.fixture(scope="module")
def answers(cases, tmp_path_factory):
    """The plain JavaScript backend would take minutes for the larger networks."""
    chosen = {"wasm": zoo.MODELS, "cpu": ["MobileNetV3Small", *zoo.OTHERS]}
    return {
        backend: in_tfjs.run_jobs(
            {name: in_tfjs.job(cases[name].folder, cases[name].inputs) for name in names},
            tmp_path_factory.mktemp(backend),
            backend,
        )
        for backend, names in chosen.items()
    }


@pytest.mark.parametrize("name", zoo.MODELS)
def test_tfjs_gives_what_keras_does(cases, answers, name):
    expected = cases[name].expected
    assert np.ptp(expected[0], axis=0).max() > 10 * TOLERANCE, "the rows must differ, or this shows nothing"
    for by_name in answers.values():
        if name in by_name:
            in_tfjs.check(by_name[name], expected, TOLERANCE)


@pytest.mark.parametrize(
    ("name", "inputs", "outputs"),
    [("two_towers", ["user", "item"], ["score", "taste"]), ("by_name", ["deep", "wide"], ["class", "price"])],
)
def test_inputs_and_outputs_keep_their_names_and_order(answers, name, inputs, outputs):
    assert (answers["cpu"][name]["inputKeys"], answers["cpu"][name]["outputKeys"]) == (inputs, outputs)


def test_a_mobilenet_is_only_fused_convolutions_and_sums(cases):
    ops = {node["op"] for node in modelstow.load(cases["MobileNetV2"].folder).model_topology["node"]}
    fused = {"_FusedConv2D", "FusedDepthwiseConv2dNative", "_FusedMatMul"}
    assert ops == fused | {"Placeholder", "Const", "AddV2", "Mean", "Identity"}


def test_chromium_runs_them_from_minio_with_webgl(cases, minio, server, tmp_path):
    public, jobs = public_folder(minio), {}
    for name in IN_BROWSER:
        modelstow.convert(zoo.build(name), f"{public}/{name}", storage_options=minio.options)
        jobs[name] = in_tfjs.job(f"{minio.endpoint}/{BUCKET}/public/{name}/model.json", cases[name].inputs)
    server.files |= {"predict.js": in_tfjs.SCRIPT.read_bytes(), "jobs.json": json.dumps(jobs).encode()}
    answers = Browser(server, tmp_path, PAGE, SOFTWARE_WEBGL).visit()
    assert answers["webgl"]
    for name in IN_BROWSER:
        in_tfjs.check(answers[name], cases[name].expected, TOLERANCE)
