"""Another writer comes at the worst moment, on each backend."""

import time

import pytest

import modelstow
from tests.support.models import assert_weights, weights
from tests.support.stores import DELETES, WRITES, Folder, fail, first_time
from tests.support.strict_gcs import StrictGcs

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.fixture(params=["local", "memory", "s3", "moto", "strict gs"])
def swapping(request, make_folder, tmp_path):
    """An empty folder on each backend that can compare and swap."""
    if request.param == "strict gs":
        make_folder("gs")  # Skips or fails without the extra.
        return Folder("gs://b/m", StrictGcs(request.getfixturevalue("server")).options)
    if request.param == "moto":
        return Folder(f"s3://models/{tmp_path.name}", request.getfixturevalue("moto").options)
    return make_folder(request.param)


def test_a_save_that_loses_the_swap_plans_again(swapping, before):
    swapping.save(weights(1))
    before(swapping, "stow_swap", first_time("model.json", lambda: swapping.save(weights(2))))
    result = swapping.save(weights(3))
    assert_weights(swapping.load(), weights(3))
    assert swapping.names() == [*result.shards, "model.json"]


def test_a_move_spares_a_save_that_comes_at_the_last_moment(swapping, before):
    swapping.save(weights(1), "a")
    before(swapping, "stow_swap", first_time("a/model.json", lambda: swapping.save(weights(2), "a")))
    with pytest.raises(modelstow.StorageError, match="copied but not removed"):
        swapping.move("a", "b")
    assert_weights(swapping.load("a"), weights(2))
    assert_weights(swapping.load("b"), weights(1))


def test_a_remove_takes_the_model_that_came_at_the_last_moment_with_its_shards(swapping, before):
    swapping.save(weights(1))
    before(swapping, "stow_swap", first_time("model.json", lambda: swapping.save(weights(2))))
    assert len(swapping.remove()) == 2
    assert swapping.names() == []


def test_a_file_that_appears_during_a_save_is_not_overwritten(folder, before):
    before(folder, WRITES, first_time(".bin", lambda: folder.put({"model.json": b"notes"})))
    with pytest.raises(modelstow.TargetExistsError, match="not a model"):
        folder.save(weights())
    assert (folder.names(), folder.get("model.json")) == (["model.json"], b"notes")


def test_a_save_whose_shards_are_pruned_at_the_last_moment_never_succeeds_broken(folder, before):
    before(folder, WRITES, first_time("model.json", lambda: folder.prune(grace=0)))
    result = folder.save(weights())
    assert_weights(folder.load(), weights())
    assert folder.names() == [*result.shards, "model.json"]


@pytest.mark.parametrize("kind", ["local", "memory"])
def test_with_a_full_swap_prune_stops_a_save_before_it_publishes(make_folder, before, kind):
    folder = make_folder(kind)
    folder.save(weights(1))
    before(folder, "stow_swap", first_time("model.json", lambda: folder.prune(grace=0)))
    with pytest.raises(modelstow.StorageError, match="vanished"):
        folder.save(weights(2))
    assert_weights(folder.load(), weights(1))


@pytest.mark.parametrize("then", ["save", "prune"])
def test_a_tombstone_that_stays_is_no_model_and_blocks_nothing(minio, tmp_path, before, monkeypatch, then):
    folder = Folder(f"s3://models/{tmp_path.name}", minio.options)
    folder.save(weights(1))
    before(folder, DELETES, first_time("model.json", lambda: fail(KeyboardInterrupt)))
    with pytest.raises(KeyboardInterrupt):
        folder.remove()
    assert "model.json" in folder.names()
    with pytest.raises(modelstow.ModelNotFoundError, match="removed"):
        folder.load()
    assert modelstow.list_models(folder.url, **folder.options) == {}
    if then == "save":
        began = time.monotonic()
        folder.save(weights(2))
        assert time.monotonic() - began >= 0.05
        assert_weights(folder.load(), weights(2))
    else:
        folder.prune(grace=0)
        assert folder.names() == []
