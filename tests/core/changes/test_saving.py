import json
import os
import re
import stat

import numpy as np
import pytest

import modelstow
from modelstow._format.checksums import Checksummer
from tests.support.models import assert_weights, foreign_files, mixed, weights, write_files
from tests.support.processes import python
from tests.support.stores import WRITES, fail, shards_among, watch


def test_an_overwrite_leaves_only_the_new_model_and_other_files(folder):
    folder.put({**foreign_files(weights(1)), "notes.txt": b"mine", "stray.bin": b"mine"})
    for seed in (2, 3):
        result = modelstow.save(mixed(seed), folder.url, shard_size=5000, **folder.options)
        assert folder.names() == sorted([*result.shards, "model.json", "notes.txt", "stray.bin"])
        assert_weights(modelstow.load(folder.url, **folder.options), mixed(seed))
    assert re.fullmatch(r"group1-shard1of3\.[0-9a-f-]+\.bin", result.shards[0])


@pytest.mark.parametrize("name", ["other.json", "model.json.bak", "manifest", "damaged.json"])
def test_shards_that_another_manifest_names_are_kept(folder, name):
    first = modelstow.save(weights(1), folder.url, **folder.options)
    folder.put({name: folder.get("model.json")[: -9 if name == "damaged.json" else None]})
    modelstow.save(weights(2), folder.url, **folder.options)
    assert modelstow.prune(folder.url, grace=0, **folder.options) == []
    assert set(first.shards) < set(folder.names())


def test_plain_names_are_reproducible_and_overwrite_nothing(folder):
    for place in "ab":
        modelstow.save(mixed(), f"{folder.url}/{place}", shard_names="plain", **folder.options)
    assert folder.names() == [
        f"{place}/{name}" for place in "ab" for name in ("group1-shard1of1.bin", "model.json")
    ]
    assert folder.get("a/model.json") == folder.get("b/model.json")
    with pytest.raises(modelstow.TargetExistsError, match=r"group1-shard1of1\.bin"):
        modelstow.save(mixed(1), f"{folder.url}/a/other.json", shard_names="plain", **folder.options)
    assert_weights(modelstow.load(f"{folder.url}/a", **folder.options), mixed())


@pytest.mark.parametrize("content", [b'{"name": "my-package"}', b"[]", b"notes", b'{"weightsManifest": ['])
def test_a_file_that_is_no_model_is_not_overwritten(folder, content):
    folder.put({"model.json": content})
    with pytest.raises(modelstow.TargetExistsError, match="not a model"):
        modelstow.save(weights(), folder.url, **folder.options)
    assert (folder.names(), folder.get("model.json")) == (["model.json"], content)


def test_a_file_is_not_taken_for_a_folder(tmp_path):
    with pytest.raises(modelstow.TargetExistsError, match="is a file"):
        modelstow.save(weights(), write_files(tmp_path, {"notes": b"mine"}) / "notes")


def test_a_partly_loaded_model_cannot_replace_its_source(folder):
    modelstow.save(weights(), folder.url, **folder.options)
    part = modelstow.load(folder.url, weights=["w0"], **folder.options).with_weights({"w0": [1]})
    with pytest.raises(modelstow.UsageError, match="lose the others"):
        modelstow.save(part, f"{folder.url}/model.json", **folder.options)
    modelstow.save(part, f"{folder.url}/part", **folder.options)
    modelstow.save(modelstow.load(folder.url, weights=["*"], **folder.options), folder.url, **folder.options)
    assert_weights(modelstow.load(folder.url, **folder.options), weights())


def test_a_shard_too_large_to_buffer_is_streamed(folder):
    values, seen = weights(count=2, size=2_300_000), []
    modelstow.save(
        values,
        f"{folder.url}/a",
        shard_size=1 << 30,
        progress=lambda *both: seen.append(both),
        **folder.options,
    )
    assert len(modelstow.copy(f"{folder.url}/a", f"{folder.url}/b", **folder.options).shards) == 1
    assert_weights(modelstow.load(f"{folder.url}/b", **folder.options), values)
    assert (seen[0], seen[-1], sorted(seen)) == ((0, 18_400_000), (18_400_000, 18_400_000), seen)


def test_a_binary_topology_is_saved_and_replaced_with_the_rest(folder):
    for topology in (b"\1old", b"\1new"):
        modelstow.save(
            modelstow.ModelArtifacts(weights(), model_topology=topology), folder.url, **folder.options
        )
    assert modelstow.load(folder.url, **folder.options).model_topology == b"\1new"
    assert len(folder.names()) == 3
    assert json.loads(folder.get("model.json"))["modelTopology"] is None


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
@pytest.mark.parametrize("umask", [0o022, 0o077, 0o002])
def test_permissions_follow_the_umask(tmp_path, umask):
    before = os.umask(umask)
    try:
        modelstow.save(weights(), tmp_path / "m")
    finally:
        os.umask(before)
    assert {stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "m").iterdir()} == {0o666 & ~umask}


