import json
import os
import subprocess
import threading

import numpy as np

import modelstow
from tests.support.needs import require_program
from tests.support.servers import BUCKET
from tests.support.tfjs import node_modules

PAGE = """<!doctype html><script src="tf.min.js"></script><script>
tf.setBackend('cpu').then(() => tf.loadLayersModel('%s'))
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


def test_chromium_loads_a_model_from_minio(minio, server, tmp_path):
    dense = {"name": "dense", "units": 4, "use_bias": False, "batch_input_shape": [None, 300]}
    topology = {
        "class_name": "Sequential",
        "config": {"name": "m", "layers": [{"class_name": "Dense", "config": dense}]},
    }
    kernel = np.random.default_rng(0).standard_normal((300, 4), np.float32)
    url = f"s3://{BUCKET}/public/m"
    model = modelstow.ModelArtifacts({"dense/kernel": kernel}, model_topology=topology, format="layers-model")
    modelstow.save(model, url, quantize="uint8", shard_size=500, storage_options=minio.options)
    public = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:GetObject",
        "Resource": f"arn:aws:s3:::{BUCKET}/public/*",
    }
    minio.client.put_bucket_policy(
        Bucket=BUCKET, Policy=json.dumps({"Version": "2012-10-17", "Statement": [public]})
    )

    answered = threading.Event()
    page = (PAGE % f"{minio.endpoint}/{BUCKET}/public/m/model.json").encode()
    server.files = {"tf.min.js": (node_modules() / "@tensorflow/tfjs/dist/tf.min.js").read_bytes()}
    server.on("page", lambda request: request.reply(200, page, {"Content-Type": "text/html"}))
    server.on("result", lambda request: (request.reply(200), answered.set()))
    flags = [
        *QUIET,
        f"user-data-dir={tmp_path}",
        "remote-debugging-port=0",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]
    command = [require_program("chromium"), *(f"--{flag}" for flag in flags), f"{server.url}/page"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as browser:
        try:
            assert answered.wait(90)
        finally:
            browser.terminate()

    stored = modelstow.load(url, storage_options={**minio.options, "anon": True}).weights["dense/kernel"]
    np.testing.assert_allclose(json.loads(server.asked("result")[0].body), stored.sum(axis=0), atol=1e-4)
