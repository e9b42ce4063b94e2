import urllib.request

import numpy as np
import pytest

import modelstow
from tests.support.browser import Browser, public_folder
from tests.support.servers import BUCKET

PAGE = """<!doctype html><script src="tf.min.js"></script><script>
tf.setBackend('cpu').then(() => tf.loadLayersModel(location.hash.slice(1)))
  .then((model) => Array.from(model.predict(tf.ones([1, 300])).dataSync()))
  .catch(String)
  .then((result) => fetch('result', {method: 'POST', body: JSON.stringify(result)}));
</script>"""


@pytest.fixture
def visit(server, tmp_path):
    """Returns what the model at a URL predicts in the browser."""
    return Browser(server, tmp_path, PAGE).visit


def dense_model(kernel):
    dense = {"name": "dense", "units": 4, "use_bias": False, "batch_input_shape": [None, 300]}
    topology = {
        "class_name": "Sequential",
        "config": {"name": "m", "layers": [{"class_name": "Dense", "config": dense}]},
    }
    return modelstow.ModelArtifacts({"dense/kernel": kernel}, model_topology=topology, format="layers-model")


@pytest.fixture
def public(minio):
    return public_folder(minio)


def test_chromium_loads_a_model_from_minio(minio, public, visit):
    kernel = np.random.default_rng(0).standard_normal((300, 4), np.float32)
    modelstow.save(
        dense_model(kernel), f"{public}/m", quantize="uint8", shard_size=500, storage_options=minio.options
    )
    stored = modelstow.load(f"{public}/m", storage_options={**minio.options, "anon": True}).weights[
        "dense/kernel"
    ]
    np.testing.assert_allclose(
        visit(f"{minio.endpoint}/{BUCKET}/public/m/model.json"), stored.sum(axis=0), atol=1e-4
    )


def test_a_returning_visitor_fetches_only_the_changed_shards(minio, public, server, visit):
    def relay(request):
        """Stands between the browser and MinIO, to see each request."""
        with urllib.request.urlopen(minio.endpoint + request.path) as reply:
            headers = {name: reply.headers[name] for name in ("Cache-Control", "Content-Type")}
            request.reply(200, reply.read(), headers)

    def shards_fetched_for(url, kernel):
        server.requests.clear()
        np.testing.assert_allclose(visit(url), kernel.sum(axis=0), atol=1e-4)
        return sorted(request.name for request in server.asked("shard"))

    server.on(r"\.(json|bin)$", relay)
    site, options = f"{server.url}/{BUCKET}/public/r/", {"shard_size": 1000, "storage_options": minio.options}
    old = np.random.default_rng(0).standard_normal((300, 4), np.float32)
    new = old.copy()
    new[150] += 5
    first = modelstow.save(dense_model(old), f"{public}/r", label="v1", **options)
    assert shards_fetched_for(f"{site}model.json", old) == list(first.shards)
    second = modelstow.save(dense_model(new), f"{public}/r", **options)
    assert shards_fetched_for(f"{site}model.json", new) == [second.shards[2]]
    assert shards_fetched_for(modelstow.versions(site)[1].url, old) == []
    modelstow.restore(f"{public}/r", "v1", storage_options=minio.options)
    assert shards_fetched_for(f"{site}model.json", old) == []
