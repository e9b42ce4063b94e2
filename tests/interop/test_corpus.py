"""Published models."""

import pytest

import modelstow
from tests.support import corpus
from tests.support.models import digest

MODELS = {entry["id"]: entry for entry in corpus.models()}
needs_corpus = pytest.mark.skipif(not MODELS, reason="there is no corpus; see MODELSTOW_TEST_CORPUS")


@needs_corpus
@pytest.mark.parametrize("name", MODELS)
def test_it_loads_from_disk_and_from_nginx(name, nginx, tmp_path):
    path, expected = corpus.path_of(MODELS[name]), corpus.expected(MODELS[name])["weights"]["digest"]
    (nginx.root / name).symlink_to(path.parent)
    modelstow.copy(f"{nginx.url}/{name}/{path.name}", tmp_path)
    for source in (path, f"{nginx.url}/{name}/{path.name}", tmp_path):
        assert digest(modelstow.load(source)) == digest(modelstow.load(source, mmap=True)) == expected


@needs_corpus
@pytest.mark.parametrize(
    ("name", "shard_size"),
    [("vscode-languagedetection", None), ("faceapi-ssd-mobilenetv1", None), ("human-age", 150)],
)
def test_it_tours_every_backend(name, shard_size, make_folder):
    url, options = corpus.path_of(MODELS[name]), {}
    for stop in map(make_folder, ("s3", "gs", "memory", "local")):
        target, target_options = f"{stop.url}/m #1?[a] é", stop.options["storage_options"]
        verb = modelstow.move if isinstance(url, str) else modelstow.copy
        result = verb(
            url, target, shard_size=shard_size, source_options=options, target_options=target_options
        )
        assert (
            digest(modelstow.load(target, **stop.options))
            == corpus.expected(MODELS[name])["weights"]["digest"]
        )
        assert len(stop.names()) == len(result.shards) + 1 > (1000 if shard_size else 1)
        assert not isinstance(url, str) or modelstow.prune(url, grace=0, storage_options=options) == []
        url, options = target, target_options
