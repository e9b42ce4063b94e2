import json
import os
import queue
import subprocess
import urllib.request

import numpy as np
import pytest

import modelstow
from tests.support.needs import require_program
from tests.support.servers import BUCKET
from tests.support.tfjs import node_modules

PAGE = """<!doctype html><script src="tf.min.js"></script><script>
tf.setBackend('cpu').then(() => tf.loadLayersModel(location.hash.slice(1)))
  .then((model) => Array.from(model.predict(tf.ones([1, 300])).dataSync()))
  .catch(String)
  .then((result) => fetch('result', {method: 'POST', body: JSON.stringify(result)}));
</script>"""
QUIET = [
    "headless",
    "disable-gpu",
    "disable-quic",
    "no-first-run",
    "disable-background-networking",
    "disable-sync",
]
QUIET += [
    "disable-component-update",
    "no-proxy-server",
    "host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]


@pytest.fixture
def visit(server, tmp_path):
    """Opens a page in one browser profile, and returns what the model at a URL predicts there."""
    server.files["tf.min.js"] = (node_modules() / "@tensorflow/tfjs/dist/tf.min.js").read_bytes()
    answers = queue.Queue()
    server.on("result", lambda request: (request.reply(200), answers.put(json.loads(request.body))))
    server.on("page", lambda request: request.reply(200, PAGE.encode(), {"Content-Type": "text/html"}))
    flags = [
        *QUIET,
        f"user-data-dir={tmp_path}/profile",
        "remote-debugging-port=0",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]

    def open_page(url):
        command = [require_program("chromium"), *(f"--{flag}" for flag in flags), f"{server.url}/page#{url}"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as browser:
            try:
                return answers.get(timeout=90)
            finally:
                browser.terminate()

    return open_page


def dense_model(kernel):
    dense = {"name": "dense", "units": 4, "use_bias": False, "batch_input_shape": [None, 300]}
    topology = {
        "class_name": "Sequential",
        "config": {"name": "m", "layers": [{"class_name": "Dense", "config": dense}]},
    }
    return modelstow.ModelArtifacts({"dense/kernel": kernel}, model_topology=topology, format="layers-model")


@pytest.fixture
def public(minio):
    """The S3 URL of a folder that anyone may read."""
    rule = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:GetObject",
        "Resource": f"arn:aws:s3:::{BUCKET}/public/*",
    }
    minio.client.put_bucket_policy(
        Bucket=BUCKET, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    )
    return f"s3://{BUCKET}/public"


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
