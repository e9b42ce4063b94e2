"""`export` as far as it needs only libtensorflow."""

import asyncio
import json
from pathlib import Path

import numpy as np
import pytest

import modelstow
from modelstow import UnsupportedModelError, UsageError
from modelstow.plugin import Imported
from tests.core.frozen.graphs import artifacts, const, dense, node, noise, placeholder, require_library
from tests.support.models import write_files


@pytest.fixture(autouse=True)
def _needs_the_library():
    require_library()


def writing(run, files=("",)):
    def write(graph, path):
        for name in files:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(graph.graph_def)
        return run

    return write


def run_dense(inputs):
    return {"scores": modelstow.FrozenModel(dense()).predict(inputs)}


def test_an_export_has_only_the_models_own_ops():
    from modelstow._frozen.graph.parsing import parse_graph

    nodes = [placeholder("x", sizes=[-1, 2]), const("sixth"), const("margins", "DT_INT32", [2, 2])]
    nodes += [node("scaled", "Mul", "x", "sixth"), node("y", "Pad", "scaled", "margins")]
    modelstow.export(artifacts(nodes, {"sixth": np.float16(1 / 6), "margins": [[0, 0], [1, 1]]}), "m.pb")
    assert [one.op for one in parse_graph(Path("m.pb").read_bytes()).node] == [one["op"] for one in nodes]


def test_it_goes_from_any_backend_to_any_other(folder):
    modelstow.save(dense(), "m")
    result = asyncio.run(modelstow.aio.export("m", f"{folder.url}/m.pb", **folder.options))
    assert (folder.names(), result.bytes, result.format) == (["m.pb"], len(folder.get("m.pb")), "graphdef")
    modelstow.export(f"{folder.url}/m.pb", "again.pb", **folder.options)
    x = noise(2, 3)
    np.testing.assert_array_equal(modelstow.load_frozen_model("again.pb").predict(x), run_dense(x)["scores"])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (writing(lambda inputs: {"scores": run_dense(inputs)["scores"] + 1}), "as a toy, it disagrees"),
        (writing(lambda inputs: 1 / 0), "as a toy, it fails on a sample input: ZeroDivisionError"),
        (writing(lambda inputs: {}), "fails on a sample input: KeyError: 'scores'"),
        (lambda graph, path: path.write_bytes(b"half") / 0, "cannot be written as a toy"),
    ],
)
def test_a_file_that_its_runtime_does_not_bear_out_replaces_nothing(add_format, tmp_path, write, cause):
    add_format(write_graph=write)
    write_files(tmp_path, {"m.toy": b"old"})
    with pytest.raises(UnsupportedModelError, match=cause):
        modelstow.export(dense(), "m.toy")
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"m.toy": b"old"}


def test_a_folder_is_never_mixed_with_other_files(add_format, tmp_path):
    add_format(suffixes=[], main_file="main", write_graph=writing(run_dense, ["main", "data/part"]))
    assert modelstow.export(dense(), "out", format="toy").max_difference == 0
    assert sorted(str(file) for file in Path("out").rglob("*")) == ["out/data", "out/data/part", "out/main"]
    with pytest.raises(modelstow.TargetExistsError, match="holds other files"):
        modelstow.export(dense(), "out", format="toy")


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ("out", {}, r"ends in .pb, .safetensors, .npz, .tflite, .onnx, or a folder"),
        ("m.keras", {}, "ends in"),
        ("out", {"format": "keras"}, "no format 'keras', only 'saved_model', 'graphdef'"),
        ("m.npz", {"format": "graphdef"}, "not a name for a frozen GraphDef"),
        ("model.json", {"format": "npz"}, "not a name for"),
        ("m.pb", {"quantize": "uint8"}, "unknown option 'quantize'"),
        ("m.npz", {"weights": "w"}, "loaded already, so 'weights' cannot apply"),
    ],
)
def test_a_wrong_target_or_option_is_explained(tmp_path, target, options, cause):
    with pytest.raises(UsageError, match=cause):
        modelstow.export(dense(), target, **options)
    assert not list(tmp_path.iterdir())


def test_a_missing_library_and_a_tie_are_named(add_format):
    add_format(write_graph=writing(None), requires={"no_such_module": "toys[all]"})
    with pytest.raises(modelstow.MissingDependencyError, match=r'pip install "toys\[all\]"'):
        modelstow.export(dense(), "m.toy")
    add_format(name="twin", write_graph=writing(None))
    with pytest.raises(modelstow.PluginError, match=r"tie for 'm.toy'"):
        modelstow.export(dense(), "m.toy")
    add_format(name="best", suffixes=[".toy", ".pb"], write_graph=writing(None), priority=1)
    assert {modelstow.export(dense(), name).format for name in ("m.toy", "m.pb")} == {"best"}


def test_a_format_whose_files_are_json_is_not_taken_for_a_manifest(add_format):
    add_format(
        read=lambda request: Imported(modelstow.ModelArtifacts(json.loads(request.fetch("").read_bytes())))
    )
    Path("m.toy").write_text('{"w": [1, 2]}')
    modelstow.convert("m.toy", "web")
    assert modelstow.load("web").weights["w"].tolist() == [1, 2]
