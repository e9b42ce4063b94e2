import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import modelstow
from modelstow._plugins.choice import split_scheme
from modelstow.testing import StoreContract
from modelstow_plugins.storage.local import locking
from modelstow_plugins.storage.local.store import path_of
from tests.support.models import assert_weights, weights
from tests.support.stores import Folder, fail


class TestContract(StoreContract):
    @pytest.fixture(params=[str, Path.as_uri])
    def url(self, request, tmp_path):
        return request.param(tmp_path / "a b")


@pytest.mark.parametrize("name", ["m #1?[a] é", "100%25", "a::b", "x.json"])
def test_every_spelling_means_the_same_folder(tmp_path, monkeypatch, name):
    (folder := tmp_path / name).mkdir()
    modelstow.save(weights(), folder)
    assert (folder / "model.json").is_file()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    uri = folder.as_uri()
    spellings = [name, f"./{name}/", f"~/{name}", Path("~", name), uri, f"{uri}/model.json"]
    spellings += [uri.replace("file://", "FILE://localhost"), uri.replace(tmp_path.as_uri(), "file://.")]
    for spelling in spellings:
        assert_weights(modelstow.load(spelling), weights())


@pytest.mark.parametrize(
    ("url", "path"),
    [
        (r"C:\m\model.json", r"C:\m\model.json"),
        ("c://m", "c://m"),
        ("file:///C:/m%20n/model.json", "C:/m n/model.json"),
        ("file://C:/m", "C:/m"),
        ("file://server/share/m", "//server/share/m"),
    ],
)
def test_windows_paths(url, path):
    assert (split_scheme(url)[0], path_of(url, windows=True)) == ("file", path)


def test_shards_may_be_links(tmp_path):
    modelstow.save(weights(), tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for file in (tmp_path / "blobs").iterdir():
        (tmp_path / "snapshot" / file.name).symlink_to(file)
    assert_weights(modelstow.load(tmp_path / "snapshot", mmap=True), weights())
    modelstow.remove(tmp_path / "snapshot")
    assert_weights(modelstow.load(tmp_path / "blobs"), weights())


class HoldsAUrl:
    def __fspath__(self):
        return "memory://path-object"


class GivesALocalCopy:
    def __str__(self):
        return "memory://path-object"

    def __fspath__(self):
        return "local-copy"


@pytest.mark.parametrize("kind", [HoldsAUrl, GivesALocalCopy])
def test_a_path_object_may_stand_for_a_url(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    modelstow.save(weights(), kind())
    assert list(tmp_path.iterdir()) == []
    assert len(modelstow.remove("memory://path-object")) == 2


@pytest.mark.parametrize("target", [Path("s3://bucket/m"), "gs:/bucket/m", " s3://bucket/m"])
def test_a_spoilt_url_is_not_taken_for_a_folder(tmp_path, monkeypatch, target):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(modelstow.UsageError, match="looks like a URL"):
        modelstow.save(weights(), target)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(os.name == "nt", reason="uses flock")
def test_the_lock_excludes_other_processes_and_dies_with_its_own(tmp_path, monkeypatch):
    modelstow.save(weights(1), tmp_path)
    monkeypatch.setattr(locking, "_TIMEOUT", 0.1)
    code = f"import sys, {locking.__name__} as m\nwith m.locked(sys.argv[1]): print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", code, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        with pytest.raises(modelstow.StorageError, match="another process has held"):
            modelstow.remove(tmp_path)
        holder.kill()
    result = modelstow.save(weights(2), tmp_path)
    assert sorted(os.listdir(tmp_path)) == [*result.shards, "model.json"]


@pytest.mark.skipif(os.name == "nt", reason="uses flock")
def test_a_mount_without_locks_says_so_and_still_saves(tmp_path, monkeypatch):
    monkeypatch.setattr(locking, "_device_has_locks", {})
    monkeypatch.setattr("fcntl.flock", lambda *_: fail(OSError(errno.ENOLCK, "No locks available")))
    for seed in (1, 2):
        result = modelstow.save(weights(seed), tmp_path)
    assert sorted(os.listdir(tmp_path)) == [*result.shards, "model.json"]
    assert Folder(str(tmp_path)).store.stow_swap_support(result.url) == "none"