@pytest.mark.skipif(os.name == "nt", reason="folders cannot be flushed there")
def test_shards_reach_the_disk_before_the_manifest_is_replaced(tmp_path, monkeypatch):
    events, fsync, replace = [], os.fsync, os.replace
    monkeypatch.setattr(os, "fsync", lambda fd: (fsync(fd), events.append(os.fstat(fd).st_ino)))
    monkeypatch.setattr(os, "replace", lambda a, b: (replace(a, b), events.append(os.path.basename(b))))
    result = modelstow.save(weights(), tmp_path, shard_size=5000)
    before = events[: events.index("model.json")]
    assert {file.stat().st_ino for file in tmp_path.iterdir()} <= set(before)
    assert tmp_path.stat().st_ino in before[max(map(before.index, result.shards)) :]
    assert events[-1] == tmp_path.stat().st_ino


@pytest.mark.parametrize(
    "options",
    [{"shard_size": 0}, {"shard_size": "4MB"}, {"shard_names": "x"}, {"shards": 1}, {"progress": 1}],
)
def test_bad_options(tmp_path, options):
    with pytest.raises(TypeError, match=next(iter(options))):
        modelstow.save(weights(), tmp_path, **options)


@pytest.mark.parametrize("size", [1000, 4_500_000], ids=["held", "streamed"])
def test_what_is_hashed_is_what_is_sent_while_an_array_changes(folder, monkeypatch, size):
    def hash_and_train(self, chunks):
        for chunk in watch(self, chunks):
            array[:] += 1
            yield chunk

    array, watch = np.zeros(size, "f4"), Checksummer.watch
    monkeypatch.setattr(Checksummer, "watch", hash_and_train)
    folder.save({"w": array}, shard_size=1 << 30)
    assert array[0] > 0
    assert modelstow.verify(folder.url, **folder.options).checksummed


def test_an_interrupted_plain_save_can_be_repeated(folder, before):
    result = folder.save(weights(1), shard_size=5000, shard_names="plain")
    for name in (result.shards[1], "model.json"):
        folder.delete(name)
    written = watch(before, folder, WRITES)
    with pytest.raises(
        modelstow.TargetExistsError, match=r"delete 'group1-shard1of3\.bin', 'group1-shard3of3\.bin'"
    ):
        folder.save(weights(2), shard_size=5000, shard_names="plain")
    assert shards_among(written) == []
    for _ in range(2):
        folder.save(weights(1), shard_size=5000, shard_names="plain")
        assert_weights(folder.load(), weights(1))
        assert folder.names() == [*result.shards, "model.json"]


def test_a_killed_plain_save_leaves_no_part_of_a_shard(tmp_path):
    code = """
        import os, sys, numpy, modelstow
        kill = lambda done, total: done and os._exit(0)
        values = {"w": numpy.ones(5_000_000, "f4")}
        modelstow.save(values, sys.argv[1], shard_size=1 << 30, shard_names="plain", progress=kill)
    """
    python(code, tmp_path)
    assert [file.suffix for file in tmp_path.iterdir()] == [".tmp"]


@pytest.mark.parametrize("size", [1000, 4_500_000], ids=["held", "streamed"])
def test_a_failure_of_progress_is_the_callers_own(folder, size):
    with pytest.raises(ConnectionAbortedError):
        folder.save(
            weights(count=1, size=size),
            shard_size=1 << 30,
            progress=lambda done, _: done and fail(ConnectionAbortedError()),
        )
    assert folder.names() == []


def test_what_json_cannot_hold_is_named_before_anything_is_written(folder, before):
    folder.put(foreign_files(weights(), modelTopology={"layers": [{"max": float("inf")}]}))
    before(folder, WRITES, pytest.fail)
    with pytest.raises(modelstow.UsageError, match=r"model\.json: .*modelTopology\.layers\.0\.max is inf"):
        modelstow.copy(folder.url, f"{folder.url}/copy", **folder.options)
    with pytest.raises(modelstow.UsageError, match=r"userDefinedMetadata\.loss is nan"):
        folder.save(modelstow.ModelArtifacts(weights(), user_defined_metadata={"loss": np.float32("nan")}))


def test_the_bytes_of_a_saved_model_are_not_a_topology(tmp_path):
    with pytest.raises(modelstow.UsageError, match="SavedModel"):
        modelstow.save(modelstow.ModelArtifacts(model_topology=b"\x08\x01\x12\0"), tmp_path)
