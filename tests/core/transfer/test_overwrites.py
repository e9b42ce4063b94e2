"""A model that is replaced while it is read, and servers on which it only seems to be."""

import itertools
import os
import threading
import time

import pytest

import modelstow
from tests.support.models import assert_weights, foreign_files, weights, write_files
from tests.support.needs import require_module
from tests.support.stores import READS, first_time, shards_among, watch

pytestmark = pytest.mark.usefixtures("quick_retries")
OLD, NEW = weights(1), weights(2)


def copied(url, storage_options=None, **options):
    modelstow.copy(url, "memory://overwrites", source_options=storage_options, **options)
    return modelstow.load("memory://overwrites")


@pytest.fixture(params=["load", "copy", "cache"])
def read(request, tmp_path):
    def cached(url, **options):
        modelstow.load(url, cache=tmp_path / "cache", **options)
        return modelstow.load(url, cache=tmp_path / "cache", offline=True, **options)

    return {"load": modelstow.load, "copy": copied, "cache": cached}[request.param]


@pytest.mark.parametrize("scheme", ["http", "s3", "gs"])
@pytest.mark.parametrize("turn", range(1, 9))
def test_another_tools_overwrite_never_gives_a_mix(server, read, scheme, turn):
    def overwrite_after_a_while(request):
        if next(requests) == turn:
            server.files = foreign_files(NEW)
        request.serve()

    require_module({"http": "urllib3", "s3": "boto3", "gs": "gcsfs"}[scheme])
    server.files, requests = foreign_files(OLD), itertools.count()
    server.on("model.json|shard", overwrite_after_a_while)
    url, options = server.address(scheme, connections=1)
    model = read(url, storage_options=options)
    assert_weights(model, OLD if model.weights["w0"][0] == OLD["w0"][0] else NEW)


def test_an_old_manifest_is_not_paired_with_a_new_shard(server):
    def overwrite(request):
        server.files = foreign_files(NEW, 1 << 20, generatedBy="new")
        request.serve()

    server.files = foreign_files(OLD, 1 << 20, generatedBy="old")
    server.on("shard", overwrite, 1)
    model = modelstow.load(server.url)
    assert_weights(model, NEW)
    assert model.generated_by == "new"


def test_an_overwrite_of_a_local_model(make_folder, before):
    def overwrite(url):
        if "shard2" in url and not done:
            done.append(folder.put(foreign_files(NEW)))

    folder, done = make_folder("local"), []
    folder.put(foreign_files(OLD))
    before(folder, READS, overwrite)
    assert_weights(modelstow.load(folder.url, storage_options={"connections": 1}), NEW)


def test_urls_that_have_expired_by_the_second_look(server):
    server.files = foreign_files(OLD)
    server.on("", lambda r: r.reply(403) if r.headers["Range"] == "bytes=0-0" else r.serve())
    assert_weights(modelstow.load(f"{server.url}/model.json"), OLD)


@pytest.mark.parametrize("far_away", [False, True])
def test_nginx_replicas_whose_files_have_other_dates(nginx, read, tmp_path, monkeypatch, far_away):
    values = weights(size=400_000)
    monkeypatch.setattr("modelstow._storage.storage._DISTANT_LATENCY", 0 if far_away else 9)
    for date, replica in enumerate("ab", 1):
        for file in write_files(
            nginx.root / tmp_path.name / replica, foreign_files(values, 700_000)
        ).iterdir():
            os.utime(file, (date * 1e8, date * 1e8))
    url = f"{nginx.url}/replicas/{tmp_path.name}/model.json"
    assert_weights(read(url), values)
    assert_weights(modelstow.load(url, weights="w1"), {"w1": values["w1"]})


def test_versions_that_say_nothing_do_not_hide_a_change(server):
    def replica(request):
        if len(server.asked("shard")) == 8:  # Midway through the attempt that compares bytes.
            server.files = foreign_files(NEW)
        request.reply(200, server.files[request.name], {"ETag": f'"{len(server.requests)}"'})

    server.files = foreign_files(OLD)
    server.on("", replica)
    assert_weights(modelstow.load(f"{server.url}/model.json", storage_options={"connections": 1}), NEW)


def test_a_weak_etag_does_not_join_two_versions(server):
    def with_a_weak_etag(request, **options):
        reply = request.reply
        request.reply = lambda status, body, headers, **more: reply(
            status, body, headers | {"ETag": 'W/"1"'}, **more
        )
        request.serve(**options)

    def cut_and_replace(request):
        with_a_weak_etag(request, share=0.5)
        server.files = foreign_files(NEW, 1 << 20)

    server.files = foreign_files(OLD, 1 << 20)
    server.on("shard", cut_and_replace, 1)
    server.on("", with_a_weak_etag)
    assert_weights(modelstow.load(f"{server.url}/"), NEW)


def tagged_files(values, folder):
    modelstow.save(values, folder)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("scheme", ["http", "s3"])
