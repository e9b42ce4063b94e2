"""What a manifest may look like, and that a save keeps all of it."""

import json

import numpy as np
import pytest
from hypothesis import given, strategies as st

import modelstow
from modelstow._format.shards import readable_by_tfjs
from tests.support.models import assert_weights, foreign_files, mixed, own_files, write_files


def reordered(value):
    return {k: reordered(value[k]) for k in reversed(value)} if isinstance(value, dict) else value


def with_nulls(document):
    for spec in document["weightsManifest"][0]["weights"]:
        spec.update(quantization=None, group=None)
    return {**document, "signature": None, "modelTopology": None, "userDefinedMetadata": None}


EDITS = {
    "bom": lambda d: json.dumps(d, ensure_ascii=False).encode("utf-8-sig"),
    "utf-16": lambda d: json.dumps(d, ensure_ascii=False).encode("utf-16"),
    "utf-16-be without a bom": lambda d: json.dumps(d).encode("utf-16-be"),
    "crlf": lambda d: json.dumps(d, indent="\t").replace("\n", "\r\n").encode() + b"\r\n",
    "sorted keys": lambda d: json.dumps(d, sort_keys=True).encode(),
    "reversed keys": lambda d: json.dumps(reordered(d)).encode(),
    "nulls": lambda d: json.dumps(with_nulls(d)).encode(),
    "whole numbers with a point": lambda d: json.dumps(json.loads(json.dumps(d), parse_int=float)).encode(),
    "dot slash": lambda d: json.dumps(d).replace('"group1', '"./group1').encode(),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("ours", [True, False])
def test_ordinary_edits_change_nothing(tmp_path, edit, ours):
    values = {**mixed(), "é": np.ones(1, "f4")}
    files = own_files(values, tmp_path / "made") if ours else foreign_files(values)
    files["other name"] = EDITS[edit](json.loads(files.pop("model.json")))
    assert_weights(modelstow.load(write_files(tmp_path / "m", files) / "other name"), values)


@pytest.mark.parametrize("verb", ["save", "copy"])
def test_a_round_trip_loses_nothing(tmp_path, verb):
    quantization = {"dtype": "uint8", "min": 1, "scale": 2, "odd": 1}
    groups = [
        {
            "paths": ["a"],
            "weights": [{"name": "q", "shape": [3], "dtype": "int32", "quantization": quantization}],
            "x": 1,
        },
        {"paths": [], "weights": []},
        {"paths": ["b"], "weights": [{"name": "d", "shape": [], "dtype": "bool", "y": None}] * 2},
    ]
    document = {
        "unknown": [1],
        "signature": {"outputs": {"z": {}, "a": {}}},
        "format": None,
        "weightsManifest": groups,
    }
    source = write_files(
        tmp_path / "a", {"model.json": json.dumps(document).encode(), "a": b"\1\2\3", "b": b"\0\2"}
    )
    getattr(modelstow, verb)(modelstow.load(source) if verb == "save" else source, tmp_path / "b")
    saved = json.loads((tmp_path / "b/model.json").read_text())
    del saved["modelstow"]
    for group, original in zip(saved["weightsManifest"], groups, strict=True):
        del group["modelstow"]
        group["paths"] = original["paths"]
    assert json.dumps(saved) == json.dumps(document)
    assert modelstow.load(tmp_path / "b").weight_data == b"\1\2\3\0\2"


@pytest.mark.parametrize("verb", ["save", "copy"])
def test_forms_that_tfjs_cannot_read_are_saved_in_one_that_it_can(tmp_path, verb):
    specs = [
        {"name": "u", "shape": [1], "dtype": "uint8"},
        {"name": "s", "shape": [3], "dtype": "string", "delimiter": "\0", "byteLength": 5},
        {"name": "v", "shape": [1], "dtype": "uint16"},
    ]
    manifest = json.dumps([{"paths": ["w"], "weights": specs}]).encode()
    source = write_files(
        tmp_path / "a", {"weights_manifest.json": manifest, "w": b"\xffa\0\0\xc3\xa9\xff\xff"}
    )
    assert modelstow.load(source).weights["v"].dtype == np.uint16
    getattr(modelstow, verb)(modelstow.load(source) if verb == "save" else source, tmp_path / "b")
    model = modelstow.load(tmp_path / "b")
    assert [spec["dtype"] for spec in model.weight_specs] == ["int32", "string", "int32"]
    assert "delimiter" not in model.weight_specs[1]
    assert [list(value) for value in model.weights.values()] == [[255], [b"a", b"", "é".encode()], [65535]]


def test_a_bare_manifest_stays_bare_under_its_usual_name(tmp_path):
    modelstow.save(mixed(), tmp_path / "face-weights_manifest.json")
    assert isinstance(json.loads((tmp_path / "face-weights_manifest.json").read_text()), list)
    assert_weights(modelstow.load(tmp_path / "face-weights_manifest.json"), mixed())


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda group: group["modelstow"].update(version=2), "upgrade modelstow"),
        (lambda group: group["modelstow"]["shards"][0].update(xxh3="zz"), "malformed"),
        (lambda group: group["modelstow"]["shards"].pop(), "disagree with its recorded sizes"),
    ],
)
def test_bad_records_can_be_ignored_on_request(tmp_path, edit, cause):
    document = json.loads(own_files(mixed(), tmp_path)["model.json"])
    edit(document["weightsManifest"][0])
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(modelstow.CorruptModelError, match=f"model.json: .*{cause}"):
        modelstow.load(tmp_path)
    assert_weights(modelstow.load(tmp_path, verify_checksums=False), mixed())


def test_metadata_that_is_not_json_is_refused_and_leaves_nothing(tmp_path):
    with pytest.raises(modelstow.UsageError, match="cannot be written as JSON"):
        modelstow.save(modelstow.ModelArtifacts(mixed(), user_defined_metadata={"x": float("nan")}), tmp_path)
    assert list(tmp_path.iterdir()) == []


@given(st.lists(st.lists(st.integers(1, 5), max_size=3), max_size=4))
def test_tfjs_finds_every_byte_in_the_right_shard(groups):
    safe = readable_by_tfjs(groups)
    assert list(map(sum, safe)) == list(map(sum, groups))
    for sizes in ([size for group in safe for size in group], *safe):  # tf.io.loadWeights joins each group.
        if len(set(sizes[:-1])) == 1:  # Then TF.js divides an offset by the first size.
            assert (sum(sizes) - 1) // sizes[0] == len(sizes) - 1


@pytest.mark.parametrize("paths", [[["w", "w"]], [["w"], ["./w"]], [["w", "a/../%77"]]])
def test_a_shard_that_is_named_twice_is_refused(tmp_path, paths):
    groups = [
        {"paths": names, "weights": [{"name": "w", "shape": [len(names)], "dtype": "bool"}]}
        for names in paths
    ]
    write_files(tmp_path, {"model.json": json.dumps(groups).encode(), "w": b"\1"})
    with pytest.raises(modelstow.CorruptModelError, match=r"model\.json: .* more than once"):
        modelstow.load(tmp_path)
