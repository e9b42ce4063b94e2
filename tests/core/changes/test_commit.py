"""Another writer comes at the worst moment, on each backend."""

import threading

import pytest

import modelstow
from tests.support.models import assert_weights, weights
from tests.support.stores import DELETES, LISTS, WRITES, fail, first_time

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.fixture(params=["local", "memory", "fsspec", "moto", "strict gs"])
def swapping(request, make_folder):
    """An empty folder on each backend that can compare and swap in full."""
    return make_folder(request.param)


@pytest.fixture(params=["minio", "gs", "minimal"])
def unswapping(request, make_folder):
    """An empty folder on each backend that cannot delete on a condition."""
    return make_folder(request.param)


@pytest.mark.parametrize("swapping", ["local", "memory", "fsspec", "moto", "strict gs", "s3"], indirect=True)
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


def test_without_a_conditional_delete_a_save_that_a_move_hits_is_written_again(
    unswapping, before, monkeypatch
):
    def hold_the_save(url):
        # The save has made its last check, and waits for the move's last look before it publishes.
        if url.endswith("a/model.json") and threading.current_thread() is saver and not checked.is_set():
            checked.set()
            assert looked.wait(30)

    def note_the_publication(url):
        if threading.current_thread() is saver and looked.is_set():
            published.set()

    def release_the_save():
        looked.set()
        assert published.wait(30)

    monkeypatch.setattr("modelstow._stored.changing.announcing._PATIENCE", 30)
    folder, (checked, looked, published) = unswapping, (threading.Event() for _ in range(3))
    folder.save(weights(1), "a")
    saver = threading.Thread(target=folder.save, args=(weights(2), "a"))
    before(folder, WRITES, hold_the_save)
    before(folder, LISTS, note_the_publication)
    before(folder, DELETES, first_time("a/model.json", release_the_save))
    saver.start()
    assert checked.wait(30)
    folder.move("a", "b")
    saver.join()
    assert_weights(folder.load("a"), weights(2))
    assert_weights(folder.load("b"), weights(1))


def test_a_move_that_dies_before_its_delete_blocks_no_save(unswapping, before):
    folder = unswapping
    folder.save(weights(1), "a")
    before(folder, DELETES, first_time("a/model.json", lambda: fail(KeyboardInterrupt)))
    with pytest.raises(KeyboardInterrupt):
        folder.move("a", "b")
    assert any(name.endswith(".deleting") for name in folder.names())
    folder.save(weights(2), "a")
    assert len(folder.names()) == 4
