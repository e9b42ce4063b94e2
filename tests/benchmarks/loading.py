"""Loading 512 MiB from each kind of storage."""

import time
from functools import partial

import modelstow
from tests.benchmarks import peers
from tests.benchmarks.workloads import emptied, ours, tensors
from tests.support import servers

TITLE = "Loading 512 MiB"
THEIRS = " (written by tensorflowjs)"
WORKING_MIB = 1600


def rows(bench):
    web = bench.cleanup.enter_context(servers.nginx(emptied(bench.folder / "nginx"), log=False))
    values, bench.working_mib = tensors(), WORKING_MIB
    modelstow.save(values, web.root / "ours")
    peers.tensorflowjs_save(values, emptied(web.root / "theirs"))
    peers.safetensors_save(values, web.root / "m.safetensors")
    peers.tensorizer_save(values, web.root / "m.tensors")
    for section in (from_disk, from_http, from_s3):
        yield from section(bench, web, values)


def from_disk(bench, web, values):
    race, root = partial(bench.race_loaders, expected=values), web.root
    converter = {"tensorflowjs": partial(peers.tensorflowjs_load, root / "theirs/model.json")}
    runai = {"Run:ai": partial(peers.runai_load, root / "m.safetensors")}
    safe = {"safetensors": partial(peers.safetensors_load, root / "m.safetensors")}
    tensorizer = {"tensorizer": partial(peers.tensorizer_load, root / "m.tensors")}
    targets = {"tensorflowjs": 5, "safetensors": 2, "Run:ai": 1}
    yield race("Local", ours(root / "ours") | converter | safe | tensorizer | runai, targets=targets)
    yield race(f"Local{THEIRS}", ours(root / "theirs") | converter, rounds=3)
    bench.working_mib = 0
    idle = partial(time.sleep, 4)
    yield race("Local, after 4 s idle, memory not touched", ours(root / "ours") | runai, reset=idle, rounds=3)
    bench.working_mib = WORKING_MIB
    mapped = {"safetensors, mapped": partial(peers.safetensors_mapped, root / "m.safetensors")}
    yield race("Local, mmap=True", ours(root / "ours", mmap=True) | runai | mapped, targets={"Run:ai": 2})
    for dtype, target in (("uint8", 5), ("float16", 4)):
        path = peers.tensorflowjs_save(values, emptied(root / dtype), dtype)
        modelstow.save(values, root / f"our-{dtype}", quantize=dtype)
        converter = partial(peers.tensorflowjs_load, path)
        loaders = ours(root / f"our-{dtype}") | {"tensorflowjs": converter}
        yield race(f"Local, {dtype}", loaders, expected=converter(), targets={"tensorflowjs": target})


def from_http(bench, web, values):
    race = partial(bench.race_loaders, expected=values)
    own, theirs = f"{web.url}/ours/model.json", f"{web.url}/theirs/model.json"
    others = {
        "fsspec + tensorflowjs": partial(peers.fsspec_load, theirs),
        "tensorizer": partial(peers.tensorizer_load, f"{web.url}/m.tensors"),
    }
    yield race("HTTP", ours(own) | others, targets={"fsspec + tensorflowjs": 2.5, "tensorizer": 1.5})
    yield race(f"HTTP{THEIRS}", ours(theirs) | {"TF.js": partial(peers.tfjs_load, theirs)}, rounds=3)
    cached = partial(
        peers.fsspec_load, f"filecache::{theirs}", filecache={"cache_storage": str(bench.folder / "fs")}
    )
    yield race(
        "HTTP, warm cache",
        ours(own, cache=bench.folder / "cache") | {"fsspec + tensorflowjs": cached},
        rounds=3,
    )


def from_s3(bench, web, values):
    s3 = bench.cleanup.enter_context(servers.minio(emptied(bench.folder / "minio")))
    race, bucket = partial(bench.race_loaders, expected=values), f"s3://{servers.BUCKET}"
    modelstow.save(values, f"{bucket}/ours", storage_options=s3.options)
    peers.fsspec_save(values, emptied(bench.folder / "scratch"), f"{bucket}/theirs", **s3.options)
    s3.client.upload_file(str(web.root / "m.safetensors"), servers.BUCKET, "m.safetensors")
    s3fs = {"s3fs + tensorflowjs": partial(peers.fsspec_load, f"{bucket}/theirs/model.json", **s3.options)}
    others = s3fs | {"Run:ai": partial(peers.runai_load, f"{bucket}/m.safetensors", s3.endpoint)}
    others |= {"obstore + safetensors": partial(peers.obstore_load, "m.safetensors", s3.endpoint)}
    loaders = ours(f"{bucket}/ours", storage_options=s3.options) | others
    yield race("S3", loaders, targets={"s3fs + tensorflowjs": 2, "Run:ai": 3}, rounds=5)
    yield race(f"S3{THEIRS}", ours(f"{bucket}/theirs", storage_options=s3.options) | s3fs, rounds=3)