@pytest.mark.parametrize("after_a_part", [False, True])
def test_a_replaced_shard_that_is_called_forbidden(server, read, tmp_path, scheme, after_a_part):
    def replace(request):
        if after_a_part:
            request.serve(share=0.5)
        server.files = tagged_files(NEW, tmp_path / "new")
        return None if after_a_part else request.reply(403)

    require_module({"http": "urllib3", "s3": "boto3"}[scheme])
    server.files = tagged_files(OLD, tmp_path / "old")
    server.on("shard", replace, 1)
    server.on(
        "shard", lambda request: request.serve() if request.name in server.files else request.reply(403)
    )
    url, options = server.address(scheme)
    assert_weights(read(url, storage_options=options), NEW)


def test_a_shared_cache_with_a_stale_manifest_is_asked_past(server, tmp_path):
    stale, server.files = tagged_files(OLD, tmp_path / "old"), tagged_files(NEW, tmp_path / "new")
    server.on(
        "json", lambda r: r.serve() if r.headers["Cache-Control"] else r.reply(200, stale["model.json"])
    )
    assert_weights(modelstow.load(f"{server.url}/model.json"), NEW)


def test_sized_files_share_the_budget_of_the_temporary_file(register, tmp_path, monkeypatch):
    class Padded:
        def read(self, url):
            name = url.rpartition("/")[2]
            return files[name] if name == "model.json" else bytes(2_000_000)

    def count(spool, data, **options):
        written.append(len(data))
        return append(spool, data, **options)

    files, written = foreign_files(weights(count=1, size=500_000), 20_000), []
    spool = require_module("modelstow._storage.spool").Spool
    append = spool.append
    monkeypatch.setattr(spool, "append", count)
    register("padded", lambda url: Padded())
    with pytest.raises(modelstow.CorruptModelError, match="far more than its weights need"):
        modelstow.verify("padded://m/model.json", storage_options={"connections": 1})
    assert sum(written) < 5_000_000


def test_an_etag_that_is_weak_in_some_replies_costs_no_second_download(server):
    def answer(request):
        data = server.files[request.name]
        if "Range" not in request.headers:
            return request.reply(200, data, {"ETag": 'W/"1"'})
        return request.reply(206, data[:1], {"ETag": '"1"', "Content-Range": f"bytes 0-0/{len(data)}"})

    server.files = foreign_files(OLD, 1 << 20)
    server.on("", answer)
    assert_weights(modelstow.load(f"{server.url}/model.json"), OLD)
    assert len(server.requests) == 3


@pytest.mark.parametrize("kind", ["s3", "strict gs"])
def test_one_listing_confirms_many_shards(make_folder, before, kind):
    folder = make_folder(kind)
    folder.put(foreign_files(OLD, 300))
    options = {**folder.options["storage_options"], "connections": 1}
    asked = watch(before, folder, "stow_download")
    assert_weights(modelstow.load(folder.url, storage_options=options), OLD)
    assert len(shards_among(asked)) == 41
    before(folder, "stow_download", first_time("shard20of", lambda: folder.put(foreign_files(NEW, 300))))
    assert_weights(modelstow.load(folder.url, storage_options=options), NEW)


def test_many_shards_are_confirmed_without_the_right_to_list(server):
    def overwrite(request):
        server.files = foreign_files(NEW, 300)
        request.serve()

    require_module("boto3")
    server.files = foreign_files(OLD, 300)
    server.on("shard20of", overwrite, 1)
    server.on("^bucket$", lambda request: request.reply(403))
    url, options = server.address("s3", connections=1)
    assert_weights(modelstow.load(url, storage_options=options), NEW)
    assert server.asked("^bucket$")


def test_a_resumed_range_with_a_new_weak_etag_is_not_joined_to_other_ranges(server):
    def answer(request):
        reply, name = request.reply, "old" if server.files is old else "new"
        request.reply = lambda status, body, headers, **more: reply(
            status, body, headers | {"ETag": f'W/"{name}"'}, **more
        )
        is_cut = name == "old" and request.headers.get("Range", "").startswith("bytes=800000-")
        if is_cut:
            server.files = foreign_files(new, 1 << 30)
        request.serve(share=1e-9 if is_cut else None)

    old, new = foreign_files(weights(1, size=100_000), 1 << 30), weights(2, size=100_000)
    server.files = old
    server.on("", answer)
    options = {"weights": ["w0", "w2"], "storage_options": {"connections": 1}}
    assert_weights(modelstow.load(f"{server.url}/model.json", **options), {"w0": new["w0"], "w2": new["w2"]})


def test_a_download_that_a_wrong_guess_ended_does_not_spend_the_budget(server):
    def replica(request):
        data, headers = server.files[request.name], {"ETag": f'"{next(numbers)}"'}
        if len(server.asked("json")) < 2:  # The first attempt, which only finds that versions differ.
            return request.reply(200, data, headers)
        if "shard1" in request.name and not partly_sent.is_set():
            request.reply(200, data, headers, keep=3_500_000)
            time.sleep(0.2)
            partly_sent.set()
            return request.stall()
        if "shard" in request.name:
            partly_sent.wait(10)
        return request.reply(200, data, headers)

    values, numbers, partly_sent = weights(count=1, size=2_000_000), itertools.count(), threading.Event()
    server.files = foreign_files(values, 4_000_000)
    server.on("", replica)
    assert_weights(modelstow.load(f"{server.url}/model.json"), values)
    assert partly_sent.is_set()
