"""Replacing or moving a model changes nothing about who can read it. The buckets' tests cover ACLs."""

import os
import struct
import sys

import pytest

import modelstow
from tests.support import servers
from tests.support.models import legacy_files, weights, write_files
from tests.support.stores import LISTS

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")


@pytest.fixture(scope="module")
def sftp():
    with servers.sftp() as server:
        yield server


@pytest.fixture(params=["", "local://", "sftp"])
def call(request):
    """Calls a verb, with each path as a URL of one backend."""
    prefix, options = request.param, {}
    if prefix == "sftp":
        prefix, options = (getattr(request.getfixturevalue("sftp"), field) for field in ("url", "options"))
    return lambda verb, *arguments: verb(
        *(f"{prefix}{each}" if isinstance(each, os.PathLike) else each for each in arguments),
        storage_options=options,
    )


def saved(folder, mode):
    modelstow.save(weights(), folder)
    for file in folder.iterdir():
        file.chmod(mode)
    return folder


def modes(folder):
    return {file.stat().st_mode & 0o777 for file in folder.iterdir()}


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_an_overwrite_and_a_move_keep_the_mode(tmp_path, call, mode):
    call(modelstow.save, weights(1), saved(tmp_path / "a", mode))
    call(modelstow.copy, saved(tmp_path / "other", 0o644), tmp_path / "a")
    assert modes(tmp_path / "a") == {mode}
    call(modelstow.move, tmp_path / "a", tmp_path / "b")
    assert modes(tmp_path / "b") == {mode}


@pytest.mark.parametrize(("source", "target"), [(0o600, 0o644), (0o644, 0o600)])
def test_a_move_over_a_model_lets_in_only_those_who_could_read_both(tmp_path, call, source, target):
    call(modelstow.move, saved(tmp_path / "a", source), saved(tmp_path / "b", target))
    assert modes(tmp_path / "b") == {0o600}


def test_a_save_that_must_be_written_again_keeps_the_mode(tmp_path, make_folder, before, monkeypatch):
    def delete_the_new_manifest(url):
        if (
            (tmp_path / "m/model.json").exists()
            and (tmp_path / "m/model.json").read_bytes() != old
            and not hits
        ):
            hits.append((tmp_path / "m/model.json").unlink())

    local, old, hits = make_folder("local"), (saved(tmp_path / "m", 0o600) / "model.json").read_bytes(), []
    monkeypatch.setattr(type(local.store), "stow_swap_support", lambda store, url: "none")
    before(local, LISTS, delete_the_new_manifest)
    modelstow.save(weights(1), tmp_path / "m")
    assert (len(hits), (tmp_path / "m/model.json").exists(), modes(tmp_path / "m")) == (1, True, {0o600})


def test_shards_and_the_manifest_each_keep_their_own_mode(tmp_path):
    (saved(tmp_path, 0o600) / "model.json").chmod(0o644)
    (shard,) = modelstow.save(weights(1), tmp_path).shards
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in (shard, "model.json")] == [0o600, 0o644]


def test_a_private_legacy_model_stays_private(tmp_path):
    for file in write_files(tmp_path, legacy_files()).iterdir():
        file.chmod(0o600)
    modelstow.save(weights(), tmp_path)
    assert modes(tmp_path) == {0o600}


@pytest.mark.parametrize("scheme", ["", "local://"])
def test_a_move_out_of_a_private_folder_makes_a_private_one(tmp_path, scheme):
    saved(tmp_path / "a", 0o644).chmod(0o700)
    modelstow.move(tmp_path / "a", f"{scheme}{tmp_path}/b")
    assert (tmp_path / "b").stat().st_mode & 0o777 == 0o700


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give files away")
def test_the_owner_and_the_group_are_kept(tmp_path, call):
    for file in saved(tmp_path, 0o640).iterdir():
        os.chown(file, 1234, 5678)
    call(modelstow.save, weights(1), tmp_path)
    assert {(file.stat().st_uid, file.stat().st_gid) for file in tmp_path.iterdir()} == {(1234, 5678)}


def test_if_the_group_cannot_be_kept_the_new_one_gains_nothing(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    saved(tmp_path, 0o640)
    monkeypatch.setattr(os, "chown", refuse)
    modelstow.save(weights(1), tmp_path)
    assert modes(tmp_path) == {0o600}


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's ACLs")
def test_an_acl_is_kept(tmp_path):
    anyone = 2**32 - 1
    # The owner may write, user 1234 may read, and nobody else may do anything.
    entries = [(1, 6, anyone), (2, 4, 1234), (4, 0, anyone), (16, 4, anyone), (32, 0, anyone)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        for file in saved(tmp_path, 0o600).iterdir():
            os.setxattr(file, "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("this file system has no ACLs")
    modelstow.save(weights(1), tmp_path)
    assert {os.getxattr(file, "system.posix_acl_access") for file in tmp_path.iterdir()} == {acl}
