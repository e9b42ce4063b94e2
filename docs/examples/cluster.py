"""Work on a dask.distributed cluster, in which no weight passes through the client."""

import numpy as np
from distributed import WorkerPlugin, get_worker

import modelstow


class LoadedModel(WorkerPlugin):
    """Loads the model once on each worker, also on those that join later."""

    name = "model"

    def __init__(self, url, storage_options):
        self.url, self.storage_options = url, storage_options

    def setup(self, worker):
        self.model = modelstow.load_frozen_model(self.url, storage_options=self.storage_options)


def predict_batches(client, url, batches, storage_options=None):
    client.register_plugin(LoadedModel(url, storage_options))
    return client.gather(
        client.map(lambda batch: get_worker().plugins["model"].model.predict(batch), batches)
    )


def best_in_slice(names, url, query, storage_options):
    tables = modelstow.load(url, weights=names, storage_options=storage_options).weights
    scores = {name: table @ query for name, table in tables.items()}
    return max((float(row.max()), name, int(np.argmax(row))) for name, row in scores.items())


def nearest_embedding(client, url, query, storage_options=None):
    """Return the (score, table, row) that is closest to `query`."""
    names = [weight.name for weight in modelstow.inspect(url, storage_options=storage_options).weights]
    workers = list(client.nthreads())[: len(names)]
    futures = [
        client.submit(
            best_in_slice, names[index :: len(workers)], url, query, storage_options, workers=worker
        )
        for index, worker in enumerate(workers)
    ]
    return max(client.gather(futures))
