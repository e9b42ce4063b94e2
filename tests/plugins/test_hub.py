"""`hf://`, with Hugging Face's own client and a scripted Hub."""

import pytest

import modelstow
from modelstow.testing import StoreContract
from tests.support.hub import REPO, Hub
from tests.support.models import assert_weights, foreign_files, tuned, weights
from tests.support.needs import require_module
from tests.support.stores import Folder, shards_among

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.fixture
def hub(server):
    require_module("huggingface_hub")
    return Hub(server)


@pytest.fixture
def folder(hub):
    return Folder(f"hf://{REPO}/m", hub.options)


class TestContract(StoreContract):
    @pytest.fixture
    def url(self):
        return f"hf://{REPO}/root"

    @pytest.fixture
    def storage_options(self, hub):
        return hub.options


def commits_of(hub, call):
    before = len(hub.titles)
    call()
    return len(hub.titles) - before


def test_each_verb_makes_one_commit(hub, folder):
    assert commits_of(hub, lambda: folder.save(weights(1), shard_size=200, label="v1")) == 1
    assert commits_of(hub, lambda: folder.save(weights(2), shard_size=200)) == 1
    assert commits_of(hub, lambda: folder.save(weights(3), shard_size=200)) == 1
    assert len(shards_among(hub.files)) == 120
    assert commits_of(hub, lambda: folder.restore("v1")) == 1
    assert commits_of(hub, lambda: folder.prune(grace=0)) == 1
    assert len(shards_among(hub.files)) == 60
    assert_weights(folder.load(), weights(1))
    assert commits_of(hub, lambda: folder.remove(dry_run=True)) == 0
    assert commits_of(hub, folder.remove) == 1
    assert hub.files == {}


def test_a_load_makes_one_api_call(server, folder):
    folder.save(weights(), shard_size=200)
    server.requests.clear()
    assert_weights(folder.load(), weights())
    assert sum(request.path.startswith("/api/") for request in server.requests) == 1
    assert server.requests[-1].headers["Authorization"] == "Bearer dummy-token"


def test_only_changed_shards_are_sent_and_none_is_fetched(server, folder):
    folder.save(weights(), shard_size=4000)
    server.requests.clear()
    assert len(folder.save(tuned(weights()), shard_size=4000).reused) == 2
    assert (sum(request.command == "PUT" for request in server.requests), server.asked("shard")) == (1, [])


@pytest.mark.parametrize("url", [f"hf://{REPO}", f"hf://models/{REPO}/m", f"hf://{REPO}@main/m/net.json"])
def test_each_spelling(hub, url):
    for seed in (1, 2):
        modelstow.save(weights(seed), url, storage_options=hub.options)
    assert_weights(modelstow.load(url, storage_options=hub.options), weights(2))
    assert len(hub.files) == 2


def test_a_move_within_a_repository(hub, folder):
    folder.save(weights(), "a")
    with pytest.raises(modelstow.UsageError, match="the same model"):
        modelstow.move(f"{folder.url}/a", f"hf://models/{REPO}@main/m/a", **folder.options)
    assert commits_of(hub, lambda: folder.move("a", "b")) == 2
    assert {name.split("/")[1] for name in hub.files} == {"b"}


def test_a_commit_that_comes_first_makes_a_save_start_again_or_fail_its_condition(hub, folder):
    def rival():
        hub.before_commit = lambda: None
        Folder(folder.url, hub.options).save(weights(9))

    first, hub.before_commit = folder.save(weights(1)), rival
    with pytest.raises(modelstow.ConflictError):
        folder.save(weights(2), if_version=first.version)
    assert_weights(folder.load(), weights(9))
    hub.before_commit = rival
    folder.save(weights(3))
    assert_weights(folder.load(), weights(3))
    assert len(hub.files) == 2


def test_a_lost_reply_is_not_taken_for_a_conflict(hub, folder):
    first, hub.loses_replies = folder.save(weights(1)), 1
    assert commits_of(hub, lambda: folder.save(weights(2), if_version=first.version)) == 1


def test_a_failed_save_leaves_nothing(server, hub, folder):
    server.rules.insert(0, {"name": "^batch$", "act": lambda request: request.reply(403), "times": -1})
    with pytest.raises(modelstow.AccessDeniedError):
        folder.save(weights())
    assert (hub.files, hub.titles) == ({}, ["first"])


def test_another_tools_model_is_cached(server, hub, folder, tmp_path):
    hub.files = {f"m/{name}": data for name, data in foreign_files(weights(size=50_000), 100_000).items()}
    for _ in range(2):
        server.requests.clear()
        assert_weights(folder.load(cache=tmp_path), weights(size=50_000))
    assert sum(request.sent for request in server.requests) < 10_000
    server.requests.clear()
    assert_weights(folder.load(cache=tmp_path, offline=True), weights(size=50_000))
    assert server.requests == []
