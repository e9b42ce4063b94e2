"""The other loaders and savers. Each loader returns numpy arrays by name."""

import importlib
import importlib.util
import json
import math
import os
import sys
import tempfile
import types
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import urllib3

from tests.benchmarks.harness import SelfTimed, digest_of
from tests.benchmarks.workloads import touched
from tests.support.servers import BUCKET, KEY, SECRET
from tests.support.tfjs import run_node


@cache
def tensorflowjs(module):
    """The package's `__init__` fails to import, so its modules are loaded without it."""
    if "tensorflowjs" not in sys.modules:
        package = types.ModuleType("tensorflowjs")
        package.__path__ = importlib.util.find_spec("tensorflowjs").submodule_search_locations
        sys.modules["tensorflowjs"] = package
    return importlib.import_module(f"tensorflowjs.{module}")


def _groups(text):
    manifest = json.loads(text)
    return manifest["weightsManifest"] if isinstance(manifest, dict) else manifest


def _by_name(entries):
    return {entry["name"]: entry["data"] for entry in entries}


def tensorflowjs_load(path):
    groups = _groups(path.read_bytes())
    return _by_name(tensorflowjs("read_weights").read_weights(groups, str(path.parent), flatten=True))


def tensorflowjs_save(values, folder, quantize=None, shard_size=4 << 20):
    entries = [{"name": name, "data": value} for name, value in values.items()]
    write = tensorflowjs("write_weights").write_weights
    groups = write([entries], str(folder), shard_size, False, quantize and {quantize: True})
    (folder / "model.json").write_text(json.dumps({"weightsManifest": groups}))
    return folder / "model.json"


def fsspec_load(url, **options):
    """`cat` on a list fetches the shards concurrently."""
    import fsspec

    filesystem, path = fsspec.core.url_to_fs(url, **options)
    groups, folder = _groups(filesystem.cat_file(path)), path.rpartition("/")[0]
    found = filesystem.cat([f"{folder}/{name}" for group in groups for name in group["paths"]])
    buffers = [b"".join(found[f"{folder}/{name}"] for name in group["paths"]) for group in groups]
    return _by_name(tensorflowjs("read_weights").decode_weights(groups, buffers, flatten=True))


def patient_load(folder):
    """Six connections, as a browser has, and retries."""
    retries = urllib3.Retry(20, status_forcelist=[503], backoff_factor=0.1)
    with urllib3.PoolManager(maxsize=6, retries=retries) as pool, ThreadPoolExecutor(6) as threads:

        def fetch(name):
            return pool.request("GET", f"{folder}/{name}").data

        groups = _groups(fetch("model.json"))
        buffers = [b"".join(threads.map(fetch, group["paths"])) for group in groups]
    return _by_name(tensorflowjs("read_weights").decode_weights(groups, buffers, flatten=True))


def fsspec_save(values, scratch, url, **options):
    import fsspec

    tensorflowjs_save(values, scratch)
    filesystem, path = fsspec.core.url_to_fs(url, **options)
    names = [file.name for file in scratch.iterdir()]
    filesystem.put([str(scratch / name) for name in names], [f"{path}/{name}" for name in names])


def tfjs_load(url):
    """Node times a second load itself, and then writes the values out to be checked."""
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        seconds, shapes, _ = run_tfjs_loads(url, 2, file.name)
        values = {
            name: np.fromfile(file, np.float32, math.prod(shape)).reshape(shape)
            for name, shape in shapes.items()
        }
    return SelfTimed(seconds, digest_of(values))


def run_tfjs_loads(*arguments):
    return json.loads(run_node(Path(__file__).with_name("tfjs_load.js"), *arguments).splitlines()[-1])


def safetensors_save(values, path, *, flush=False):
    from safetensors.numpy import save_file

    save_file(values, path)
    if flush:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
    return path


def safetensors_load(path):
    from safetensors.numpy import load_file

    return load_file(path)


def safetensors_mapped(path):
    from safetensors.torch import load_file

    return touched({name: tensor.numpy() for name, tensor in load_file(path).items()})


def tensorizer_save(values, path):
    import torch
    from tensorizer import TensorSerializer

    serializer = TensorSerializer(str(path))
    serializer.write_state_dict({name: torch.from_numpy(np.array(value)) for name, value in values.items()})
    serializer.close()
    return path


def tensorizer_load(path):
    from tensorizer import TensorDeserializer

    with TensorDeserializer(str(path), device="cpu") as loaded:
        return {name: tensor.detach().numpy() for name, tensor in loaded.items()}


def runai_load(path, endpoint=None):
    from runai_model_streamer import SafetensorsStreamer
    from runai_model_streamer.s3_utils.s3_utils import S3Credentials

    os.environ["RUNAI_STREAMER_S3_USE_VIRTUAL_ADDRESSING"] = "0"
    login = endpoint and S3Credentials(access_key_id=KEY, secret_access_key=SECRET, endpoint=endpoint)
    with SafetensorsStreamer() as streamer:
        streamer.stream_file(str(path), s3_credentials=login)
        return {name: tensor.numpy() for name, tensor in streamer.get_tensors()}


@cache
def _obstore(endpoint):
    from obstore.store import S3Store

    return S3Store(BUCKET, endpoint=endpoint, client_options={"allow_http": True})


def obstore_load(key, endpoint):
    from safetensors.numpy import load

    return load(bytes(_obstore(endpoint).get(key).bytes()))
