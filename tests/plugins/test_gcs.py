import base64
import json
from urllib.parse import parse_qs, urlsplit

import pytest

import modelstow
from modelstow.plugin import Upload
from modelstow.testing import StoreContract
from tests.support.models import assert_weights, own_files, weights
from tests.support.needs import require_module
from tests.support.servers import BUCKET
from tests.support.stores import Folder
from tests.support.strict_gcs import StrictGcs

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.fixture(autouse=True)
def _extra():
    require_module("gcsfs")


class TestContract(StoreContract):
    @pytest.fixture
    def url(self, tmp_path):
        return f"gs://{BUCKET}/{tmp_path.name}"

    @pytest.fixture
    def storage_options(self, gcs):
        return gcs.options

    @pytest.mark.xfail(
        strict=True, reason="the emulator ignores ifGenerationMatch; a scripted server checks it"
    )
    def test_an_exclusive_upload_replaces_nothing(self, store, at):
        super().test_an_exclusive_upload_replaces_nothing(store, at)


def test_gcsfs_reads_what_we_write(gcs, make_folder, monkeypatch):
    folder = make_folder("gs")
    result = modelstow.save(weights(), folder.url, **folder.options)
    filesystem = require_module("gcsfs.core").GCSFileSystem(**gcs.options, skip_instance_cache=True)
    shard, manifest = (filesystem.info(f"{folder.url}/{name}") for name in (*result.shards, "model.json"))
    assert (shard["contentType"], shard["cacheControl"]) == (
        "application/octet-stream",
        "max-age=31536000, immutable",
    )
    assert (manifest["contentType"], manifest["cacheControl"]) == ("application/json", "no-cache")
    assert filesystem.cat_file(f"{folder.url}/{result.shards[0]}") == modelstow.encode_weights(weights())[0]
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", gcs.endpoint)
    with pytest.raises(modelstow.UsageError, match="the same model"):
        modelstow.move(folder.url, folder.url.replace("gs:", "gcs:"))


def test_the_service_refuses_damaged_bytes(make_folder, monkeypatch):
    monkeypatch.setattr("modelstow_plugins.storage.gcs.uploads._extend", lambda crc, chunks: 1)
    folder = make_folder("gs")
    with pytest.raises(modelstow.StorageError, match="CRC32C"):
        modelstow.save(weights(), folder.url, **folder.options)
    assert folder.names() == []


def test_an_exclusive_upload_sets_the_precondition(server):
    server.on("", lambda request: request.reply(412))
    with pytest.raises(FileExistsError):
        Folder(*server.address("gs")).store.stow_upload("gs://b/k", Upload(chunks=[], size=0, exclusive=True))
    assert "ifGenerationMatch=0" in server.requests[0].path


def test_a_resumable_upload_ends_with_its_checksum_and_is_cancelled_on_failure(server):
    def session(request):
        end = request.headers.get("Content-Range", "0-0/0").partition("-")[2].partition("/")[0]
        request.reply(400 if "X-Goog-Hash" in request.headers else 308, headers={"Range": f"bytes=0-{end}"})

    server.on("^o$", lambda request: request.reply(200, headers={"Location": f"{server.url}/session"}))
    server.on("session", session)
    data = bytes(range(256)) * 70_000
    with pytest.raises(OSError, match="400"):
        Folder(*server.address("gs")).store.write("gs://b/k", data)
    assert [request.command for request in server.requests] == ["POST", "PUT", "PUT", "PUT", "DELETE"]
    assert b"".join(request.body for request in server.asked("session")) == data
    crc = require_module("google_crc32c").value(data).to_bytes(4, "big")
    assert server.requests[3].headers["X-Goog-Hash"] == f"crc32c={base64.b64encode(crc).decode()}"


def test_listings_are_paged(server):
    def page(request):
        number = int(parse_qs(urlsplit(request.path).query).get("pageToken", [0])[0])
        body = {
            "items": [{"name": f"m/{number}"}, {"name": "m/"}],
            **({"nextPageToken": str(number + 1)} if number < 2 else {}),
        }
        request.reply(200, json.dumps(body).encode())

    server.on("", page)
    assert list(Folder(*server.address("gs")).store.list("gs://b/m/")) == [f"gs://b/m/{n}" for n in range(3)]


def test_a_service_account_from_the_environment(server, tmp_path, monkeypatch):
    server.files = own_files(weights(), tmp_path / "m")
    server.on("token", lambda request: request.reply(200, b'{"access_token": "issued", "expires_in": 3600}'))
    rsa = require_module("cryptography.hazmat.primitives.asymmetric.rsa")
    forms = require_module("cryptography.hazmat.primitives.serialization")
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
    )
    account = {
        "type": "service_account",
        "client_email": "robot@example.com",
        "project_id": "p",
        "private_key": key.decode(),
    }
    (tmp_path / "key.json").write_text(json.dumps({**account, "token_uri": f"{server.url}/token"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    url, options = server.address("gs", anon=False)
    assert_weights(modelstow.load(url, storage_options=options), weights())
    assert {request.headers["Authorization"] for request in server.asked("shard")} == {"Bearer issued"}


def test_no_credentials_is_an_error_that_names_anon(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    url, options = server.address("gs", anon=False)
    with pytest.raises(modelstow.AccessDeniedError, match="anon"):
        modelstow.load(url, storage_options=options)
    assert server.requests == []


def test_the_emulator_is_not_trusted_with_conditions(make_folder):
    folder = make_folder("gs")
    assert (folder.store.stow_swap_support(f"{folder.url}/model.json"), folder.names()) == ("none", [])


@pytest.fixture
def strict(server):
    return StrictGcs(server)


class TestContractWithGenerations:
    """The tests of the contract that the emulator cannot pass, against Google's documented rules."""

    test_writes = StoreContract.test_a_swap_writes_only_over_what_is_expected
    test_deletes = StoreContract.test_a_swap_deletes_only_what_is_expected
    test_races = StoreContract.test_of_racing_swaps_one_wins

    @pytest.fixture
    def store(self, strict):
        store = Folder("gs://b/m", strict.options).store
        assert store.stow_swap_support("gs://b/m/x") == "full"
        return store

    @pytest.fixture
    def at(self):
        return "gs://b/m/{}".format

    @pytest.fixture
    def put(self, store, at):
        return lambda path, data: store.write(at(path), data)


def test_an_overwrite_or_a_move_keeps_the_acl(strict):
    folder, public = Folder("gs://b/m", strict.options), [{"entity": "allUsers", "role": "READER"}]
    folder.save(weights(1), "a")
    for stored in strict.objects.values():
        stored["acl"] = public
    folder.save(weights(2), "a")
    folder.move("a", "b")
    assert [stored["acl"] for stored in strict.objects.values()] == [public] * 2


def test_an_endpoint_without_a_scheme_gets_no_token_in_the_clear(server):
    options = {
        "endpoint_url": server.url.removeprefix("http://"),
        "token": "dummy",
        "retries": 0,
        "timeout": 1,
    }
    with pytest.raises(modelstow.StorageError):
        modelstow.load("gs://b/m/model.json", storage_options=options)
    assert server.requests == []
