"""Warm loads of published models, from a disk, a web server and a bucket."""

import gc
from functools import partial
from statistics import geometric_mean

import numpy as np

import modelstow
from tests.benchmarks import peers
from tests.benchmarks.harness import US, Row
from tests.benchmarks.workloads import emptied, median_model, ours, publish
from tests.support import corpus, servers

TITLE = "Published models, in a running process"
CALLS = 3


def manifests():
    """Every model in the corpus's packages whose weights are numbers, and that tensorflowjs can read too."""
    entries = [entry for entry in corpus.models() + corpus.models(corpus.LAYERS) if "npm" in entry]
    packages = {corpus.path_of({**entry, "path": ""}) for entry in entries}
    files = sorted((package, path) for package in packages for path in package.rglob("*.json"))
    for package, path in files:
        if b'"paths"' in path.read_bytes():
            try:
                values = peers.tensorflowjs_load(path)
            except OverflowError:  # Its fault with quantized integers.
                continue
            if values and all(value.dtype != object for value in values.values()):
                yield package, path, values


def summary(place, rows):
    """The geometric mean, and the two extremes."""
    names = rows[0].figures
    mean = {name: geometric_mean(row.figures[name] for row in rows) for name in names}
    (peer,) = names.keys() - {US}
    rows = sorted(rows, key=lambda row: row.ratio(peer))
    yield Row(f"{place}, the geometric mean of {len(rows)} models", mean, {peer: 2})
    yield Row(f"{place}, our worst: {rows[0].work}", rows[0].figures)
    yield Row(f"{place}, our best: {rows[-1].work}", rows[-1].figures)


def rows(bench):
    web = bench.cleanup.enter_context(servers.nginx(emptied(bench.folder / "nginx"), log=False))
    local, http = [], []
    gc.freeze()  # Or the collections before a thousand short turns take minutes.
    for index, (package, path, values) in enumerate(manifests()):
        (web.root / str(index)).symlink_to(path.parent)
        url = f"{web.url}/{index}/{path.name}"
        name = package.name.partition("@")[0] if path.stem == "model" else path.stem.partition("_model-")[0]
        work = f"{name}, {sum(value.nbytes for value in values.values()) / 1e6:.1f} MB"
        own = modelstow.load(path).weights
        assert own.keys() == values.keys()
        for key, value in values.items():
            np.testing.assert_allclose(own[key], value, atol=1e-6 * np.abs(value).max(initial=0), err_msg=key)
        race = partial(bench.race_loaders, work, expected=values, expected_of_us=own, calls=CALLS, rounds=3)
        local.append(race(ours(path) | {"tensorflowjs": partial(peers.tensorflowjs_load, path)}))
        http.append(race(ours(url) | {"fsspec + tensorflowjs": partial(peers.fsspec_load, url)}))
    yield from summary("Local", local)
    yield from summary("HTTP", http)
    yield from from_s3(bench)


def from_s3(bench):
    s3 = bench.cleanup.enter_context(servers.minio(emptied(bench.folder / "minio")))
    values, bucket = median_model(emptied(bench.folder / "median")), f"s3://{servers.BUCKET}"
    publish(bench.folder / "median", s3)
    others = {
        "s3fs + tensorflowjs": partial(peers.fsspec_load, f"{bucket}/theirs/model.json", **s3.options),
        "obstore + safetensors": partial(peers.obstore_load, "m.safetensors", s3.endpoint),
    }
    for work, folder in {"S3, 2.6 MB": "theirs", "S3, 2.6 MB, saved by modelstow": "ours"}.items():
        loaders = ours(f"{bucket}/{folder}/model.json", storage_options=s3.options) | others
        yield bench.race_loaders(work, loaders, values, calls=10, targets={"s3fs + tensorflowjs": 2.5})
