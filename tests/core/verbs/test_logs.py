import logging
import re

import pytest
from click.testing import CliRunner

import modelstow
from modelstow._cli import main
from tests.support.models import own_files, tuned, weights


@pytest.mark.usefixtures("quick_retries")
def test_info_tells_what_was_retried_and_cached(server, tmp_path, caplog):
    server.files, url = own_files(weights(), tmp_path / "m"), f"{server.url}/model.json"
    server.on("shard2", lambda request: request.reply(502), 1)
    caplog.set_level(logging.INFO, "modelstow")
    for _ in range(2):
        modelstow.load(url, cache=tmp_path / "cache")
    assert [re.sub(r"[\d.]+ s\b", "_ s", text.replace(server.url, "")) for text in caplog.messages] == [
        "Fetching /model.json; the cache has 0 of its 3 files",
        "Trying again after _ s: /group1-shard2of3.bin: HTTP 502 Bad Gateway",
        "Cached /model.json",
        "Loading /model.json took _ s",
        "Read /model.json from the cache",
        "Loading /model.json took _ s",
    ]


def test_debug_tells_each_request_and_each_reused_shard(tmp_path, caplog):
    first = modelstow.save(weights(), tmp_path, shard_size=4000)
    caplog.set_level(logging.DEBUG, "modelstow")
    second = modelstow.save(tuned(weights()), tmp_path, shard_size=4000)
    for told in (
        f"Asking for {tmp_path}/model.json took",
        f"Reusing {first.shards[0]}",
        f"Writing {tmp_path}/{second.shards[1]} took",
        f"Swapping {tmp_path}/model.json took",
        f"Deleting {tmp_path}/{first.shards[1]} took",
        "shards sent: 1, reused: 2",
    ):
        assert told in caplog.text


def test_the_command_shows_the_log_on_request(tmp_path):
    def told(*words):
        result = CliRunner().invoke(main, list(map(str, words)))
        assert (result.exit_code, "took" in result.stdout) == (0, False)
        return result.stderr.count("Verifying"), "Asking for" in result.stderr

    modelstow.save(weights(), tmp_path)
    assert told("-v", "verify", tmp_path) == told("verify", tmp_path, "-v") == (1, False)
    assert told("-vv", "verify", tmp_path) == told("-v", "verify", tmp_path, "--verbose") == (1, True)
    assert told("verify", tmp_path) == (0, False)


def test_reprs_stay_short(tmp_path):
    old, new = (modelstow.ModelArtifacts(weights(seed, count=500, size=100)) for seed in (1, 2))
    result = modelstow.save(old, tmp_path, shard_size=400, quantize="uint8")
    shown = [old, old.weights, result, modelstow.inspect(tmp_path), modelstow.diff(old, new)]
    assert max(len(repr(value).replace(str(tmp_path), "")) for value in shown) < 250
    assert repr(old.weights).startswith("<Weights 'w0': float32[100], 'w1'")
    assert repr(shown[-1]) == "<ModelDiff: changed 500 ('w0', 'w1', 'w2', ...)>"
