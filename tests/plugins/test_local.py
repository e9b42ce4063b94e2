import errno
import io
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


@pytest.mark.parametrize("code", [errno.EACCES, errno.EBUSY])
def test_a_rename_that_is_denied_for_a_moment(tmp_path, monkeypatch, code):
    def busy(source, target):
        return fail(denials.pop()) if denials and target.endswith("model.json") else replace(source, target)

    replace, denials = os.replace, [OSError(code, "The file is in use")] * 2
    modelstow.save(weights(1), tmp_path)
    monkeypatch.setattr(os, "replace", busy)
    modelstow.save(weights(2), tmp_path)
    assert_weights(modelstow.load(tmp_path), weights(2))


@pytest.fixture
def _mounted_bucket(monkeypatch):
    monkeypatch.setattr(os, "replace", lambda *_: fail(OSError(errno.ENOSYS, "Function not implemented")))
    monkeypatch.setattr(os, "fsync", lambda *_: fail(OSError(errno.EINVAL, "Invalid argument")))


@pytest.mark.usefixtures("_mounted_bucket")
def test_a_mount_that_can_neither_rename_nor_flush(tmp_path):
    for seed in (1, 2):
        modelstow.save(weights(seed), tmp_path)
    assert_weights(modelstow.load(tmp_path), weights(2))
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.usefixtures("_mounted_bucket")
def test_a_manifest_that_cannot_be_written_in_place_is_put_back(tmp_path, monkeypatch):
    def flush(descriptor):
        if os.path.samestat(os.fstat(descriptor), os.stat(tmp_path / "model.json")):
            raise OSError(errno.ENOSPC, "No space left on device")

    modelstow.save(weights(1), tmp_path)
    monkeypatch.setattr(os, "fsync", flush)
    with pytest.raises(modelstow.StorageError, match="No space"):
        modelstow.save(weights(2), tmp_path)
    assert_weights(modelstow.load(tmp_path), weights(1))


@pytest.mark.skipif(sys.platform != "linux", reason="leases")
def test_a_file_that_a_file_server_has_leased(tmp_path):
    holder = """
import fcntl, os, signal, sys
file = os.open(sys.argv[1], os.O_RDWR)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
print(flush=True)
signal.sigtimedwait([signal.SIGIO], 30)
"""
    modelstow.save(weights(), tmp_path)
    with subprocess.Popen(
        [sys.executable, "-c", holder, tmp_path / "model.json"], stdout=subprocess.PIPE
    ) as server:
        server.stdout.readline()
        assert_weights(modelstow.load(tmp_path), weights())


@pytest.mark.usefixtures("quick_retries")
def test_a_shard_that_another_nfs_client_deleted(tmp_path, monkeypatch):
    class Stale(io.FileIO):
        def readinto(self, buffer):
            if self.name.endswith(shard):
                monkeypatch.setattr(io, "FileIO", Stale.__base__)
                modelstow.save(weights(2, size=999), tmp_path)
                raise OSError(errno.ESTALE, "Stale file handle")
            return super().readinto(buffer)

    (shard,) = modelstow.save(weights(1), tmp_path).shards
    monkeypatch.setattr(io, "FileIO", Stale)
    assert_weights(modelstow.load(tmp_path), weights(2, size=999))
