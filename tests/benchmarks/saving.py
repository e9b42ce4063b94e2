"""Saving 512 MiB."""

import os
import tempfile
from functools import partial
from pathlib import Path

import modelstow
from tests.benchmarks import peers
from tests.benchmarks.harness import US
from tests.benchmarks.workloads import emptied, same_as, tensors
from tests.support import servers

TITLE = "Saving 512 MiB"


def rows(bench):
    values, disk = tensors(), bench.folder / "disk"
    bench.working_mib = 1600
    ram = Path(bench.cleanup.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))) / "m"

    def stored_at(url, tolerance=0, **options):
        def check(name, _):
            own_format = name.startswith("safetensors")
            found = (
                peers.safetensors_load(disk / "m") if own_format else modelstow.load(url, **options).weights
            )
            same_as(values, tolerance)(name, found)

        return check

    contestants = {
        US: partial(modelstow.save, values, disk),
        "safetensors + fsync": partial(peers.safetensors_save, values, disk / "m", flush=True),
    }
    targets = {"safetensors + fsync": 1}
    yield bench.race(
        "Local, flushed to disk",
        contestants,
        stored_at(disk),
        targets=targets,
        reset=lambda: (emptied(disk), os.sync()),
    )

    for dtype, target in (("uint8", 3), ("float16", 4)):
        contestants = {
            US: partial(modelstow.save, values, ram, quantize=dtype),
            "tensorflowjs": partial(peers.tensorflowjs_save, values, ram, dtype),
        }
        check = stored_at(ram, 0.002)
        yield bench.race(
            f"As {dtype}, to a RAM disk",
            contestants,
            check,
            targets={"tensorflowjs": target},
            reset=partial(emptied, ram),
        )

    s3 = bench.cleanup.enter_context(servers.minio(emptied(bench.folder / "minio")))
    url, options = f"s3://{servers.BUCKET}/m", {"storage_options": s3.options}

    def clear():
        if modelstow.list_models(url, **options):
            modelstow.remove(url, **options)
        emptied(disk)
        os.sync()

    contestants = {
        US: partial(modelstow.save, values, url, **options),
        "tensorflowjs + s3fs": partial(peers.fsspec_save, values, disk, url, **s3.options),
    }
    yield bench.race(
        "S3",
        contestants,
        stored_at(url, **options),
        targets={"tensorflowjs + s3fs": 1.4},
        reset=clear,
        rounds=5,
    )
