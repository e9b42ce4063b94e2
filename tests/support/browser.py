"""Chromium, on a page that posts its result back."""

import json
import os
import queue
import subprocess

from tests.support.needs import require_program
from tests.support.servers import BUCKET
from tests.support.tfjs import node_modules

QUIET = [
    *("headless", "disable-quic", "no-first-run", "disable-background-networking", "disable-sync"),
    *(
        "disable-component-update",
        "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
    ),
]
WITHOUT_WEBGL, SOFTWARE_WEBGL = ["disable-gpu"], ["use-angle=swiftshader", "enable-unsafe-swiftshader"]


class Browser:
    """One profile. The page may load `tf.min.js`, and must POST JSON to `result`."""

    def __init__(self, server, folder, page, graphics=WITHOUT_WEBGL):
        self._server, self._answers = server, queue.Queue()
        server.files["tf.min.js"] = (node_modules() / "@tensorflow/tfjs/dist/tf.min.js").read_bytes()
        server.on("result", lambda request: (request.reply(200), self._answers.put(json.loads(request.body))))
        server.on("page", lambda request: request.reply(200, page.encode(), {"Content-Type": "text/html"}))
        self._flags = [*QUIET, *graphics, f"user-data-dir={folder}/profile", "remote-debugging-port=0"]
        self._flags += ["no-sandbox"] * (os.geteuid() == 0)

    def visit(self, fragment=""):
        command = [require_program("chromium"), *(f"--{flag}" for flag in self._flags)]
        with subprocess.Popen(
            [*command, f"{self._server.url}/page#{fragment}"], stderr=subprocess.DEVNULL
        ) as browser:
            try:
                return self._answers.get(timeout=180)
            finally:
                browser.terminate()


def public_folder(minio):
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
