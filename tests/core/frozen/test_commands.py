import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import modelstow
from modelstow._cli import main
from tests.core.frozen.graphs import LANGID, artifacts, dense, names, node, noise, placeholder


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == code, result.output
    return result.output


def test_the_example_model_names_languages_from_text_and_files(tmp_path):
    (tmp_path / "a.go").write_text("package tool\nfunc run() error { return nil }")
    texts = ["def twice(x): return x", "SELECT a FROM b WHERE c=1", "const n = await get();"]
    output = command("run", LANGID, "-i", "a.go", *(f"--text={text}" for text in texts))
    assert "'go', 'python', 'sql', 'javascript'" in output


def test_the_example_model_is_what_its_script_makes(tmp_path):
    subprocess.run([sys.executable, LANGID.with_name("make_langid.py"), "made"], check=True)
    made, kept = (
        {f.name: f.read_bytes() for f in folder.iterdir()} for folder in (tmp_path / "made", LANGID)
    )
    assert made == kept


def test_arrays_in_and_an_archive_out():
    modelstow.save(dense(), "model")
    np.save("x.npy", x := noise(5, 3))
    output = command("run", "model", "-i", "features=x.npy", "--fetch", "product", "--save", "out.npz")
    with np.load("out.npz") as saved:
        np.testing.assert_allclose(saved["product"], x @ noise(3, 2), atol=1e-5)
        assert f"max {saved['product'].max():.4g}" in output


def test_several_inputs_as_text():
    nodes = [
        placeholder("a"),
        placeholder("s", "DT_STRING", []),
        node("log", "Log", "a"),
        node("t", "Identity", "s"),
    ]
    modelstow.save(artifacts(nodes, signature={"outputs": names(log="log", file="t")}), "model")
    output = command("run", "model", "-t", "a=[1, 0]", "-t", "s=x=\x1b", "--json", "--save", "out.npz")
    assert json.loads(output) == {"log": [0, None], "file": "x=\x1b"}
    with np.load("out.npz") as saved:
        assert saved["file"] == b"x=\x1b"
    assert "\x1b" not in command("run", "model", "-t", "a=1", "-t", "s=\x1b[2J")
    assert "KEY=VALUE; the model's inputs are 'a', 's'" in command("run", "model", "-t", "1", code=2)


def test_wrong_usage_is_explained_and_writes_nothing(tmp_path):
    modelstow.save(dense(), "model")
    np.save("pickled.npy", np.array([{}]))
    (tmp_path / "out.npz").write_bytes(b"old")
    assert "'features' (float32, shape (None, 3))" in command("run", "model", code=2)
    assert "not a .npy file" in command("run", "model", "-i", "pickled.npy", code=2)
    assert "JSON value" in command("run", "model", "-t", "hello", code=2)
    assert "must have the shape" in command("run", "model", "-t", "[1]", "--save", "out.npz", code=2)
    assert "ends in .pb, " in command("export", "model", "model/model.json", code=2)
    assert (tmp_path / "out.npz").read_bytes() == b"old"


def test_an_export_runs_and_does_not_replace_its_source():
    command("export", LANGID, "langid.pb")
    assert "'python'" in command("run", "langid.pb", "-t", "import os")
    assert "the model itself" in command("export", "langid.pb", "./langid.pb", code=2)


@pytest.mark.parametrize("arguments", [["run", "model", "-t", "note"], ["export", "model", "model.pb"]])
def test_malformed_layers_models_and_refused_ops(tmp_path, arguments):
    modelstow.save(
        modelstow.ModelArtifacts(model_topology={"model_config": {}}, format="layers-model"), "model"
    )
    assert "is not a layer" in command(*arguments, code=5)
    modelstow.save(artifacts([placeholder("x", "DT_STRING", []), node("y", "ReadFile", "x")]), "model")
    assert "--allow-op" in command(*arguments, code=1)
    assert not (tmp_path / "model.pb").exists()
    (tmp_path / "note").touch()
    command(*arguments, "--allow-op", "ReadFile")
