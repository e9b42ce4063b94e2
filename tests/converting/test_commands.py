import json
from pathlib import Path

import numpy as np
import pytest

import modelstow
from tests.core.frozen.graphs import artifacts, node, noise, placeholder, require_library
from tests.core.frozen.test_commands import command
from tests.support.needs import ROOT
from tests.support.servers import BUCKET

COLOURS = ROOT / "docs/examples/colours"


@pytest.fixture(autouse=True)
def _needs_the_library():
    require_library()


def test_convert_reports_the_difference_and_takes_options_for_the_side_that_is_remote(s3):
    options = [f"-o{name}={value}" for name, value in s3.options.items()]
    output = command("convert", COLOURS, url := f"s3://{BUCKET}/converted", "--quantize", "uint8", *options)
    assert "Carried: 'labels.txt'" in output
    assert "The largest difference from the source is" in output
    result = json.loads(command("export", url, "out.npz", "--json", *options))
    assert (result["format"], result["bytes"]) == ("npz", Path("out.npz").stat().st_size)


def test_labels_that_a_post_leaves_behind_bring_no_advice_about_include(server):
    server.on("", lambda request: request.reply(200))
    output = command("convert", COLOURS, server.url)
    assert "Left behind (the target takes only the model): 'labels.txt'" in output
    assert "--include" not in output
    assert json.loads(command("convert", COLOURS, server.url, "--json"))["left"] == ["labels.txt"]


def test_a_sample_and_outputs_can_be_given():
    nodes = [placeholder("a"), placeholder("b"), node("sum", "AddV2", "a", "b"), node("y", "Neg", "sum")]
    modelstow.save(artifacts(nodes), "m")
    np.save("x.npy", noise(2))
    assert "--sample" in command("convert", "m", "web", code=2)
    result = command("convert", "m", "web", "--sample=a=x.npy", "--sample=b=x.npy", "--output=sum", "--json")
    assert json.loads(result)["max_abs"] == pytest.approx(2 * np.abs(noise(2)).max())
    assert [output.key for output in modelstow.inspect("web").outputs] == ["sum"]


def test_custom_layers_come_from_a_file_of_the_users_own():
    double = {"class_name": "Double", "config": {"name": "d", "batch_input_shape": [None, 2]}}
    topology = {"class_name": "Sequential", "config": {"name": "m", "layers": [double]}}
    modelstow.save(modelstow.ModelArtifacts(model_topology=topology), "m")
    Path("mine.py").write_text("LAYERS = {'Double': lambda layer, x: x * 2}")
    assert "'Double'" in command("convert", "m", "web", code=1)
    assert "does not define OTHER" in command("convert", "m", "web", "--custom-layers=mine.py:OTHER", code=2)
    for verb, target in {"convert": "web", "export": "m.pb"}.items():
        command(verb, "m", target, "--custom-layers=mine.py:LAYERS")
        assert modelstow.load_frozen_model(target).predict([[1, 2]]).tolist() == [[2, 4]]


def test_plugins_lists_the_formats():
    rows = {line.split()[0]: line.split()[2:] for line in command("plugins").splitlines() if line}
    assert rows["npz"] == [".npz", "convert", "export"]
    assert rows["tflite"] == [".tflite", "export"]
