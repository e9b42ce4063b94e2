"""Real processes that overwrite one model, and die."""

import multiprocessing
import random
import sys
import time

import numpy as np
import pytest

import modelstow
from tests.support.servers import BUCKET

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks")


def version(number):
    return {name: np.full(20_000, number, "i4") for name in "abc"}


def overwrite_forever(url, options, first):
    for number in range(first, first + 100_000):
        modelstow.save(version(number), url, shard_size=50_000, storage_options=options)
        time.sleep(random.random() * 0.02)


def whole_version(url, options):
    (number,) = np.unique(np.concatenate(list(modelstow.load(url, storage_options=options).weights.values())))
    return number


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["local", "minio"])
def test_killed_and_racing_writers_always_leave_a_whole_model(request, tmp_path, backend):
    url, options = str(tmp_path), {}
    if backend == "minio":
        url, options = f"s3://{BUCKET}/race", request.getfixturevalue("minio").options
    modelstow.save(version(0), url, storage_options=options)
    rng, seen, fork = random.Random(0), set(), multiprocessing.get_context("fork")
    for turn in range(1, 13):
        writers = [
            fork.Process(target=overwrite_forever, args=(url, options, (2 * turn + i) * 10**6))
            for i in (0, 1)
        ]
        for writer in writers:
            writer.start()
        try:
            deadline = time.monotonic() + 30
            while whole_version(url, options) < 2 * turn * 10**6 and time.monotonic() < deadline:
                time.sleep(0.01)
            for writer in writers:
                deadline = time.monotonic() + rng.uniform(0, 0.15)
                while time.monotonic() < deadline:
                    seen.add(whole_version(url, options))
                assert writer.is_alive()
                writer.kill()
        finally:
            for writer in writers:
                writer.kill()
                writer.join()
        seen.add(whole_version(url, options))
    assert len(seen) >= 12
    time.sleep(0.3)  # The server may still finish a dead writer's request.
    modelstow.prune(url, grace=0, storage_options=options)
    assert len(modelstow.verify(url, storage_options=options).shards) == 5
    if backend == "local":
        assert len(list(tmp_path.iterdir())) == 6
