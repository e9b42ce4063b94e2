"""Backends that move whole models."""

import pytest

import modelstow
from modelstow.testing import IOHandlerContract
from tests.support.models import assert_weights, weights


@pytest.fixture(autouse=True)
def _whole(register):
    models = {}

    class Whole:
        def __init__(self, url):
            self.url = url

        def load(self):
            if self.url not in models:
                raise FileNotFoundError(self.url)
            return models[self.url]

        def save(self, artifacts):
            models[self.url] = artifacts
            return "stored"

    register("whole", Whole)


class TestContract(IOHandlerContract):
    @pytest.fixture
    def url(self):
        return "whole://m"


def test_the_verbs_work_on_a_handler(tmp_path):
    values = weights()
    assert modelstow.save(values, "whole://m").response == "stored"
    values["w0"][:] = 0
    assert_weights(modelstow.load("whole://m"), weights())
    assert len(modelstow.copy("whole://m", "whole://q", quantize="uint8").quantized) == 3
    assert modelstow.inspect("whole://q").stored_bytes == modelstow.verify("whole://q").stored_bytes == 3000
    modelstow.copy(modelstow.get_handler("whole://m"), tmp_path)
    modelstow.move(tmp_path, "whole://moved")
    assert list(tmp_path.iterdir()) == []
    assert_weights(modelstow.load("whole://moved"), weights())


def test_what_a_handler_cannot_do_is_refused():
    modelstow.save(weights(), "whole://m")
    part = modelstow.load("whole://m", weights=["w1"])
    assert list(part.weights) == ["w1"]
    for call in (
        lambda: modelstow.save(part, "whole://m"),
        lambda: modelstow.save(weights(), "whole://m", shard_size=5),
        lambda: modelstow.remove("whole://m"),
        lambda: modelstow.move("whole://m", "memory://x"),
        lambda: modelstow.load("whole://m", weight_path_prefix="x/"),
    ):
        with pytest.raises(modelstow.UsageError, match="whole://m"):
            call()


def test_a_part_cannot_replace_the_whole_through_get_handler():
    modelstow.save(weights(), "whole://m")
    handler = modelstow.get_handler("whole://m")
    for part in (modelstow.load(source, weights="w1") for source in ("whole://m", handler)):
        for call in (handler.save, lambda model: modelstow.save(model, handler)):
            with pytest.raises(modelstow.UsageError, match="lose the others"):
                call(part)
    assert_weights(handler.load(), weights())


def test_a_move_keeps_the_source_if_the_handler_gives_back_something_else(tmp_path):
    class Lossy:
        def save(self, artifacts):
            self.model = artifacts.with_weights({"w0": [0]})

        def load(self):
            return self.model

    modelstow.save(weights(), tmp_path)
    with pytest.raises(modelstow.StorageError, match="does not hold what was written"):
        modelstow.move(tmp_path, Lossy())
    assert_weights(modelstow.load(tmp_path), weights())
