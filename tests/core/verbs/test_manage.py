import json
import os

import pytest

import modelstow
from tests.support.models import assert_weights, foreign_files, legacy_files, mixed, weights, write_files
from tests.support.stores import fail

ODD = "m #1?[a] é"


def test_list_models(folder):
    for name in ("a", "a/b/other.json", ODD):
        modelstow.save(weights(), f"{folder.url}/{name}", **folder.options)
    folder.put(
        {
            "package.json": b"{}",
            "broken.json": b"{",
            **{f"old/{n}": data for n, data in legacy_files().items()},
        }
    )
    found = modelstow.list_models(folder.url, **folder.options)
    names = ["a/b/other.json", "a/model.json", f"{ODD}/model.json", "old/tensorflowjs_model.pb"]
    assert list(found) == [f"{folder.url}/{name}" for name in names]
    assert [info.stored_bytes for info in found.values()] == [12_000, 12_000, 12_000, None]
    assert modelstow.list_models(f"{folder.url}/nothing", **folder.options) == {}


def test_remove_touches_only_the_models_own_files(folder):
    others = {
        f"{ODD}/notes.txt": b"1",
        f"{ODD}/stray.bin": b"2",
        "m #1Xa é/model.json": b"3",
        f"{ODD}2/model.json": b"4",
    }
    folder.put(others)
    modelstow.save(weights(), f"{folder.url}/{ODD}", shard_size=5000, **folder.options)
    planned = modelstow.remove(f"{folder.url}/{ODD}", dry_run=True, **folder.options)
    assert (len(planned), len(folder.names())) == (4, 8)
    assert modelstow.remove(f"{folder.url}/{ODD}", **folder.options) == planned
    assert folder.names() == sorted(others)
    with pytest.raises(modelstow.CorruptModelError, match=r"not a TF\.js model"):
        modelstow.remove(f"{folder.url}/{ODD}2", **folder.options)


def test_shared_shards_go_with_the_last_manifest(folder):
    files = foreign_files(weights())
    folder.put({**files, "twin.json": files["model.json"]})
    modelstow.remove(folder.url, **folder.options)
    assert_weights(modelstow.load(f"{folder.url}/twin.json", **folder.options), weights())
    modelstow.remove(f"{folder.url}/twin.json", **folder.options)
    assert folder.names() == []


def test_a_legacy_model_moves_whole(folder):
    folder.put({f"old/{name}": data for name, data in legacy_files().items()})
    modelstow.move(f"{folder.url}/old", f"{folder.url}/new", **folder.options)
    model = modelstow.load(f"{folder.url}/new", **folder.options)
    assert_weights(model, mixed())
    assert model.model_topology == legacy_files()["tensorflowjs_model.pb"]
    assert all(name.startswith("new/") for name in folder.names())


def test_removing_some_other_graph_spares_the_legacy_model_beside_it(tmp_path):
    write_files(tmp_path, {**legacy_files(), "export.pb": b"\1"})
    assert modelstow.remove(tmp_path / "export.pb") == [str(tmp_path / "export.pb")]


@pytest.mark.parametrize("quantize", ["uint8", {"float16": "w1*", "uint16": True}])
def test_a_streamed_quantization_equals_one_in_memory(folder, tmp_path, monkeypatch, quantize):
    monkeypatch.setattr("modelstow._stored.payloads._BATCH", 9000)
    values = {**weights(count=12), **mixed(), "large": weights(size=90_000)["w0"]}
    modelstow.save(values, tmp_path / "source", shard_size=70_001)
    expected = modelstow.save(values, tmp_path / "direct", quantize=quantize)
    result = modelstow.copy(
        tmp_path / "source",
        folder.url,
        quantize=quantize,
        shard_size=7001,
        target_options=folder.options["storage_options"],
    )
    copied, direct = modelstow.load(folder.url, **folder.options), modelstow.load(tmp_path / "direct")
    assert (copied.weight_specs, copied.weight_data, result.quantized) == (
        direct.weight_specs,
        direct.weight_data,
        expected.quantized,
    )


def test_quantizing_in_place_and_again(tmp_path):
    modelstow.save(weights(), tmp_path)
    modelstow.copy(tmp_path, tmp_path, quantize="uint8")
    first = modelstow.load(tmp_path)
    assert modelstow.copy(tmp_path, tmp_path, quantize="uint8").quantized == ()
    modelstow.copy(tmp_path, tmp_path, quantize="float32")
    assert_weights(modelstow.load(tmp_path), first.weights)
    assert (modelstow.inspect(tmp_path).stored_bytes, len(list(tmp_path.iterdir()))) == (12_000, 2)


def test_verify_finds_what_only_decoding_shows(tmp_path):
    spec = {
        "name": "w",
        "shape": [1],
        "dtype": "int32",
        "quantization": {"dtype": "uint8", "min": 2**31 - 2, "scale": 1},
    }
    write_files(
        tmp_path, {"model.json": json.dumps([{"paths": ["w"], "weights": [spec]}]).encode(), "w": b"\5"}
    )
    with pytest.raises(modelstow.CorruptModelError, match=r"model\.json: weight 'w'.*outside int32"):
        modelstow.verify(tmp_path)


def test_list_models_says_which_folder_it_could_not_read(tmp_path, monkeypatch, caplog):
    for name in ("open", "shut"):
        modelstow.save(weights(), tmp_path / name)
    scandir = os.scandir
    monkeypatch.setattr(
        os, "scandir", lambda path: fail(PermissionError()) if path.endswith("shut") else scandir(path)
    )
    assert list(modelstow.list_models(tmp_path)) == [str(tmp_path / "open/model.json")]
    assert "shut' cannot be read" in caplog.text
