import gzip
import json
import os
import time
from contextlib import contextmanager
from datetime import timedelta

import pytest

import modelstow
from tests.support.models import assert_weights, weights
from tests.support.needs import ROOT
from tests.support.stores import WRITES, fail, first_time, shards_among


@pytest.fixture
def two_days_pass(monkeypatch):
    """Makes the files that are in a folder now two days older."""

    def age(folder):
        kind, now, two_days = type(folder.store), time.time, 2 * 86400
        if not hasattr(kind, "stow_list_times"):
            return monkeypatch.setattr(time, "time", lambda: now() + two_days)
        old, list_times = set(folder.store.list(f"{folder.home}/")), kind.stow_list_times

        def aged(store, url):
            return {
                found: when - two_days if found in old else when
                for found, when in list_times(store, url).items()
            }

        return monkeypatch.setattr(kind, "stow_list_times", aged)

    return age


@pytest.fixture
def wrong_clock(monkeypatch):
    @contextmanager
    def wrong_by(days):
        now = time.time_ns
        with monkeypatch.context() as patch:
            patch.setattr(time, "time_ns", lambda: now() + days * 86400 * 10**9)
            patch.setattr(time, "time", lambda: time.time_ns() / 1e9)
            yield

    return wrong_by


def crash(folder, path=""):
    """Leave the shard of a save that never published, and return its name."""
    (shard,) = folder.save(weights(9), f"{path}crashed.json").shards
    folder.delete(f"{path}crashed.json")
    return path + shard


def test_it_takes_only_tagged_files_that_no_manifest_names(folder):
    (old,) = folder.save(weights(1), "a").shards
    (new,) = folder.save(weights(2), "a", keep_previous=True).shards
    crashed = crash(folder, "b/")
    folder.put({"a/group1-shard1of1.bin": b"untagged"})
    assert folder.prune() == []
    kept = folder.versions("a")[1].url.removeprefix(f"{folder.url}/")
    assert folder.prune("a/model.json", grace=0, dry_run=True) == [f"a/{old}", kept]
    assert folder.prune(grace=timedelta(0)) == [f"a/{old}", kept, crashed]
    rest = [name for name in folder.names() if "history" not in name]
    assert rest == sorted(["a/group1-shard1of1.bin", f"a/{new}", "a/model.json"])


def test_the_grace_counts_from_the_replacement_whatever_else_is_there(folder, two_days_pass):
    folder.put({"labels.json": b'["cat"]'})
    (first,) = folder.save(weights(1)).shards
    (second,) = folder.save(weights(2), keep_previous=True).shards
    crashed = crash(folder)
    assert folder.prune() == []  # A store without times starts to count here.
    two_days_pass(folder)
    folder.save(weights(3), "other.json")
    folder.save(weights(3), keep_previous=True)
    assert shards_among(folder.prune()) == sorted([first, crashed])
    assert second in folder.names()


def test_the_time_in_a_name_counts_for_nothing(folder, wrong_clock, tmp_path):
    with wrong_clock(-3):
        (name,) = modelstow.save(weights(), tmp_path / "old").shards
    folder.put({name: (tmp_path / "old" / name).read_bytes()})  # Another tool's upload, half done.
    assert folder.prune() == []


def test_a_copy_that_keeps_old_dates_is_still_new(tmp_path):
    (name,) = modelstow.save(weights(), tmp_path).shards
    (tmp_path / "model.json").unlink()
    os.utime(tmp_path / name, (1e9, 1e9))
    assert modelstow.prune(tmp_path) == []


@pytest.mark.parametrize("kind", ["local", "fsspec"])
def test_a_fast_clock_prunes_nothing_early(make_folder, wrong_clock, before, kind):
    def prune():
        with wrong_clock(2):
            pruned.append(folder.prune())

    folder, pruned = make_folder(kind), []
    folder.save(weights(1))
    folder.save(weights(2), keep_previous=True)
    before(folder, WRITES, first_time("model.json", prune))
    folder.save(weights(3), keep_previous=True)
    assert pruned == [[]]
    assert_weights(folder.load(), weights(3))


def test_shards_that_version_0_1_kept_get_their_grace_and_are_then_pruned(folder, two_days_pass):
    released = ROOT / "tests/interop/released/v1"
    (kept,) = (released / "quantized").glob("*.bin")
    folder.put({kept.name: kept.read_bytes()})
    two_days_pass(folder)
    folder.put({file.name: file.read_bytes() for file in (released / "tagged").iterdir()})
    assert folder.prune() == []
    folder.save(weights())
    assert folder.prune() == []
    two_days_pass(folder)
    assert folder.prune() == [kept.name]
    assert len(folder.names()) == 2


def test_a_manifest_that_is_not_there_is_an_error(folder):
    crash(folder, "below/")
    with pytest.raises(modelstow.ModelNotFoundError, match=r"typo\.json"):
        folder.prune("typo.json", grace=0)
    assert len(folder.names()) == 1


@pytest.mark.parametrize("name", ["model.json.gz", "model.json.br"])
def test_a_compressed_manifest_keeps_its_shards(folder, name):
    folder.save(weights())
    folder.put({name: gzip.compress(folder.get("model.json"))[:: 1 if name.endswith("gz") else -1]})
    folder.delete("model.json")
    assert folder.prune(grace=0) == []


@pytest.mark.parametrize("kind", ["local", "fsspec"])
def test_a_link_that_leads_nowhere_may_be_a_manifest(make_folder, kind, caplog):
    folder = make_folder(kind)
    crash(folder)
    os.symlink("/not/mounted/model.json", f"{folder.home.removeprefix('local://')}/model.json")
    assert folder.prune(grace=0) == []
    assert "its folder is not pruned" in caplog.text


def test_a_full_disk_can_be_pruned(folder, before):
    folder.save(weights())
    crashed, manifest = crash(folder), json.loads(folder.get("model.json"))
    before(folder, WRITES, lambda url: fail(OSError(28, "No space left on device")))
    assert folder.prune(grace=0) == [crashed]
    assert json.loads(folder.get("model.json")) == manifest


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"<<<<<<< HEAD\n" + data, lambda data: data[:9], gzip.compress, lambda data: b"{}"],
)
def test_prune_leaves_a_folder_whose_manifest_is_damaged(tmp_path, caplog, damage):
    modelstow.save(weights(), tmp_path)
    (tmp_path / "model.json").write_bytes(damage((tmp_path / "model.json").read_bytes()))
    assert modelstow.prune(tmp_path, grace=0) == []
    assert "model.json may be a damaged manifest" in caplog.text


def test_a_misspelt_bucket_is_not_an_empty_one(s3):
    with pytest.raises(modelstow.StorageError, match="no such bucket"):
        modelstow.prune("s3://misspelt", storage_options=s3.options)
