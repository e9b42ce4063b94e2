import numpy as np
import pytest

import modelstow
from tests.support.models import assert_weights, foreign_files, mixed, tuned, weights, write_files
from tests.support.stores import READS, WRITES, fail, first_time, shards_among, watch

pytestmark = pytest.mark.usefixtures("quick_retries")
SHARDS = {"shard_size": 4000}


def test_only_the_changed_shard_is_sent(enforcing, before):
    first = enforcing.save(weights(), **SHARDS)
    written, seen = watch(before, enforcing, WRITES), []
    second = enforcing.save(tuned(weights()), **SHARDS, progress=lambda *both: seen.append(both))
    assert second.reused == (first.shards[0], first.shards[2])
    assert shards_among(set(written)) == [second.shards[1]]
    assert seen[-1] == (12000, 12000)
    assert_weights(enforcing.load(), tuned(weights()))
    assert enforcing.names() == sorted([*second.shards, "model.json"])


@pytest.mark.parametrize("source", ["ours", "foreign", "quantized"])
def test_copying_the_same_model_again_sends_no_weights(enforcing, before, tmp_path, source):
    if source == "foreign":
        write_files(tmp_path / "m", foreign_files(mixed()))
    else:
        modelstow.save(modelstow.ModelArtifacts(mixed(), model_topology=b"\1graph"), tmp_path / "m", **SHARDS)
    options = {"quantize": "uint8", **SHARDS} if source == "quantized" else {}
    first = enforcing.copy(tmp_path / "m", **options)
    digest = modelstow.digest(enforcing.url, **enforcing.options)
    written = watch(before, enforcing, f"{WRITES} stow_copy")
    second = enforcing.copy(tmp_path / "m", **options)
    assert second.reused == second.shards == first.shards
    assert [name for name in written if name.endswith((".bin", ".pb"))] == []
    assert modelstow.digest(enforcing.url, **enforcing.options) == digest


@pytest.mark.parametrize("damage", [lambda data: data[:-1] + b"?", lambda data: data[:-1], None])
def test_saving_again_mends_a_damaged_model(enforcing, damage):
    first = enforcing.save(weights(), **SHARDS)
    name = first.shards[1]
    enforcing.put({name: damage(enforcing.get(name))}) if damage else enforcing.delete(name)
    second = enforcing.save(weights(), **SHARDS)
    assert second.reused == (first.shards[0], first.shards[2])
    assert_weights(enforcing.load(), weights())
    assert name not in enforcing.names()


@pytest.mark.parametrize("kind", ["minio", "moto", "strict gs"])
def test_a_bucket_vouches_for_a_shard_without_a_download(make_folder, before, kind, tmp_path):
    folder = make_folder(kind)
    modelstow.save(weights(), tmp_path / "m", **SHARDS)
    folder.put({file.name: file.read_bytes() for file in (tmp_path / "m").iterdir()})
    read = watch(before, folder, READS)
    assert len(folder.save(weights(), **SHARDS).reused) == len(shards_among(read)) == 3
    read.clear()
    assert len(folder.save(weights(), **SHARDS).reused) == 3
    assert shards_among(read) == []


@pytest.mark.parametrize("order", ["bc", "xabc", "cab", "aabb"])
def test_shards_that_move_or_repeat_give_a_valid_model(tmp_path, order):
    def model(letters):
        return {f"w{at}": np.full(1000, ord(letter), "i4") for at, letter in enumerate(letters)}

    modelstow.save(model("abc"), tmp_path, **SHARDS)
    result = modelstow.save(model(order), tmp_path, **SHARDS)
    assert_weights(modelstow.load(tmp_path), model(order))
    assert len(result.reused) == {"bc": 2, "xabc": 3, "cab": 2, "aabb": 2}[order]


def test_a_shard_too_large_to_buffer_is_reused_too(tmp_path):
    values = weights(count=2, size=4_500_000)
    first = modelstow.save(values, tmp_path, shard_size=18_000_000)
    values["w1"][-1] += 1
    assert modelstow.save(values, tmp_path, shard_size=18_000_000).reused == first.shards[:1]
    assert_weights(modelstow.load(tmp_path), values)


def test_a_save_that_loses_the_race_sends_what_the_winner_deleted(enforcing, before):
    enforcing.save(weights(), **SHARDS)
    before(
        enforcing,
        "stow_swap",
        first_time("model.json", lambda: enforcing.save(tuned(weights(), "w0"), **SHARDS)),
    )
    result = enforcing.save(tuned(weights()), **SHARDS)
    assert result.reused == result.shards[2:]
    assert_weights(enforcing.load(), tuned(weights()))
    assert enforcing.names() == sorted([*result.shards, "model.json"])


@pytest.mark.parametrize("kind", ["gs", "minimal"])
def test_without_a_swap_every_shard_is_written_afresh(make_folder, kind):
    folder = make_folder(kind)
    first, second = (folder.save(weights()) for _ in range(2))
    assert (second.reused, set(first.shards) & set(second.shards)) == ((), set())


def test_a_move_reuses_no_shard_that_more_people_can_read(tmp_path):
    for name, mode in (("private", 0o600), ("public", 0o644)):
        modelstow.save(weights(), tmp_path / name)
        for file in (tmp_path / name).iterdir():
            file.chmod(mode)
    modelstow.move(tmp_path / "private", tmp_path / "public")
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "public").iterdir()} == {0o600}


def test_a_shard_that_cannot_be_read_is_written_again(make_folder, before):
    folder = make_folder("local")
    first = folder.save(weights(), **SHARDS)
    before(folder, READS, first_time(first.shards[0], lambda: fail(OSError(5, "Input/output error"))))
    assert folder.save(weights(), **SHARDS).reused == first.shards[1:]


def test_an_archived_shard_is_not_reused(moto):
    url, options = "s3://models/archived", {"storage_options": moto.options, **SHARDS}
    first = modelstow.save(weights(), url, **options)
    where = {"Bucket": "models", "Key": f"archived/{first.shards[0]}"}
    moto.client.copy_object(**where, CopySource=where, StorageClass="GLACIER")
    assert modelstow.save(weights(), url, **options).reused == first.shards[1:]
