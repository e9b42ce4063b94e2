import asyncio
import contextlib
import inspect
import threading
import time

import pytest

import modelstow
from modelstow import aio
from modelstow.plugin import checkpoint
from tests.support.models import assert_weights, own_files, weights
from tests.support.needs import require_module
from tests.support.scripted import uploaded_files
from tests.support.stores import WRITES, first_time

OLD, NEW = weights(1), weights(2)


def test_every_verb_has_a_coroutine_with_its_signature():
    not_verbs = ("decode_", "encode_", "get_handler", "register")
    functions = [name for name in modelstow.__all__ if inspect.isfunction(getattr(modelstow, name))]
    assert aio.__all__ == [name for name in functions if not name.startswith(not_verbs)]
    for name in aio.__all__:
        assert inspect.iscoroutinefunction(getattr(aio, name))
        assert inspect.signature(getattr(aio, name)) == inspect.signature(getattr(modelstow, name))


def test_results_and_errors(folder):
    async def release():
        await aio.save(OLD, folder.url, **folder.options)
        models = await asyncio.gather(*(aio.load(folder.url, **folder.options) for _ in range(40)))
        await aio.remove(folder.url, **folder.options)
        with pytest.raises(modelstow.ModelNotFoundError):
            await aio.inspect(folder.url, **folder.options)
        return models

    for model in asyncio.run(release()):
        assert_weights(model, OLD)


def cancel_once(event, coroutine, then=lambda: None):
    """Cancel a call when `event` is set. Return its result or its CancelledError, and the seconds it took."""

    async def run():
        task = asyncio.create_task(coroutine)
        assert await asyncio.to_thread(event.wait, 20)
        task.cancel()
        began = time.monotonic()
        await asyncio.sleep(0.01)
        then()
        (outcome,) = await asyncio.gather(task, return_exceptions=True)
        return outcome, time.monotonic() - began

    return asyncio.run(run())


def wait_for_new_threads(old):
    for thread in set(threading.enumerate()) - old:
        if thread.name == "modelstow":
            thread.join(5)
            assert not thread.is_alive()


@pytest.mark.parametrize("shard_size", [1000, 1 << 20], ids=["many shards", "one"])
@pytest.mark.parametrize("stage", ["reply", "body", "pause"])
def test_a_cancelled_load_stops_its_transfer(server, tmp_path, stage, shard_size):
    def stall(request):
        if stage == "pause":
            request.reply(429, headers={"Retry-After": 50})
        elif stage == "body":
            request.serve(share=0.5)
        asked.set()
        request.stall()

    server.files, asked, threads = (
        own_files(OLD, tmp_path, shard_size),
        threading.Event(),
        set(threading.enumerate()),
    )
    server.on("shard", stall)
    outcome, seconds = cancel_once(asked, aio.load(f"{server.url}/"))
    assert (type(outcome), seconds < 1) == (asyncio.CancelledError, True)
    wait_for_new_threads(threads)


@pytest.mark.parametrize("shard_size", [1000, 1 << 20], ids=["many shards", "one"])
@pytest.mark.parametrize("stalls", [False, True])
def test_a_cancelled_save_publishes_nothing_and_cleans_up(make_folder, before, shard_size, stalls):
    folder, writing, go_on = make_folder("local"), threading.Event(), threading.Event()
    folder.save(OLD)
    names, threads = folder.names(), set(threading.enumerate())
    before(folder, WRITES, lambda url: (writing.set(), go_on.wait(20)))
    save = aio.save(NEW, folder.url, shard_size=shard_size)
    outcome, seconds = cancel_once(writing, save, then=(lambda: None) if stalls else go_on.set)
    assert (type(outcome), seconds < 1) == (asyncio.CancelledError, True)
    go_on.set()
    wait_for_new_threads(threads)
    assert_weights(folder.load(), OLD)
    assert folder.names() == names


def test_a_save_that_is_publishing_ends_and_says_so(folder, before):
    publishing, go_on = threading.Event(), threading.Event()
    folder.save(OLD)
    before(folder, WRITES, first_time("model.json", lambda: (publishing.set(), go_on.wait(20))))
    outcome, _ = cancel_once(publishing, aio.save(NEW, folder.url, **folder.options), then=go_on.set)
    assert outcome.version == folder.inspect().version
    assert len(folder.names()) == 2


def test_a_cancelled_post_never_arrives_whole(server):
    def receive(file, size):
        receiving.set()
        go_on.wait(20)
        received.append(len(file.read(size)) / size)
        ended.set()
        return b""

    receiving, go_on, ended, received = threading.Event(), threading.Event(), threading.Event(), []
    server.receive = receive
    outcome, seconds = cancel_once(receiving, aio.save(weights(count=1, size=20_000_000), server.url))
    go_on.set()
    assert (type(outcome), seconds < 1, ended.wait(20), received[0] < 1) == (
        asyncio.CancelledError,
        True,
        True,
        True,
    )


def test_a_call_runs_if_no_thread_can_be_started(tmp_path, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    asyncio.run(aio.save(OLD, tmp_path, shard_size=1000))
    assert_weights(asyncio.run(aio.load(tmp_path)), OLD)


@pytest.mark.parametrize("route", ["form", "list"])
def test_fastapi_uploads(server, route):
    fastapi, client = require_module("fastapi"), require_module("fastapi.testclient")
    app, received = fastapi.FastAPI(), []

    @app.post("/form")
    async def from_a_form(request: fastapi.Request):
        received.append(await aio.from_files(await request.form()))

    @app.post("/list")
    def from_a_list(files: list[fastapi.UploadFile]):
        received.append(modelstow.from_files(files))

    server.on("", lambda request: request.reply(200))
    modelstow.save(OLD, server.url)
    (sent,) = server.requests
    in_one_field = [("files", item) for item in uploaded_files(sent).items()]
    with client.TestClient(app) as web:
        web.post(f"/{route}", files=in_one_field, data={"note": "text"})
        web.post("/form", content=sent.body, headers={"Content-Type": sent.headers["Content-Type"]})
    assert len(received) == 2
    for model in received:
        assert_weights(model, OLD)


def test_a_store_that_swallows_the_cancellation_still_publishes_nothing(make_folder, before):
    def swallow(url):
        writing.set()
        go_on.wait(20)
        with contextlib.suppress(BaseException):
            checkpoint()

    folder, writing, go_on = make_folder("minimal"), threading.Event(), threading.Event()
    threads = set(threading.enumerate())
    before(folder, WRITES, swallow)
    outcome, _ = cancel_once(writing, aio.save(NEW, folder.url), then=go_on.set)
    wait_for_new_threads(threads)
    assert (type(outcome), folder.names()) == (asyncio.CancelledError, [])
