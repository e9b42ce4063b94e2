"""Loading over a link with latency, which loopback hides."""

import sys
from functools import partial
from pathlib import Path

import modelstow
from tests.benchmarks import peers
from tests.benchmarks.workloads import emptied, ours, tensors
from tests.support import servers

TITLE = "Loading with 30 ms round trips and 10 MB/s for each connection"


def rows(bench):
    port = servers.free_port()
    command = [sys.executable, Path(__file__).with_name("slow_server.py"), port, bench.folder, 0.03, 10e6]
    bench.cleanup.enter_context(servers.running(command, port))
    for label, mebibytes in (("100 KB", 0.095), ("14 MiB", 14), ("50 MiB", 50), ("200 MiB", 200)):
        values, folder = tensors(mebibytes, 50, seed=2), emptied(bench.folder / str(mebibytes))
        bench.working_mib = int(4 * mebibytes)
        url = f"http://127.0.0.1:{port}/{mebibytes}"
        modelstow.save(values, folder / "ours")
        peers.tensorflowjs_save(values, emptied(folder / "theirs"))
        others = {"fsspec + tensorflowjs": partial(peers.fsspec_load, f"{url}/theirs/model.json")}
        others["TF.js"] = partial(peers.tfjs_load, f"{url}/theirs/model.json")
        if mebibytes < 20:
            peers.tensorizer_save(values, folder / "m.tensors")
            others["tensorizer"] = partial(peers.tensorizer_load, f"{url}/m.tensors")
        for writer in ("ours", "theirs")[: 1 + (mebibytes == 50)]:
            work = label + " (written by tensorflowjs)" * (writer == "theirs")
            loaders = ours(f"{url}/{writer}/model.json") | others
            yield bench.race_loaders(work, loaders, values, targets=dict.fromkeys(others, 2), rounds=3)
