"""An untrusted manifest can exhaust nothing, and reach nothing outside its folder."""

import json
import os
import sys
import zlib

import pytest

import modelstow
from modelstow._format import limits
from tests.support.models import assert_weights, foreign_files, weights, write_files
from tests.support.processes import python

linux = pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc and RLIMIT_AS")

CAPPED = """
import resource, sys, modelstow
modelstow.load
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (700 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for verb in (modelstow.load, modelstow.verify, lambda url: modelstow.copy(url, "memory://x")):
    try:
        verb(sys.argv[1])
    except modelstow.CorruptModelError as error:
        print(error)
"""


def assert_refused_under_caps(url, cause):
    lines = python(CAPPED, url, env={**os.environ, "MALLOC_ARENA_MAX": "1"}).splitlines()
    assert [cause in line for line in lines] == [True] * 3, lines


def manifest(shape=(1,), dtype="float32", paths=("w",), count=1):
    return json.dumps(
        [{"paths": list(paths), "weights": [{"name": "w", "shape": shape, "dtype": dtype}] * count}]
    ).encode()


HOSTILE = {
    "size": (lambda: b" " * (limits.MANIFEST_BYTES + 1), "bytes in a manifest"),
    "nesting": (lambda: b"[" * 1_000_000, "levels of nesting"),
    "values": (lambda: b"[" + b"[]," * 15_000_000, "JSON values"),
    "weights": (lambda: manifest(count=limits.WEIGHTS + 1), "500,000 weights"),
    "shards": (lambda: manifest(paths=["w"] * (limits.SHARDS + 1)), "100,000 shards"),
    "rank": (lambda: manifest([1] * 33), "dimensions"),
    "elements": (lambda: manifest([0, 2**40, 2**40]), "elements"),
    "claimed floats": (lambda: manifest([2**44]), "it has 4 bytes"),
    "claimed floats that would fit": (lambda: manifest([2**28]), "it has 4 bytes"),
    "claimed strings": (lambda: manifest([2**44], "string"), "element 1 runs past"),
}


@linux
@pytest.mark.parametrize("kind", HOSTILE)
def test_a_hostile_manifest_is_refused_within_caps(tmp_path, kind):
    make, cause = HOSTILE[kind]
    assert_refused_under_caps(write_files(tmp_path, {"model.json": make(), "w": bytes(4)}), cause)


def endless(request, compress):
    request.reply(200, headers={"Content-Encoding": "gzip"} if compress else {}, length=False)
    packer, block = zlib.compressobj(9, wbits=31), bytes(8 << 20)
    first, rest = (
        packer.compress(block) + packer.flush(zlib.Z_FULL_FLUSH) if compress else block for _ in range(2)
    )
    request.wfile.write(first)
    for _ in range(400):
        request.wfile.write(rest)


@linux
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(
    ("name", "shape", "cause"),
    [
        ("json", [1], "bytes in a manifest"),
        ("^w", [1000], "at least"),
        ("^w", [2**40], "sent without a length"),
    ],
)
def test_an_endless_body_is_cut_off(server, compress, name, shape, cause):
    server.files = {"model.json": manifest(shape)}
    server.on(name, lambda request: endless(request, compress))
    assert_refused_under_caps(server.url, cause)


OUTSIDE = [
    "../secret",
    "a/../../secret",
    "..\\secret",
    "%2e%2e/secret",
    "{root}/secret",
    "C:/secret",
    "file://{root}/secret",
    "a::b",
    "\0",
]


@pytest.mark.parametrize("path", OUTSIDE)
def test_paths_cannot_leave_the_folder(tmp_path, path):
    write_files(tmp_path, {"secret": b"1234", "m/model.json": manifest(paths=[path.format(root=tmp_path)])})
    for verb in (modelstow.load, modelstow.verify, lambda url: modelstow.copy(url, tmp_path / "c")):
        with pytest.raises(modelstow.CorruptModelError, match="leads outside"):
            verb(tmp_path / "m")
    mapped = modelstow.load(tmp_path / "m", weight_url_converter=lambda _: tmp_path / "secret")
    assert mapped.weight_data == b"1234"
    assert modelstow.remove(tmp_path / "m", dry_run=True) == [str(tmp_path / "m/model.json")]
    modelstow.save(weights(), tmp_path / "m")
    assert (tmp_path / "secret").exists()


def test_nothing_is_deleted_through_a_link_or_under_a_manifests_name(tmp_path):
    files = {
        "out/secret": b"1234",
        "m/model.json": manifest(paths=["link/secret", "model.json", "notes.json"]),
        "m/notes.json": b"1",
    }
    write_files(tmp_path, files)
    (tmp_path / "m/link").symlink_to(tmp_path / "out")
    modelstow.save(weights(), tmp_path / "m")
    assert all((tmp_path / name).exists() for name in files)
    assert_weights(modelstow.load(tmp_path / "m"), weights())


@linux
def test_a_shard_that_is_a_pipe_does_not_hang(tmp_path):
    os.mkfifo(write_files(tmp_path, {"model.json": manifest()}) / "w")
    with pytest.raises(modelstow.StorageError, match="not a regular file"):
        modelstow.load(tmp_path)


def test_a_path_cannot_change_the_request(server):
    files, path = foreign_files({"w": [1]}), "a b#é"
    server.files = {"model.json": manifest(paths=[path], dtype="int32"), path: files["group1-shard1of1.bin"]}
    assert modelstow.load(f"{server.url}/model.json?q=1").weights["w"] == 1
    assert server.requests[1].path == "/a%20b%23%C3%A9?q=1"


def test_a_save_refuses_what_a_load_would(tmp_path):
    with pytest.raises(modelstow.UsageError, match="100,000 shards"):
        modelstow.save(weights(size=10_000), tmp_path, shard_size=1)
    assert list(tmp_path.iterdir()) == []


def test_bodies_without_a_length_share_one_budget(server):
    paths = [f"w{index}" for index in range(100)]
    server.files = {"model.json": manifest([1 << 18], paths=paths)}
    body = zlib.compress(bytes(1 << 20))
    server.on("^w", lambda request: request.reply(200, body, {"Content-Encoding": "deflate"}))
    with pytest.raises(modelstow.CorruptModelError, match="far more than the weights need"):
        modelstow.verify(server.url)
    assert len(server.requests) < 80


@pytest.mark.skipif(not hasattr(os, "sysconf"), reason="asks sysconf")
@pytest.mark.parametrize("limit", ["machine", "container"])
def test_a_model_larger_than_the_memory_is_refused(tmp_path, monkeypatch, limit):
    modelstow.save(weights(size=2_000_000), tmp_path)
    if limit == "machine":
        sysconf = os.sysconf
        monkeypatch.setattr(os, "sysconf", lambda name: 100 if name == "SC_PHYS_PAGES" else sysconf(name))
    else:
        write_files(tmp_path, {"memory.max": b"20000000\n"})
        monkeypatch.setattr("modelstow._machine._CONTAINER_LIMITS", [tmp_path / "memory.max"])
    with pytest.raises(modelstow.ModelstowError, match=r"model\.json: the model does not fit in memory"):
        modelstow.load(tmp_path)
    assert len(modelstow.load(tmp_path, mmap=True).weights) == 3
