"""Runs the cluster example, in a process that dask may fill with threads and signal handlers."""

import sys

import numpy as np

import modelstow
from tests.support.needs import ROOT
from tests.support.servers import BUCKET


def record_loads(dask_worker):
    dask_worker.loads = loads = []

    def recorded(load):
        return lambda url, **options: loads.append(options.get("weights", url)) or load(url, **options)

    modelstow.load, modelstow.load_frozen_model = (
        recorded(modelstow.load),
        recorded(modelstow.load_frozen_model),
    )


def main(endpoint):
    sys.path.insert(0, str(ROOT / "docs/examples"))
    import cluster
    from distributed import Client, LocalCluster

    options, langid = {"endpoint_url": endpoint}, f"s3://{BUCKET}/langid"
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, processes=True, **loopback) as workers,
        Client(workers) as client,
    ):
        client.run(record_loads)
        batches = [["import os", f"func main{number}() {{ x := 1 }}"] for number in range(20)]
        results = cluster.predict_batches(client, langid, batches, options)
        assert [result["language"].data() for result in results] == [["python", "go"]] * 20
        best = cluster.nearest_embedding(client, f"s3://{BUCKET}/tables", np.ones(64, "f4"), options)
        assert best == (9 * 64, "table3", 17)
        loads = sorted(client.run(lambda dask_worker: dask_worker.loads).values())
    assert loads == [[langid, ["table0", "table2", "table4"]], [langid, ["table1", "table3", "table5"]]], (
        loads
    )
