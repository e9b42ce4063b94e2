"""The cache beside a model that gets new versions."""

import json

import pytest

import modelstow
from tests.support.models import assert_weights, tuned, weights


@pytest.fixture
def publish(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MODELSTOW_CACHE", str(tmp_path / "cache"))

    def save(values, **options):
        result = modelstow.save(values, tmp_path / "site", shard_size=4000, **options)
        server.files = {file.name: file.read_bytes() for file in (tmp_path / "site").iterdir()}
        server.requests.clear()
        return result

    return save


def fetched(server):
    return sorted(request.name for request in server.asked("shard"))


@pytest.mark.parametrize("mmap", [False, True])
def test_only_the_shards_that_it_lacks_are_fetched(publish, server, tmp_path, mmap):
    publish(weights())
    old = modelstow.load(f"{server.url}/", mmap=mmap)
    result = publish(tuned(weights()))
    for offline in (False, False, True):
        model = modelstow.load(f"{server.url}/", mmap=mmap, offline=offline)
        assert_weights(model, tuned(weights()))
        assert model.version == result.version
    assert fetched(server) == [result.shards[1]]
    assert len(list((tmp_path / "cache").rglob("*.bin"))) == 3
    assert_weights(old, weights())


def test_a_damaged_shard_is_not_lent(publish, server, tmp_path):
    publish(weights())
    modelstow.load(f"{server.url}/")
    (file,) = (tmp_path / "cache").rglob("group1-shard1of3.bin")
    file.write_bytes(bytes(4000))
    publish(tuned(weights()))
    for offline in (False, True):
        assert_weights(modelstow.load(f"{server.url}/", offline=offline), tuned(weights()))


def test_each_version_is_cached_by_itself_and_shares_its_shards(publish, server):
    first = publish(weights(), label="v1")
    second = publish(tuned(weights()))
    for offline in (False, False, True):
        assert_weights(modelstow.load(f"{server.url}/", offline=offline), tuned(weights()))
        assert_weights(modelstow.load(f"{server.url}/", version="v1", offline=offline), weights())
    assert fetched(server) == sorted({*first.shards, *second.shards})
    with pytest.raises(modelstow.ModelNotFoundError):
        modelstow.load(f"{server.url}/", version="v2", offline=True)


def test_a_label_that_is_given_again_is_not_served_stale(publish, server, tmp_path):
    publish(weights(1), label="stable")
    modelstow.load(f"{server.url}/", version="stable")
    publish(weights(2))
    modelstow.remove(tmp_path / "site", version="stable")
    publish(weights(3), label="stable")
    assert_weights(modelstow.load(f"{server.url}/", version="stable"), weights(3))


def test_a_model_that_is_only_partly_checksummed_is_never_stale(publish, server):
    publish(weights())
    modelstow.load(f"{server.url}/")
    manifest = json.loads(server.files["model.json"])
    del manifest["weightsManifest"][0]["modelstow"]["checksum"]
    manifest["weightsManifest"].append(
        {"paths": ["more.bin"], "weights": [{"name": "more", "shape": [], "dtype": "int32"}]}
    )
    for value in (1, 2):
        server.files |= {"model.json": json.dumps(manifest).encode(), "more.bin": bytes([value, 0, 0, 0])}
        assert modelstow.load(f"{server.url}/").weights["more"] == value
