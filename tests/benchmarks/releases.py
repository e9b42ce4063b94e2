"""Publishing a small change to a large model, and reading it again."""

import hashlib
from functools import partial

import numpy as np

import modelstow
from tests.benchmarks.harness import US, Row
from tests.benchmarks.workloads import emptied, same_as, tensors
from tests.support import servers

TITLE = "A change of 40 KB to a model of 300 MB"
SHARD_MIB = 4


def change(values):
    """Change 40 KB in place, across the end of a shard, which is the worst case."""
    start = 0
    for value in values.values():
        edge = -start % (SHARD_MIB << 18)
        if start > 30e6 and 5000 <= edge <= value.size - 5000:
            value[edge - 5000 : edge + 5000] += 1
            return
        start += value.size
    raise AssertionError("no tensor spans two shards")


def saving_again(bench, name, values, url, options, targets):
    sent = []

    def reset():
        change(values)
        if modelstow.list_models(f"{url}-full", **options):
            modelstow.remove(f"{url}-full", **options)

    def check(contestant, result):
        same_as(values)(contestant, modelstow.load(result.url, **options).weights)
        if contestant == US:
            sent.append(len(result.shards) - len(result.reused))

    modelstow.save(values, url, **options)
    contestants = {
        US: partial(modelstow.save, values, url, **options),
        "our full save": partial(modelstow.save, values, f"{url}-full", **options),
    }
    yield bench.race(f"Saving again, {name}", contestants, check, targets=targets, reset=reset)
    yield Row(f"Shards sent, {name}", {US: max(sent)}, unit="shards", most=2)


def loading_again(bench, values):
    web = bench.cleanup.enter_context(servers.nginx(emptied(bench.folder / "nginx")))
    url, cache, fetched = f"{web.url}/m/model.json", bench.folder / "cache", []

    def publish():
        modelstow.load(url, cache=cache)
        change(values)
        modelstow.save(values, web.root / "m")
        web.log.write_bytes(b"")

    def check(contestant, model):
        same_as(values)(contestant, model.weights)
        if contestant == US:
            fetched.append(len({word for word in web.log.read_text().split() if "-shard" in word}))

    modelstow.save(values, web.root / "m")
    contestants = {
        US: partial(modelstow.load, url, cache=cache),
        "our load with no cache": partial(modelstow.load, url),
    }
    yield bench.race("Loading it over HTTP, with the last version cached", contestants, check, reset=publish)
    assert min(fetched) > 0
    yield Row("Shards fetched", {US: max(fetched)}, unit="shards", most=2)


def comparing(bench, values):
    old, new = bench.folder / "old", bench.folder / "new"
    modelstow.save(values, old)
    change(values)
    modelstow.save(values, new)

    def by_loading_both():
        first, second = (modelstow.load(folder).weights for folder in (old, new))
        return [name for name in first if not np.array_equal(first[name], second[name])]

    def check_diff(name, changed):
        assert len(changed) == 1, name

    contestants = {US: lambda: modelstow.diff(old, new).changed, "two loads and numpy": by_loading_both}
    yield bench.race("diff, local", contestants, check_diff)

    def hash_the_files():
        return [hashlib.sha256(file.read_bytes()).hexdigest() for file in new.iterdir()]

    def check_digest(name, found):
        assert found == pin if name == US else len(set(found)) == len(list(new.iterdir()))

    pin = modelstow.digest(modelstow.ModelArtifacts(values))
    yield bench.race(
        "digest, local", {US: partial(modelstow.digest, new), "hashlib": hash_the_files}, check_digest
    )


def beside_many_versions(bench, name, url, options):
    values = {"same": np.zeros(1000, "f4"), "count": np.zeros(1000, "f4")}

    def save(count):
        values["count"] += 1
        return modelstow.save(values, f"{url}-{count}", shard_size=4000, keep_previous=True, **options)

    def check(_, result):
        assert len(result.reused) == 1

    for count in (10, 1000):
        for _ in range(count):
            save(count)
    contestants = {US: partial(save, 1000), "beside ten": partial(save, 10)}
    yield bench.race(f"8 KB saved beside 1,000 kept versions, {name}", contestants, check)


def rows(bench):
    values = tensors(286, 120, seed=5)
    bench.working_mib = 1000
    s3 = bench.cleanup.enter_context(servers.minio(emptied(bench.folder / "minio")))
    bucket, on_s3 = f"s3://{servers.BUCKET}", {"storage_options": s3.options}
    yield from saving_again(bench, "S3", values, f"{bucket}/m", on_s3, {"our full save": 6})
    yield from saving_again(bench, "local", values, f"{bench.folder}/local", {}, {})
    yield from loading_again(bench, values)
    yield from comparing(bench, values)
    bench.working_mib = 0
    yield from beside_many_versions(bench, "local", f"{bench.folder}/kept", {})
    yield from beside_many_versions(bench, "S3", f"{bucket}/kept", on_s3)
