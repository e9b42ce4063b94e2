"""Models that are small, finely divided, or one huge file."""

from functools import partial

import modelstow
from tests.benchmarks import peers
from tests.benchmarks.harness import US
from tests.benchmarks.workloads import emptied, ours, same_as, tensors
from tests.support import servers

TITLE = "Other shapes of model"


def beside_photos(bench):
    values = tensors(0.095, 20, seed=1)
    folders = {US: emptied(bench.folder / "photos/m"), "in an empty folder": emptied(bench.folder / "none/m")}
    for index in range(500):
        (folders[US] / f"{index}.jpg").write_bytes(bytes(100_000))

    def check(name, _):
        same_as(values)(name, modelstow.load(folders[name]).weights)
        assert len(list(folders[name].glob("*.bin"))) == 1

    def overwrite(folder):
        next(iter(values.values()))[0] += 1  # Or the save would reuse the shard.
        modelstow.save(values, folder)

    savers = {name: partial(overwrite, folder) for name, folder in folders.items()}
    return bench.race("100 KB: local overwrite beside 500 photos", savers, check, calls=20)


def rows(bench):
    web = bench.cleanup.enter_context(servers.nginx(emptied(bench.folder / "nginx"), log=False))

    def loads(label, values, own, theirs, safe=None, **options):
        local = {"tensorflowjs": partial(peers.tensorflowjs_load, web.root / theirs)}
        local |= {"safetensors": partial(peers.safetensors_load, safe)} if safe else {}
        yield bench.race_loaders(f"{label}: local load", ours(web.root / own) | local, values, **options)
        http = {"fsspec + tensorflowjs": partial(peers.fsspec_load, f"{web.url}/{theirs}")}
        yield bench.race_loaders(f"{label}: HTTP load", ours(f"{web.url}/{own}") | http, values, **options)

    for label, mebibytes, count, shard_size, options in [
        ("100 KB", 0.095, 20, 4 << 20, {"calls": 20}),
        ("50,000 tiny tensors", 12, 50_000, 4 << 20, {"rounds": 5}),
        ("One 2 GiB shard", 2048, 100, 1 << 32, {"rounds": 2}),
    ]:
        bench.working_mib = 4200 * (mebibytes > 100)
        values, folder = tensors(mebibytes, count, seed=1), emptied(web.root / "m")
        modelstow.save(values, folder / "ours", shard_size=shard_size)
        peers.tensorflowjs_save(values, emptied(folder / "theirs"), shard_size=shard_size)
        safe = peers.safetensors_save(values, folder / "safe")
        yield from loads(label, values, "m/ours/model.json", "m/theirs/model.json", safe, **options)
        if mebibytes < 100:
            savers = {
                US: partial(modelstow.save, values, folder / "out"),
                "tensorflowjs": partial(peers.tensorflowjs_save, values, folder / "out"),
            }

            def check(name, _, values=values, saved=folder / "out"):
                same_as(values)(name, modelstow.load(saved).weights)

            yield bench.race(
                f"{label}: local save (only ours flushes)",
                savers,
                check,
                reset=partial(emptied, folder / "out"),
            )

    bench.working_mib = 0
    yield beside_photos(bench)
