"""Real processes that update one model on a condition, beside others that prune and roll back."""

import contextlib
import multiprocessing
import random
import sys
import time

import numpy as np
import pytest

import modelstow

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="forks"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
    pytest.mark.parametrize("kind", ["local", "minio"]),
]
WRITERS, UPDATES = 3, 12
SHARD = {"shard_size": 4000}


def counters(*counts):
    return {f"writer{index}": np.full(1000, 1000 * index + count, "i4") for index, count in enumerate(counts)}


def count_up(folder, writer):
    """Each update is a load, a change to one shard, and a save that names a label."""
    name = f"writer{writer}"
    for update in range(1, UPDATES + 1):
        while True:
            model = folder.load()
            changed = model.with_weights({name: model.weights[name] + 1})
            label = f"{name}={1000 * writer + update}" if update % 2 else None
            try:
                folder.save(changed, if_version=changed.version, label=label, keep_previous=True, **SHARD)
                break
            except modelstow.ConflictError:
                continue
            except modelstow.StorageError as error:
                if "vanished" not in str(error):  # A prune without grace may take the shards of a save.
                    raise


def forever(act):
    while True:
        with contextlib.suppress(modelstow.StorageError):
            act()
        time.sleep(random.random() * 0.05)


@contextlib.contextmanager
def running(*calls):
    processes = [
        multiprocessing.get_context("fork").Process(target=call, args=arguments) for call, *arguments in calls
    ]
    for process in processes:
        process.start()
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.join()


def test_no_conditional_update_is_lost_and_no_labelled_version_loses_a_shard(make_folder, kind):
    folder, stop = make_folder(kind), multiprocessing.get_context("fork").Event()

    def prune():
        while not stop.wait(random.random() * 0.2):
            folder.prune(grace=0)

    folder.save(counters(0, 0, 0), **SHARD)
    with running((prune,), *((count_up, folder, writer) for writer in range(WRITERS))) as (pruner, *writers):
        for writer in writers:
            writer.join(240)
        stop.set()
        pruner.join(60)
        assert [process.exitcode for process in (pruner, *writers)] == [0] * (WRITERS + 1)
    assert not modelstow.diff(
        folder.url, modelstow.ModelArtifacts(counters(*[UPDATES] * WRITERS)), **folder.options
    )
    labels = [version.label for version in folder.versions() if version.label]
    assert len(labels) == WRITERS * UPDATES // 2
    for label in labels:
        name, _, count = label.partition("=")
        assert set(folder.load(version=label).weights[name]) == {int(count)}


def test_of_racing_first_saves_one_wins(make_folder, kind):
    folder, start = make_folder(kind), multiprocessing.get_context("fork").Barrier(4)

    def create(number, path):
        start.wait()
        try:
            folder.save(counters(number), path, overwrite=False)
        except modelstow.ConflictError:
            sys.exit(6)

    for path in "abcde":
        with running(*((create, number, path) for number in range(4))) as processes:
            codes = [process.join(60) or process.exitcode for process in processes]
        assert sorted(codes) == [0, 6, 6, 6]
        assert set(folder.load(path).weights["writer0"]) == {codes.index(0)}
    assert len(folder.names()) == 10


def test_killed_writers_and_rollbacks_leave_every_kept_version_whole(make_folder, kind, quick_retries):
    folder, rng = make_folder(kind), random.Random(0)
    for number in range(2):
        folder.save(counters(0, number, number), label=f"v{number}", **SHARD)
    acts = [
        lambda: folder.save(counters(0, 1, random.randrange(999)), keep_previous=True, **SHARD),
        lambda: folder.restore(random.choice(["v0", "v1"])),
        lambda: folder.prune(grace=0),
    ]
    for _ in range(6):
        start, deadline = folder.inspect().version, time.monotonic() + 60
        with running(*((forever, act) for act in acts)):
            while folder.inspect().version == start:
                assert time.monotonic() < deadline, "no writer got to publish"
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.3))
        time.sleep(0.2)  # The server may still finish a dead writer's request.
        versions = folder.versions()
        assert {"v0", "v1"} <= {version.label for version in versions}
        for version in versions:
            modelstow.verify(version.url, **folder.options)
