"""This version beside the last release, which is built from the repository's history."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import modelstow
from tests.support.models import GRAPH, assert_weights, digest, mixed, own_files, weights
from tests.support.needs import ROOT, downloads, require, require_program
from tests.support.processes import python
from tests.support.stores import shards_among

RELEASE = "e28bf96"
MODELS = {
    "model.json": (modelstow.ModelArtifacts(mixed(), model_topology={"node": []}), {"shard_size": 5000}),
    "plain/model.json": (modelstow.ModelArtifacts(mixed()), {"shard_names": "plain"}),
    "bare/weights_manifest.json": (modelstow.ModelArtifacts(mixed()), {}),
    "binary/model.json": (modelstow.ModelArtifacts(mixed(), model_topology=GRAPH), {}),
    "quantized/model.json": (modelstow.ModelArtifacts(mixed()), {"quantize": "uint8"}),
    "empty/model.json": (modelstow.ModelArtifacts(model_topology={}), {}),
}


@pytest.fixture(scope="module")
def released():
    """Runs code with the release in place of this version, and returns what it prints."""
    site = downloads() / f"modelstow-{RELEASE}"
    if not site.exists():
        archive = subprocess.run([require_program("git"), "archive", RELEASE], cwd=ROOT, capture_output=True)
        require(archive.returncode == 0, f"the commit {RELEASE} in this clone")
        with tempfile.TemporaryDirectory(dir=downloads()) as scratch:
            subprocess.run(["tar", "-x"], input=archive.stdout, cwd=scratch, check=True)
            install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", "site", "."]
            subprocess.run(install, cwd=scratch, check=True, capture_output=True)
            Path(scratch, "site").rename(site)
    prelude = f"import sys\nsys.path.insert(0, {str(site)!r})\nimport modelstow\n"
    assert python(f"{prelude}print(modelstow.__file__)").startswith(str(site))
    return lambda code, *arguments: python(prelude + code, *arguments)


def test_the_release_reads_what_this_version_writes(released, tmp_path):
    for name, (model, options) in MODELS.items():
        for _ in range(2):
            modelstow.save(model, tmp_path / name, keep_previous=True, **options)
    code = """
from tests.support.models import digest
for url, info in modelstow.list_models(sys.argv[1]).items():
    modelstow.verify(url)
    model = modelstow.load(url)
    print(url, digest(model), model.model_topology, info.checksummed)
"""
    listed = modelstow.list_models(tmp_path)
    assert len(listed) == len(MODELS)
    for url in listed:
        modelstow.restore(url, modelstow.versions(url)[-1].version)
    # The release takes each kept version for a model of its own.
    urls = sorted([*listed, *map(str, tmp_path.rglob("version.*"))])
    models = {url: (modelstow.load(url), modelstow.inspect(url)) for url in urls}
    assert released(code, tmp_path).splitlines() == [
        f"{url} {digest(model)} {model.model_topology} {info.checksummed}"
        for url, (model, info) in models.items()
    ]


def test_the_two_versions_take_turns_in_one_folder(released, tmp_path):
    modelstow.save(weights(1), tmp_path)
    modelstow.save(weights(2), tmp_path, keep_previous=True)
    released("modelstow.save(modelstow.load(sys.argv[1]), sys.argv[1], keep_previous=True)", tmp_path)
    assert_weights(modelstow.load(tmp_path), weights(2))
    assert len(shards_among(modelstow.prune(tmp_path, grace=0))) == 2
    modelstow.save(weights(3), tmp_path)
    released("modelstow.remove(sys.argv[1])", tmp_path)
    assert os.listdir(tmp_path) == []


def test_the_release_deletes_no_labelled_version(released, tmp_path):
    modelstow.save(weights(1), tmp_path, label="v1")
    modelstow.save(weights(1), tmp_path)
    url = modelstow.versions(tmp_path)[1].url
    released("modelstow.save({'w': [1]}, sys.argv[1]); modelstow.prune(sys.argv[1], grace=0)", tmp_path)
    modelstow.prune(tmp_path, grace=0)
    assert_weights(modelstow.load(url), weights(1))


def test_the_releases_pickles_open(released, tmp_path):
    modelstow.save(mixed(), tmp_path)
    code = """
import pickle
print(pickle.dumps([modelstow.load(sys.argv[1], weights=chosen) for chosen in (None, "ids")]).hex())
"""
    whole, part = pickle.loads(bytes.fromhex(released(code, tmp_path)))
    assert_weights(whole, mixed())
    with pytest.raises(modelstow.UsageError, match="lose the others"):
        modelstow.save(part, tmp_path)


def test_the_explorer_catches_the_releases_move(released):
    code = """
from tests.explorer.search import explore_all
try:
    explore_all("none", ["move a to b", "save a"], interruptions=1, faults=0)
except AssertionError as error:
    print(error)
"""
    assert released(code).startswith(
        "a move deleted a model at world://root/a/model.json that it had not copied"
    )


def test_what_the_release_cached_loads_offline(released, server, tmp_path):
    server.files = own_files(mixed(), tmp_path / "made")
    released("modelstow.load(sys.argv[1], cache=sys.argv[2])", server.url, tmp_path / "cache")
    assert_weights(modelstow.load(server.url, cache=tmp_path / "cache", offline=True), mixed())
