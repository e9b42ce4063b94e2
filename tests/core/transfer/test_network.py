"""Faults on the wire, through the HTTP, S3 and GCS plugins."""

import gzip
import os
import signal
import threading
import time
from collections import Counter
from functools import partial

import pytest

import modelstow
from tests.support.models import assert_weights, foreign_files, mixed, own_files, weights
from tests.support.needs import require_module

pytestmark = pytest.mark.usefixtures("quick_retries")
VALUES = weights(count=3, size=200_000)
SECOND = "shard2of"


@pytest.fixture(params=["http", "s3", "gs"])
def load(request, server):
    require_module({"http": "urllib3", "s3": "boto3", "gs": "gcsfs"}[request.param])

    def run(verb=modelstow.load, weights=None, **options):
        url, options = server.address(request.param, **options)
        return verb(url, storage_options=options, **({"weights": weights} if weights else {}))

    return run


@pytest.fixture(params=["ours", "foreign"])
def model(request, server, tmp_path):
    size = 1 << 20
    server.files = (
        own_files(VALUES, tmp_path, size) if request.param == "ours" else foreign_files(VALUES, size)
    )


def copied(url, storage_options, **options):
    modelstow.copy(url, "memory://network", source_options=storage_options, **options)
    return modelstow.load("memory://network")


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("status", "kind", "requests"),
    [
        (404, modelstow.ModelNotFoundError, 1),
        (403, modelstow.AccessDeniedError, 1),
        (500, ConnectionError, 5),
        (503, ConnectionError, 5),
    ],
)
@pytest.mark.parametrize("verb", [modelstow.load, copied])
def test_a_status_is_reported_after_one_layer_of_retries(load, server, verb, status, kind, requests):
    server.on(SECOND, lambda request: request.reply(status, b"x" * 4096))
    with pytest.raises(kind, match=f"shard2of3.bin.*{status}") as caught:
        load(verb)
    assert isinstance(caught.value, FileNotFoundError) == (status == 404)
    tries = Counter(request.headers.get("Range") for request in server.asked(SECOND))
    # A refusal is free for each of the two other shards that arrives meanwhile.
    assert requests <= max(tries.values()) <= requests + (4 if status == 503 else 0)


@pytest.mark.usefixtures("model")
def test_retry_after_is_honoured(load, server):
    times = []
    server.on(
        "model.json", lambda r: (times.append(time.monotonic()), r.reply(429, headers={"Retry-After": 1})), 1
    )
    server.on("model.json", lambda r: (times.append(time.monotonic()), r.serve()))
    assert_weights(load(), VALUES)
    assert times[1] - times[0] >= 1


def test_a_long_retry_after_ends_the_call(load, server):
    server.on("", lambda request: request.reply(503, headers={"Retry-After": 86400}))
    with pytest.raises(modelstow.StorageError, match="503"):
        load()
    assert len(server.requests) == 1


def gzipped(request):
    request.reply(200, gzip.compress(request.server.files[request.name], 1), {"Content-Encoding": "gzip"})


def gzipped_with_ranges(request):
    data = gzip.compress(request.server.files[request.name], 1)
    if "Range" in request.headers:
        return request.reply(
            206, data[:9], {"Content-Encoding": "gzip", "Content-Range": f"bytes 0-8/{len(data)}"}
        )
    return gzipped(request)


def chunked(request):
    data = request.server.files[request.name]
    request.reply(
        200, b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data), {"Transfer-Encoding": "chunked"}, length=False
    )


ODD_SERVERS = {
    "ignores ranges": lambda request: request.serve(ranges=False),
    "no length": lambda request: request.serve(ranges=False, length=False),
    "chunked": chunked,
    "gzip": gzipped,
    "ranges of gzip": gzipped_with_ranges,
    "hangs up often": lambda r: r.serve(share=0.8 if len(r.server.asked(r.name)) < 4 else None),
}


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("kind", ODD_SERVERS)
def test_odd_servers_give_exact_values(load, server, kind):
    server.on(
        "", lambda request: ODD_SERVERS[kind](request) if request.name in server.files else request.reply(404)
    )
    assert_weights(load(), VALUES)
    assert_weights(load(weights=["w2"]), {"w2": VALUES["w2"]})
    assert_weights(load(partial(copied, shard_size=700_000)), VALUES)


@pytest.mark.parametrize("kind", ODD_SERVERS)
def test_odd_servers_and_strings(load, server, kind):
    server.files = foreign_files(mixed())
    server.on("", ODD_SERVERS[kind])
    assert_weights(load(), mixed())
    assert_weights(load(weights=["ids"]), {"ids": mixed()["ids"]})


