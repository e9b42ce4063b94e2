"""What a save or a remove deletes, what it leaves, and what that costs."""

import gzip
import json
import os

import pytest

import modelstow
from tests.support.models import GRAPH, assert_weights, foreign_files, legacy_files, mixed, weights
from tests.support.stores import LISTS, READS, WRITES, fail

NEW_GRAPH = b"\n\x05\n\x03new"


@pytest.fixture(params=["save", "remove"])
def replace(request, folder):
    return lambda path="": folder.save(weights(7), path) if request.param == "save" else folder.remove(path)


def manifest_of(path, size):
    return json.dumps(
        [{"paths": [path], "weights": [{"name": "w", "shape": [size], "dtype": "bool"}]}]
    ).encode()


@pytest.mark.parametrize(
    ("path", "claimed", "is_deleted"),
    [
        ("src/train.py", 9, False),
        ("README.md", 4, False),
        ("other.bin", 9, False),
        ("data/weights.bin", 4, True),
    ],
)
def test_only_files_shown_to_be_shards_are_deleted(folder, replace, path, claimed, is_deleted):
    folder.put({"model.json": manifest_of(path, claimed), path: b"mine"})
    replace()
    assert (path not in folder.names()) == is_deleted


def test_classic_shards_go_even_if_they_are_damaged(folder, replace):
    folder.put({**foreign_files(weights()), "group1-shard2of3.bin": b"cut"})
    replace()
    assert not [name for name in folder.names() if name.endswith("of3.bin") or name.startswith(".")]


@pytest.mark.parametrize("ours", [True, False])
def test_shards_that_a_manifest_in_the_parent_folder_uses_are_kept(folder, replace, ours):
    if ours:
        folder.save(weights(), "v1")
    else:
        folder.put({f"v1/{name}": data for name, data in foreign_files(weights()).items()})
    folder.put({"latest.json": folder.get("v1/model.json").replace(b'"group1', b'"v1/group1')})
    replace("v1")
    assert folder.prune("v1", grace=0) == []
    assert_weights(folder.load("latest.json"), weights())


def test_the_parents_own_shards_of_the_same_names_keep_nothing(folder):
    folder.put(
        {place + name: data for place in ("", "v1/") for name, data in foreign_files(weights()).items()}
    )
    folder.remove("v1")
    assert folder.names() == sorted(foreign_files(weights()))


def test_shards_that_a_precompressed_manifest_uses_are_kept(folder, replace):
    (shard,) = folder.save(weights()).shards
    folder.put({"model.json.gz": gzip.compress(folder.get("model.json"))})
    replace()
    assert shard in folder.names()


@pytest.mark.parametrize("scheme", ["", "local://"])
def test_a_shard_that_a_link_leads_to_is_kept(tmp_path, scheme):
    (shard,) = modelstow.save(weights(1), tmp_path).shards
    os.symlink(shard, tmp_path / "pinned.bin")
    (tmp_path / "pinned.json").write_text((tmp_path / "model.json").read_text().replace(shard, "pinned.bin"))
    modelstow.save(weights(2), f"{scheme}{tmp_path}")
    assert modelstow.prune(f"{scheme}{tmp_path}", grace=0) == []
    assert_weights(modelstow.load(tmp_path / "pinned.json"), weights(1))


def test_a_save_makes_the_same_requests_beside_a_data_set(folder, before):
    folder.put({f"full/{index}.{suffix}": b"{" for index in range(12) for suffix in ("jpg", "txt")})
    for place in ("empty", "full"):
        folder.save(weights(1), place)
    asked, counts = [], []
    before(folder, f"{READS} {WRITES} {LISTS}", asked.append)
    for place in ("empty", "full"):
        asked.clear()
        folder.save(weights(2), place)
        counts.append(len(asked))
    assert counts[0] == counts[1]
    assert len(folder.names()) == 24 + 4


@pytest.mark.parametrize("name", ["private.key", "secrets.json"])
def test_a_file_that_may_not_be_read_stops_no_clean_up(folder, before, replace, name):
    (shard,) = folder.save(weights(1)).shards
    folder.put({name: b"{}"})
    before(folder, READS, lambda url: url.endswith(name) and fail(PermissionError()))
    replace()
    assert shard not in folder.names()


def test_beside_too_many_json_files_a_save_leaves_the_shards_to_prune(make_folder, before, caplog):
    folder, asked = make_folder("memory"), []
    (shard,) = folder.save(weights(1)).shards
    folder.put({f"{index}.json": b"{}" for index in range(500)})
    before(folder, READS, asked.append)
    folder.save(weights(2))
    assert (len(asked), "`prune` checks them all" in caplog.text) == (1, True)
    assert folder.prune(grace=0) == [shard]


@pytest.mark.parametrize("target", ["", "weights_manifest.json"])
def test_a_legacy_model_is_replaced_whole(folder, target):
    folder.put(legacy_files())
    folder.save(modelstow.ModelArtifacts(weights(), model_topology=NEW_GRAPH), target)
    assert_weights(folder.load(), weights())
    assert (folder.load().model_topology, len(folder.names())) == (NEW_GRAPH, 3)
    folder.remove()
    assert folder.names() == []


def test_an_old_graph_that_a_crash_left_is_not_paired_with_new_weights(folder):
    folder.save(modelstow.ModelArtifacts(weights(), model_topology=NEW_GRAPH), "weights_manifest.json")
    folder.put({"tensorflowjs_model.pb": GRAPH})
    assert {folder.load(name).model_topology for name in ("", "tensorflowjs_model.pb")} == {NEW_GRAPH}


def test_weights_alone_do_not_replace_half_of_a_legacy_model(folder):
    folder.put(legacy_files())
    with pytest.raises(modelstow.UsageError, match="paired with the old graph"):
        folder.save(weights(), "weights_manifest.json")
    with pytest.raises(modelstow.UsageError, match="lose the others"):
        folder.save(folder.load(weights="ids"))
    assert_weights(folder.load(), mixed())


def test_a_legacy_model_stays_beside_a_manifest_that_is_named_in_full(folder):
    folder.put(legacy_files())
    folder.save(weights(), "model.json")
    assert_weights(folder.load("tensorflowjs_model.pb"), mixed())
