import errno
import itertools
import threading
import time

import pytest

from modelstow._workers import Workers, run_all
from tests.support.models import assert_weights, weights
from tests.support.stores import READS


def test_threads_are_added_while_they_only_wait():
    all_at_once = threading.Barrier(8)
    assert sorted(run_all(lambda _: all_at_once.wait(8), range(8), Workers(1, 8))) == list(range(8))


@pytest.mark.parametrize("room", [0, 1])
def test_the_work_is_done_if_threads_cannot_be_started(monkeypatch, room):
    def start_if_room(thread):
        if next(started) >= room:
            raise RuntimeError("can't start new thread")
        start(thread)

    start, started = threading.Thread.start, itertools.count()
    monkeypatch.setattr(threading.Thread, "start", start_if_room)
    assert run_all(abs, range(-9, 0), 4) == list(range(9, 0, -1))


def test_the_first_failure_is_raised_and_later_items_are_not_started():
    def work(item):
        begun.append(item)
        time.sleep(0.01)
        return 1 / item

    begun = []
    with pytest.raises(ZeroDivisionError):
        run_all(work, range(1000), 3)
    assert len(begun) < 1000


@pytest.mark.usefixtures("quick_retries")
def test_a_load_goes_on_with_the_descriptors_that_there_are(make_folder, before):
    def open_if_free(url):
        if not descriptors.acquire(blocking=False):
            raise OSError(errno.EMFILE, "Too many open files")
        time.sleep(0.03)
        descriptors.release()

    folder, descriptors = make_folder("local"), threading.Semaphore(1)
    folder.save(weights(), shard_size=1000)
    before(folder, READS, open_if_free)
    assert_weights(folder.load(), weights())
