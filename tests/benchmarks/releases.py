"""Publishing a small change to a large model, and reading it again."""

import hashlib
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import modelstow
from tests.benchmarks import in_icechunk, our_command
from tests.benchmarks.harness import US, Row
from tests.benchmarks.workloads import emptied, same_as, tensors
from tests.support import servers

TITLE = "A change of 40 KB to a model of 300 MB"
SHARD_MIB = 4


def change(values):
    """Change 40 KB in place, across the end of a shard, which is the worst case. Return the array's name."""
    start = 0
    for name, value in values.items():
        edge = -start % (SHARD_MIB << 18)
        if start > 30e6 and 5000 <= edge <= value.size - 5000:
            value[edge - 5000 : edge + 5000] += 1
            return name
        start += value.size
    raise AssertionError("no tensor spans two shards")


def saving_again(bench, name, values, url, options, targets, arrays=None):
    sent, changed = [], change(values)

    def reset():
        change(values)
        if modelstow.list_models(f"{url}-full", **options):
            modelstow.remove(f"{url}-full", **options)

    def check(contestant, result):
        found = (
            arrays.load() if contestant == in_icechunk.NAME else modelstow.load(result.url, **options).weights
        )
        same_as(values)(contestant, found)
        if contestant == US:
            sent.append(len(result.shards) - len(result.reused))

    modelstow.save(values, url, **options)
    contestants = {
        US: partial(modelstow.save, values, url, **options),
        "our full save": partial(modelstow.save, values, f"{url}-full", **options),
    }
    if arrays:
        contestants[in_icechunk.NAME] = partial(arrays.replace, changed, values[changed])
    yield bench.race(f"Saving again, {name}", contestants, check, targets=targets, rounds=3, reset=reset)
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
    yield bench.race(
        "Loading it over HTTP, with the last version cached", contestants, check, rounds=3, reset=publish
    )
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
    yield bench.race("diff, local", contestants, check_diff, rounds=3)

    def hash_the_files():
        return [hashlib.sha256(file.read_bytes()).hexdigest() for file in new.iterdir()]

    def check_digest(name, found):
        assert found == pin if name == US else len(set(found)) == len(list(new.iterdir()))

    pin = modelstow.digest(modelstow.ModelArtifacts(values))
    yield bench.race(
        "digest, local",
        {US: partial(modelstow.digest, new), "hashlib": hash_the_files},
        check_digest,
        rounds=3,
    )


class Counter:
    """A model of two shards, one of which changes at each save."""

    def __init__(self):
        self._values = {"same": np.zeros(1000, "f4"), "count": np.zeros(1000, "f4")}

    def save(self, url, **options):
        self._values["count"] += 1
        return modelstow.save(self._values, url, shard_size=4000, keep_previous=True, **options)


def with_many_versions(bench, s3):
    """Each save lists those before it, so they are made once, on a RAM disk, and copied to both places."""
    counter, local = Counter(), bench.folder / "kept"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as ram:
        for count in (10, 1000):
            for _ in range(count):
                counter.save(f"{ram}/{count}")
        shutil.copytree(ram, local)

    def send(file):
        key = file.relative_to(bench.folder).as_posix()
        s3.client.put_object(Bucket=servers.BUCKET, Key=key, Body=file.read_bytes())

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(send, local.glob("*/*")))
    os.sync()
    yield listing_versions(bench, local / "10", 10)
    yield listing_versions(bench, local / "1000", 1000)
    yield saving_beside(bench, "local", counter.save, local)
    on_s3 = partial(counter.save, storage_options=s3.options)
    yield saving_beside(bench, "S3", on_s3, f"s3://{servers.BUCKET}/kept")


def listing_versions(bench, folder, count):
    def check(name, found):
        assert len(found) == count, name

    contestants = {
        US: partial(modelstow.versions, folder),
        our_command.NAME: partial(our_command.run, "versions", folder),
    }
    return bench.race(f"versions, {count:,} of them, local", contestants, check, rounds=3)


def saving_beside(bench, name, save, url):
    def check(_, result):
        assert len(result.reused) == 1

    for count in (10, 1000):  # A shard that another tool has copied may not be trusted at first.
        save(f"{url}/{count}")
    contestants = {US: partial(save, f"{url}/1000"), "beside ten": partial(save, f"{url}/10")}
    return bench.race(f"8 KB saved beside 1,000 kept versions, {name}", contestants, check, rounds=5)


def rows(bench):
    values = tensors(286, 120, seed=5)
    bench.working_mib = 1000
    s3 = bench.cleanup.enter_context(servers.minio(emptied(bench.folder / "minio")))
    url, on_s3 = f"s3://{servers.BUCKET}/m", {"storage_options": s3.options}
    arrays = in_icechunk.Arrays(s3, "icechunk", values)
    yield from saving_again(bench, "S3", values, url, on_s3, {"our full save": 6}, arrays)
    yield from saving_again(bench, "local", values, f"{bench.folder}/local", {}, {})
    yield from loading_again(bench, values)
    yield from comparing(bench, values)
    bench.working_mib = 0
    yield from with_many_versions(bench, s3)
