"""A slow but steady link succeeds, and a trickle times out."""

import time

import pytest

import modelstow
from modelstow._workers.pace import Pace, Workers
from tests.support.models import assert_weights, own_files, weights
from tests.support.needs import require_module

pytestmark = pytest.mark.usefixtures("quick_retries")
VALUES, MIB = weights(count=1, size=3000), 1 << 20


@pytest.fixture(params=["http", "s3", "gs"])
def load(request, server, tmp_path):
    require_module({"http": "urllib3", "s3": "boto3", "gs": "gcsfs"}[request.param])
    server.files = own_files(VALUES, tmp_path, MIB)
    url, options = server.address(request.param, timeout=0.3, retries=1)
    return lambda: modelstow.load(url, storage_options=options)


def drip(request, data, step, pause):
    for at in range(0, len(data), step):
        request.wfile.write(data[at : at + step])
        if request.server.closing.wait(pause):
            break


def dripping(step, pause, framing="length"):
    def answer(request):
        data = request.server.files[request.name]
        if framing == "chunks":
            request.reply(200, headers={"Transfer-Encoding": "chunked"}, length=False)
            data = b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data)
        else:
            request.reply(
                200, headers={"Content-Length": len(data)} if framing == "length" else {}, length=False
            )
        drip(request, data, step, pause)

    return answer


@pytest.mark.parametrize("framing", ["length", "chunks", "none"])
def test_a_steady_link_may_take_many_timeouts(load, server, framing):
    server.on("shard", dripping(1000, 0.08, framing))
    assert_weights(load(), VALUES)
    assert len(server.asked("shard")) == 1


@pytest.mark.parametrize("framing", ["length", "chunks", "none"])
@pytest.mark.parametrize("name", ["json", "shard"])
def test_a_trickle_times_out(load, server, name, framing):
    server.on(name, dripping(1, 0.05, framing))
    with pytest.raises(modelstow.StorageError, match=f"{name}.*timed out"):
        load()
    assert len(server.asked(name)) == 2


def test_headers_that_trickle_time_out(server):
    server.on("", lambda request: drip(request, b"HTTP/1.1 200 OK\r\nX: " + b"x" * 60_000, 1, 0.05))
    with pytest.raises(modelstow.StorageError, match="timed out"):
        modelstow.load(f"{server.url}/model.json", storage_options={"timeout": 0.3, "retries": 0})


def test_a_byte_for_each_connection_is_no_progress(server, tmp_path):
    def one_byte(request):
        time.sleep(0.02)
        request.serve(share=1.5 / 12_000)

    server.files = own_files(VALUES, tmp_path, MIB)
    server.on("shard", one_byte)
    with pytest.raises(modelstow.StorageError, match="closed after"):
        modelstow.load(server.url)
    assert len(server.asked("shard")) == 5


@pytest.mark.parametrize("scheme", ["http", "s3", "gs"])
def test_an_upload_may_wait_in_buffers_for_longer_than_the_timeout(server, scheme):
    def receive(file, size):
        time.sleep(1)
        return file.read(size)

    require_module({"http": "urllib3", "s3": "boto3", "gs": "gcsfs"}[scheme])
    server.receive = receive
    server.on("", lambda request: request.reply(200, b"" if scheme == "s3" else b"{}"))
    url, options = server.address(scheme, timeout=0.6, retries=0)
    store = require_module("modelstow._storage.opening").open_url(url, options).backend
    if scheme == "http":
        store.save(modelstow.ModelArtifacts(weights(count=1, size=MIB // 4)))
    else:
        store.write(url, bytes(MIB))
    assert len(server.requests[0].body) >= MIB


def test_timeouts_lead_to_fewer_uploads_at_once(make_folder, before):
    def share_the_link(url):
        active.append(url)
        time.sleep(0.05)
        crowd = len(active)
        active.remove(url)
        if crowd > 3:
            raise TimeoutError("timed out")

    folder, active = make_folder("minimal"), []
    before(folder, "write", share_the_link)
    folder.save(weights(), shard_size=300)
    assert_weights(folder.load(), weights())


def threads_after(seconds, workers, rate):
    """`rate(threads)` is what the link gives in bytes a second."""
    pace = Pace(workers, 0)
    for tick in range(1, seconds * 10):
        pace.note_bytes(rate(pace.wanted) // 10, uploaded=True)
        pace.grow(tick / 10, cpu_is_idle=True)
    return pace.wanted


def test_threads_grow_only_while_the_throughput_does():
    assert threads_after(5, Workers(3, 64), lambda threads: threads * MIB) == 64
    assert threads_after(60, Workers(3, 64), lambda threads: 625_000) < 10
    assert threads_after(1, Workers(3, 64), lambda threads: 0) == 64


def test_large_uploads_wait_for_proof_before_they_grow():
    assert threads_after(60, Workers(64, 64, upload_size=4 * MIB), lambda threads: 0) == 16
    assert threads_after(60, Workers(64, 64, upload_size=4 * MIB), lambda threads: 625_000) == 16
    assert threads_after(1, Workers(64, 64, upload_size=4 * MIB), lambda threads: threads * MIB) == 64
    assert threads_after(1, Workers(64, 64, upload_size=1000), lambda threads: 0) == 64


def test_threads_come_back_after_a_calm():
    pace = Pace(Workers(64, 64), 0)
    pace.shrink(4, 10)
    pace.note_bytes(100 * MIB, uploaded=False)
    pace.grow(10.5, cpu_is_idle=False)
    assert pace.wanted == 4
    pace.grow(11.5, cpu_is_idle=False)
    assert pace.wanted == 8
