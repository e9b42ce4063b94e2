"""Weights into and out of safetensors files and archives, through the API and the command."""

import io
import os
import shutil
import zipfile
from functools import partial

import safetensors.numpy
import urllib3

import modelstow
from tests.benchmarks import our_command, peers
from tests.benchmarks.harness import US
from tests.benchmarks.workloads import MIB, emptied, same_as, tensors
from tests.support import servers

TITLE = "Safetensors files and archives"


def rows(bench):
    small = Files(tensors(2.6e6 / MIB), bench.folder / "small")
    yield from local_rows(partial(bench.race, rounds=5), "2.6 MB", small)
    yield from remote_rows(bench, "2.6 MB", small)
    large = Files(tensors(512), bench.folder / "large")
    yield from local_rows(bench.long_race, "512 MiB", large)


class Files:
    """The same weights in each form, and a folder for what the contestants write."""

    def __init__(self, values, folder):
        self.values, self.same = values, same_as(values)
        self.web, self.out, self.zip = emptied(folder) / "web", folder / "out", folder / "model.zip"
        self.safetensors = peers.safetensors_save(values, folder / "model.safetensors")
        modelstow.save(values, self.web)
        _zip(self.web, self.zip, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        os.sync()  # Or the first flush would wait for these files too.

    def reset(self):
        emptied(self.out)


def _zip(folder, target, **options):
    with zipfile.ZipFile(target, "w", **options) as archive:
        for file in folder.iterdir():
            archive.write(file, file.name)
    return target


def _unzip_and_load(source, folder):
    with zipfile.ZipFile(source) as archive:
        archive.extractall(folder)
    return peers.tensorflowjs_load(folder / "model.json")


def local_rows(race, size, files):
    for row in (from_safetensors, to_safetensors, from_a_zip, to_a_zip):
        work, contestants, check = row(files)
        yield race(f"{work}, {size}", contestants, check, reset=files.reset)


def from_safetensors(files):
    source, out = files.safetensors, files.out
    contestants = {
        US: partial(modelstow.convert, source, out),
        "safetensors + tensorflowjs": lambda: peers.tensorflowjs_save(peers.safetensors_load(source), out),
        our_command.NAME: partial(our_command.run, "convert", source, out),
    }
    return "From safetensors", contestants, lambda who, _: files.same(who, modelstow.load(out).weights)


def to_safetensors(files):
    target = files.out / "model.safetensors"

    def with_peers(**options):
        peers.safetensors_save(peers.tensorflowjs_load(files.web / "model.json"), target, **options)

    contestants = {
        US: partial(modelstow.export, files.web, target),
        "tensorflowjs + safetensors": with_peers,
        "the same + fsync": partial(with_peers, flush=True),
        our_command.NAME: partial(our_command.run, "export", files.web, target),
    }
    return "To safetensors", contestants, lambda who, _: files.same(who, peers.safetensors_load(target))


def from_a_zip(files):
    """No command loads a model, so ours copies it out."""

    def check(who, found):
        files.same(who, modelstow.load(files.out).weights if who == our_command.NAME else found)

    contestants = {
        US: lambda: modelstow.load(files.zip).weights,
        "zipfile + tensorflowjs": partial(_unzip_and_load, files.zip, files.out),
        our_command.NAME: partial(our_command.run, "copy", files.zip, files.out),
    }
    return "Load from a zip", contestants, check


def to_a_zip(files):
    target = files.out / "model.zip"
    contestants = {
        US: partial(modelstow.save, files.values, target),
        "tensorflowjs + zipfile": partial(_save_and_zip, files, target),
        our_command.NAME: partial(our_command.run, "copy", files.web, target),
    }
    return "Save to a zip", contestants, lambda who, _: files.same(who, modelstow.load(target).weights)


def _save_and_zip(files, target):
    peers.tensorflowjs_save(files.values, folder := emptied(files.out / "staged"))
    _zip(folder, target)
    shutil.rmtree(folder)
    return target


def remote_rows(bench, size, files):
    web = bench.cleanup.enter_context(servers.nginx(emptied(bench.folder / "nginx"), log=False))
    s3 = bench.cleanup.enter_context(servers.minio(emptied(bench.folder / "minio")))
    for file in (files.safetensors, files.zip):
        shutil.copy(file, web.root)
    shutil.copytree(files.web, web.root / "web")
    bucket, on_s3 = f"s3://{servers.BUCKET}", {"target_options": s3.options}

    def fetch(name):
        return urllib3.request("GET", f"{web.url}/{name}").data

    def put(key, data):
        s3.client.put_object(Bucket=servers.BUCKET, Key=key, Body=data)

    def reset():
        files.reset()
        for entry in s3.client.list_objects_v2(Bucket=servers.BUCKET).get("Contents", ()):
            s3.client.delete_object(Bucket=servers.BUCKET, Key=entry["Key"])

    def holds_the_model(url, who, _):
        files.same(who, modelstow.load(url, storage_options=s3.options).weights)

    def holds_the_file(who, _):
        reply = s3.client.get_object(Bucket=servers.BUCKET, Key="m.safetensors")
        files.same(who, safetensors.numpy.load(reply["Body"].read()))

    race = partial(bench.race, rounds=5, reset=reset)
    contestants = {
        US: partial(modelstow.convert, f"{web.url}/model.safetensors", f"{bucket}/m", **on_s3),
        "safetensors + tensorflowjs + s3fs": lambda: peers.fsspec_save(
            safetensors.numpy.load(fetch("model.safetensors")), files.out, f"{bucket}/m", **s3.options
        ),
    }
    yield race(f"From safetensors, HTTP to S3, {size}", contestants, partial(holds_the_model, f"{bucket}/m"))

    contestants = {
        US: partial(modelstow.export, f"{web.url}/web/model.json", f"{bucket}/m.safetensors", **on_s3),
        "fsspec + tensorflowjs + safetensors + boto3": lambda: put(
            "m.safetensors", safetensors.numpy.save(peers.fsspec_load(f"{web.url}/web/model.json"))
        ),
    }
    yield race(f"To safetensors, HTTP to S3, {size}", contestants, holds_the_file)

    contestants = {
        US: lambda: modelstow.load(f"{web.url}/model.zip").weights,
        "urllib3 + zipfile + tensorflowjs": lambda: _unzip_and_load(
            io.BytesIO(fetch("model.zip")), files.out
        ),
    }
    yield race(f"Load from a zip, HTTP, {size}", contestants, files.same)

    contestants = {
        US: partial(modelstow.save, files.values, f"{bucket}/m.zip", storage_options=s3.options),
        "tensorflowjs + zipfile + boto3": lambda: put("m.zip", _save_and_zip(files, io.BytesIO()).getvalue()),
    }
    yield race(f"Save to a zip, S3, {size}", contestants, partial(holds_the_model, f"{bucket}/m.zip"))