@pytest.mark.parametrize("ours", [True, False])
@pytest.mark.parametrize("stall", [True, False])
def test_a_cut_body_is_resumed(load, server, tmp_path, ours, stall):
    values = weights(count=1, size=50_000)
    server.files = own_files(values, tmp_path, 1 << 20) if ours else foreign_files(values, 1 << 20)
    server.on("shard", lambda request: (request.serve(share=0.5), stall and request.stall()), 1)
    assert_weights(load(timeout=0.5), values)
    assert len(server.asked("shard")) == 2


def test_a_resumed_read_asks_only_for_the_rest(server, tmp_path):
    server.files = own_files(weights(count=1, size=50_000), tmp_path, 1 << 20)
    server.on("shard", lambda request: (request.serve(share=0.5), request.stall()), 1)
    modelstow.load(server.url, storage_options={"timeout": 0.5})
    assert server.asked("shard")[1].headers["Range"] == "bytes=100000-199999"


@pytest.mark.parametrize("etag", [True, False])
@pytest.mark.parametrize("ranges", [True, False])
def test_a_resumed_body_never_mixes_two_versions(load, server, etag, ranges):
    server.files, new = foreign_files(weights(1, 1, 50_000), 1 << 20), weights(2, 1, 50_000)

    def cut_and_replace(request):
        request.serve(share=0.5, etag=etag, ranges=ranges)
        server.files = foreign_files(new, 1 << 20)

    server.on("shard", cut_and_replace, 1)
    server.on("", lambda request: request.serve(etag=etag, ranges=ranges))
    assert_weights(load(), new)


@pytest.mark.usefixtures("model")
def test_a_silent_server_times_out(load, server):
    server.on(SECOND, lambda request: request.stall())
    with pytest.raises(modelstow.StorageError, match=r"(?i)shard2of3.bin: .*time"):
        load(timeout=0.2, retries=1)


@pytest.fixture
def _ctrl_c():
    before = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # A background job starts with it ignored.
    yield
    signal.signal(signal.SIGINT, before)


def transfer_threads():
    return [thread for thread in threading.enumerate() if thread.name == "modelstow"]


@pytest.mark.usefixtures("_ctrl_c")
@pytest.mark.parametrize("cause", ["failure", "interrupt"])
def test_the_first_failure_or_ctrl_c_stops_the_rest(load, server, tmp_path, cause):
    server.files, stalled, began, before = (
        own_files(weights(), tmp_path),
        threading.Barrier(3),
        [],
        transfer_threads(),
    )

    def trigger(request):
        stalled.wait(10)
        time.sleep(0.2)
        began.append(time.monotonic())
        return (
            request.reply(403)
            if cause == "failure"
            else (os.kill(os.getpid(), signal.SIGINT), request.serve())
        )

    server.on(SECOND, trigger)
    server.on("shard", lambda request: (request.serve(share=0.5), stalled.wait(10), request.stall()))
    with pytest.raises(modelstow.AccessDeniedError if cause == "failure" else KeyboardInterrupt):
        load()
    for thread in set(transfer_threads()) - set(before):
        thread.join(5)
    assert time.monotonic() - began[0] < 1


def test_a_post_is_never_repeated(server):
    server.on("", lambda request: request.reply(503))
    with pytest.raises(modelstow.StorageError, match="503"):
        modelstow.save(weights(), f"{server.url}/upload")
    assert len(server.requests) == 1


def test_a_range_that_starts_elsewhere_is_refused(server):
    server.files = foreign_files(VALUES, 1 << 30)

    def shifted(request):
        if not request.headers["Range"].startswith("bytes=0-"):
            request.headers.replace_header("Range", "bytes=4-")
        request.serve()

    # Otherwise a slow reply would make the load ask for several ranges, any of which could fail first.
    server.on("json", lambda request: request.serve(ranges=False))
    server.on("shard", shifted)
    with pytest.raises(
        modelstow.StorageError, match="asked for the bytes from 1600000, but got those from 4"
    ):
        modelstow.load(server.url, weights="w2")


def test_a_distant_server_is_asked_for_many_ranges_of_one_shard(server, tmp_path):
    server.files = own_files(VALUES, tmp_path, 1 << 30)
    server.on("json", lambda request: (time.sleep(0.05), request.serve()))
    assert_weights(modelstow.load(server.url), VALUES)
    assert len(server.asked("shard")) > 4


def test_a_server_that_allows_few_connections_gets_fewer(load, server, tmp_path):
    server.files, slots = own_files(VALUES, tmp_path, 100_000), threading.Semaphore(2)

    def limited(request):
        if not slots.acquire(blocking=False):
            return request.reply(429)
        time.sleep(0.03)
        slots.release()
        return request.serve()

    server.on("", limited)
    assert_weights(load(), VALUES)
    assert len(server.requests) < 4 * len(server.files)
