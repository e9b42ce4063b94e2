"""Loading from a server that refuses what is beyond its limits."""

import time
from functools import partial

import modelstow
from tests.benchmarks import peers
from tests.benchmarks.workloads import emptied, ours, tensors
from tests.support import servers

TITLE = "Loading from nginx with limits"
LIMITS = {"limit_conn": "10 connections of 4 MB/s", "limit_req": "20 requests a second"}


def _let_the_limit_recover():
    time.sleep(0.5)


def rows(bench):
    nginx = bench.cleanup.enter_context(servers.nginx(emptied(bench.folder / "nginx"), log=False))
    for mebibytes in (14, 96):
        values, folder = tensors(mebibytes, 50, seed=3), emptied(nginx.root / str(mebibytes))
        modelstow.save(values, folder / "ours")
        peers.tensorflowjs_save(values, emptied(folder / "theirs"))
        for limit, label in LIMITS.items():
            url = f"{nginx.url}/{limit}/{mebibytes}"
            browser = {"urllib3, six at a time + tensorflowjs": partial(peers.patient_load, f"{url}/theirs")}
            loaders = ours(f"{url}/ours/model.json") | browser
            yield bench.race_loaders(
                f"{mebibytes} MiB, {label}", loaders, values, rounds=3, reset=_let_the_limit_recover
            )
