"""`az://`, on Azurite."""

import gzip
import hashlib
import threading

import pytest

import modelstow
from modelstow.testing import StoreContract
from tests.support import servers
from tests.support.models import assert_weights, foreign_files, weights
from tests.support.needs import require_module
from tests.support.servers import BUCKET
from tests.support.stores import Folder

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.fixture(scope="module")
def azurite():
    with servers.azurite() as server:
        yield server


@pytest.fixture
def name(tmp_path):
    return tmp_path.name.lower()


@pytest.fixture
def folder(azurite, name):
    return Folder(f"az://{BUCKET}/{name}", azurite.options)


def upload(azurite, name, data, **settings):
    settings = require_module("azure.storage.blob").ContentSettings(**settings)
    azurite.container.upload_blob(name, data, content_settings=settings, overwrite=True)


class TestContract(StoreContract):
    @pytest.fixture
    def url(self, folder):
        return folder.url

    @pytest.fixture
    def storage_options(self, azurite):
        return azurite.options


def test_a_load_beside_a_save_gets_the_old_model_or_the_new(folder):
    models = [weights(1, count=2), weights(2, count=40)]  # Their manifests differ in size.
    folder.save(models[0])
    saver = threading.Thread(target=lambda: [folder.save(models[turn % 2]) for turn in range(1, 21)])
    saver.start()
    seen = set()
    try:
        while saver.is_alive():
            model = folder.load()
            seen.add(is_second := len(model.weights) == 40)
            assert_weights(model, models[is_second])
    finally:
        saver.join()
    assert seen == {False, True}


def test_a_part_of_a_model_fetches_only_that_part(folder, monkeypatch):
    def count(stream, buffer):
        sizes.append(readinto(stream, buffer))
        return sizes[-1]

    def note(blob, *span, **options):
        spans.append(span)
        return download(blob, *span, **options)

    values, sizes, spans = weights(count=16, size=65_536), [], []
    folder.save(values)
    stream = require_module("modelstow_plugins.storage.fsspec.azure")._Stream
    blob = require_module("azure.storage.blob.aio").BlobClient
    readinto, download = stream.readinto, blob.download_blob
    monkeypatch.setattr(stream, "readinto", count)
    monkeypatch.setattr(blob, "download_blob", note)
    assert_weights(folder.load(weights="w3"), {"w3": values["w3"]})
    assert spans == [(), (3 << 18, 1 << 18)]
    assert sum(sizes) < 270_000


def test_blobs_get_the_headers_that_a_browser_needs(azurite, folder, name):
    (shard,) = folder.save(weights()).shards
    settings = [
        azurite.container.get_blob_client(f"{name}/{file}").get_blob_properties().content_settings
        for file in (shard, "model.json")
    ]
    assert [(found.content_type, found.cache_control) for found in settings] == [
        ("application/octet-stream", "max-age=31536000, immutable"),
        ("application/json", "no-cache"),
    ]


def test_the_services_checksum_guards_a_foreign_shard(azurite, folder, name):
    folder.put(foreign_files(weights(), 1 << 20))
    blob = azurite.container.get_blob_client(f"{name}/group1-shard1of1.bin")
    blob.set_http_headers(
        require_module("azure.storage.blob").ContentSettings(content_md5=hashlib.md5().digest())
    )
    with pytest.raises(modelstow.CorruptModelError, match=r"shard1of1\.bin.*checksum"):
        folder.load()


def test_gzip_encoded_blobs(azurite, folder, name):
    for file, data in foreign_files(weights()).items():
        upload(azurite, f"{name}/{file}", gzip.compress(data), content_encoding="gzip")
    assert_weights(folder.load(), weights())
    assert_weights(folder.load(weights="w2"), {"w2": weights()["w2"]})


def test_a_wrong_key_and_a_missing_container(azurite, folder):
    for verb in (modelstow.load, modelstow.list_models):
        with pytest.raises(modelstow.AccessDeniedError):
            verb(folder.url, storage_options=azurite.with_a_wrong_key)
    with pytest.raises(modelstow.StorageError, match="no such container"):
        modelstow.list_models("az://typo/m", **folder.options)
    assert modelstow.list_models(folder.url, **folder.options) == {}
