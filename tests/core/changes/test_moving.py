import pytest

import modelstow
from tests.support.models import assert_weights, foreign_files, legacy_files, weights, write_files
from tests.support.stores import LISTS, READS, first_time


@pytest.mark.parametrize(
    "spelling", ["{}/m/", "{}/m/model.json", "{}/link", "file://{}/m", "{}/m/../m", "local://{}/m"]
)
def test_a_move_onto_itself_is_refused(tmp_path, spelling):
    modelstow.save(weights(), tmp_path / "m")
    (tmp_path / "link").symlink_to(tmp_path / "m")
    before = sorted((tmp_path / "m").iterdir())
    with pytest.raises(modelstow.UsageError, match="the same model"):
        modelstow.move(tmp_path / "m", spelling.format(tmp_path))
    assert sorted((tmp_path / "m").iterdir()) == before


def test_a_move_onto_a_twin_or_another_name_is_fine(folder):
    folder.put({f"{place}/{name}": data for place in "ab" for name, data in foreign_files(weights()).items()})
    modelstow.move(f"{folder.url}/a", f"{folder.url}/b", **folder.options)
    result = modelstow.move(f"{folder.url}/b", f"{folder.url}/b/new.json", **folder.options)
    assert folder.names() == sorted(f"b/{name}" for name in (*result.shards, "new.json"))
    assert_weights(modelstow.load(result.url, **folder.options), weights())


def test_a_move_whose_target_fails_leaves_the_source(folder, server, tmp_path):
    modelstow.save(weights(), folder.url, **folder.options)
    for target in (write_files(tmp_path / "taken", {"model.json": b"mine"}), server.url):
        with pytest.raises(modelstow.ModelstowError):
            modelstow.move(folder.url, target, source_options=folder.options["storage_options"])
    assert_weights(modelstow.load(folder.url, **folder.options), weights())
    assert server.requests == []


@pytest.mark.parametrize("target", ["archive", "archive/"])
def test_two_models_moved_into_one_folder_are_both_kept(folder, target):
    for seed, name in enumerate(("face.json", "hand.json")):
        folder.save(weights(seed), f"new/{name}")
    folder.move("new/face.json", target)
    with pytest.raises(modelstow.UsageError, match=r"as \S+archive/hand\.json to keep both"):
        folder.move("new/hand.json", target)
    folder.move("new/hand.json", "archive/hand.json")
    assert_weights(folder.load("archive"), weights(0))
    assert_weights(folder.load("archive/hand.json"), weights(1))


def test_a_move_replaces_a_model_that_it_names_in_full(folder):
    folder.save(weights(1), "face.json")
    folder.save(weights(2), "live")
    folder.move("face.json", "live/model.json")
    assert_weights(folder.load("live"), weights(1))


def test_a_move_does_not_replace_a_legacy_model_by_renaming(folder):
    folder.put({f"old/{name}": data for name, data in legacy_files().items()})
    folder.save(weights(), "face.json")
    with pytest.raises(modelstow.UsageError, match="replace this model"):
        folder.move("face.json", "old")


def test_a_save_while_the_move_lists_its_source_is_kept(folder, before):
    folder.save(weights(1), "a")
    save = first_time(f"{folder.url}/a/", lambda: folder.save(weights(2), "a"))
    before(folder, LISTS, lambda url: "b/model.json" in folder.names() and save(url))
    with pytest.raises(modelstow.StorageError, match="copied but not removed"):
        folder.move("a", "b")
    assert_weights(folder.load("a"), weights(2))


def test_the_source_stays_if_the_target_is_replaced_before_it_is_read_back(folder, before):
    def replace_the_copy(url):
        if url.endswith("b/model.json") and "b/model.json" in folder.names() and not replaced:
            replaced.append(folder.save(weights(2), "b"))

    replaced = []
    folder.save(weights(1), "a")
    before(folder, READS, replace_the_copy)
    with pytest.raises(modelstow.StorageError, match="does not hold what was written"):
        folder.move("a", "b")
    assert_weights(folder.load("a"), weights(1))


def test_a_move_that_changes_nothing_at_the_target_keeps_the_source(folder):
    for place in "ab":
        folder.save(weights(), place, shard_names="plain")
    with pytest.raises(modelstow.UsageError, match="already held this model"):
        folder.move("a", "b", shard_names="plain")
    assert len(folder.names()) == 4


def test_a_graph_that_is_replaced_during_its_move_stays(tmp_path):
    source = write_files(tmp_path, {"frozen.pb": b"\n\x03\n\x01x"}) / "frozen.pb"
    with pytest.raises(modelstow.StorageError, match="copied but not removed"):
        modelstow.move(source, tmp_path / "m", progress=lambda *_: source.write_bytes(b"\n\x04\n\x02xy"))
    assert source.exists()
