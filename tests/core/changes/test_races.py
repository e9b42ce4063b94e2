"""Real processes that overwrite one model, and die."""

import contextlib
import multiprocessing
import os
import random
import sys
import time

import numpy as np
import pytest

import modelstow
from tests.support.servers import BUCKET

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks")
SAVES = int(os.environ.get("MODELSTOW_TEST_EXAMPLES", "150")) // 3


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


def move_forever(source, target, options):
    while True:
        with contextlib.suppress(modelstow.ModelstowError):
            modelstow.move(source, target, storage_options=options)


def prune_forever(url, _, options):
    while True:
        modelstow.prune(url, grace=0, storage_options=options)
        time.sleep(random.random() * 0.03)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("rival", [move_forever, prune_forever])
@pytest.mark.parametrize("backend", ["local", "minio"])
def test_a_save_that_succeeded_survives_another_process(request, tmp_path, backend, rival):
    root, options = str(tmp_path), {}
    if backend == "minio":
        root, options = f"s3://{BUCKET}/{rival.__name__}", request.getfixturevalue("minio").options
    a, b = f"{root}/a", f"{root}/b"

    def version_at(url):
        with contextlib.suppress(modelstow.ModelNotFoundError):
            return whole_version(url, options)
        return None

    other = multiprocessing.get_context("fork").Process(target=rival, args=(a, b, options))
    other.start()
    saved = 0
    try:
        for number in range(1, 2000):
            try:
                modelstow.save(version(number), a, storage_options=options)
            except modelstow.StorageError:
                assert rival is prune_forever
                continue
            assert number == version_at(a) or number == version_at(b)
            if (saved := saved + 1) == SAVES:
                break
            time.sleep(random.random() * 0.02)
        assert (saved, other.is_alive()) == (SAVES, True)
    finally:
        other.kill()
        other.join()
