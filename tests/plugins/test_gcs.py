import base64
import itertools
import json
import pickle
from urllib.parse import parse_qs, urlsplit

import pytest

import modelstow
from modelstow.plugin import Upload
from modelstow.testing import StoreContract
from tests.support.models import assert_weights, foreign_files, own_files, tuned, weights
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
    def damaged(chunks):
        return [chunk.replace(weights()["w1"].tobytes(), bytes(4000)) for chunk in chunks]

    monkeypatch.setattr(require_module("modelstow_plugins.storage.gcs.transport"), "interruptible", damaged)
    folder = make_folder("gs")
    with pytest.raises(modelstow.StorageError, match="CRC32C"):
        modelstow.save(weights(), folder.url, **folder.options)
    assert folder.names() == []


def test_an_exclusive_upload_sets_the_precondition(server):
    server.on("", lambda request: request.reply(412))
    with pytest.raises(FileExistsError):
        Folder(*server.address("gs")).store.stow_upload("gs://b/k", Upload(chunks=[], size=0, exclusive=True))
    assert "ifGenerationMatch=0" in server.requests[0].path


def test_a_resumable_upload_ends_with_its_checksum(server):
    def session(request):
        end = request.headers.get("Content-Range", "0-0/0").partition("-")[2].partition("/")[0]
        request.reply(400 if "X-Goog-Hash" in request.headers else 308, headers={"Range": f"bytes=0-{end}"})

    server.on("^o$", lambda request: request.reply(200, headers={"Location": f"{server.url}/session"}))
    server.on("session", session)
    data = bytes(range(256)) * 70_000
    with pytest.raises(OSError, match="400"):
        Folder(*server.address("gs")).store.write("gs://b/k", data)
    assert [request.command for request in server.requests] == ["POST", "PUT", "PUT", "PUT"]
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


@pytest.fixture
def signed_in(server, tmp_path, monkeypatch):
    """A model on a server that also gives out numbered tokens, for a service account in the environment."""

    def issue(request):
        request.reply(200, json.dumps({"access_token": f"t{next(numbers)}", "expires_in": 3600}).encode())

    server.files, numbers = own_files(weights(), tmp_path / "m"), itertools.count(1)
    server.on("token", issue)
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
    return Folder("gs://bucket/m", {"endpoint_url": server.url})


def test_a_service_account_from_the_environment(server, signed_in):
    assert_weights(signed_in.load(), weights())
    assert {request.headers["Authorization"] for request in server.asked("shard")} == {"Bearer t1"}


def test_a_refused_token_is_refreshed_once(server, signed_in):
    server.on("shard", lambda r: r.reply(401) if r.headers["Authorization"] == "Bearer t1" else r.serve())
    assert_weights(signed_in.load(), weights())
    assert len(server.asked("token")) == 2
    server.on("json", lambda request: request.reply(401))
    with pytest.raises(modelstow.AccessDeniedError, match="401"):
        signed_in.load()
    assert len(server.asked("token")) == 3


def test_a_token_service_that_fails_for_a_while(server, signed_in, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # Google's client tries three times by itself.
    server.rules.insert(0, {"name": "token", "act": lambda request: request.reply(503, b"{}"), "times": 4})
    assert_weights(signed_in.load(), weights())


def test_a_token_that_gcsfs_has_cached(server, tmp_path, monkeypatch):
    cache, server.files = require_module("gcsfs.credentials"), own_files(weights(), tmp_path / "m")
    token = require_module("google.oauth2.credentials").Credentials("cached")
    (tmp_path / "tokens").write_bytes(pickle.dumps({("home", "full_control"): token}))
    monkeypatch.setattr(cache, "tfile", str(tmp_path / "tokens"))
    Folder("gs://bucket/m", {"endpoint_url": server.url, "token": "cache", "project": "home"}).load()
    assert server.requests[0].headers["Authorization"] == "Bearer cached"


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


LARGE = weights(count=1, size=5_000_000)


def test_settings_go_with_every_kind_of_upload(strict):
    settings = {"kms_key_name": "keys/k", "predefined_acl": "publicRead", "storage_class": "NEARLINE"}
    folder = Folder("gs://b/m", strict.options | settings)
    Folder(folder.url, strict.options).save(weights(), "a", shard_size=4000)
    assert folder.save(weights(), "a", shard_size=4000).reused == ()
    assert len(folder.save(tuned(weights()), "a", shard_size=4000, keep_previous=True).reused) == 2
    folder.save(LARGE, "large", shard_size=1 << 30)
    folder.move("a", "b")
    assert_weights(folder.load("large"), LARGE)
    found = {(s["kmsKeyName"], s["acl"][0]["entity"], s["storageClass"]) for s in strict.objects.values()}
    assert found == {("keys/k/cryptoKeyVersions/1", "allUsers", "NEARLINE")}


def test_an_overwrite_or_a_move_keeps_the_key(server, strict):
    folder = Folder("gs://b/m", strict.options)
    Folder(folder.url, {**strict.options, "kms_key_name": "keys/k"}).save(weights(1), "a")
    folder.save(weights(2), "a")
    folder.move("a", "b")
    assert any("rewriteTo" in request.path for request in server.requests)
    assert [stored["kmsKeyName"] for stored in strict.objects.values()] == ["keys/k/cryptoKeyVersions/1"] * 2


@pytest.mark.parametrize(("pays", "payer"), [("billing", "billing"), (True, "home")])
def test_the_payer_goes_with_every_request(server, strict, pays, payer):
    folder = Folder("gs://b/m", {**strict.options, "project": "home", "requester_pays": pays})
    folder.save(weights(), "a", shard_size=4000)
    folder.move("a", "b")
    assert all(f"userProject={payer}" in f"{request.path} {request.body}" for request in server.requests)


def test_deletions_that_fail_within_a_batch_are_made_up_for(strict):
    folder, turns = Folder("gs://b/m", strict.options), itertools.count()
    folder.save(weights(), shard_size=100)
    strict.flaky = lambda name: next(turns) % 50 == 0
    folder.remove()
    assert strict.objects == {}


def test_the_services_checksum_guards_a_foreign_shard(strict):
    folder = Folder("gs://b/m", strict.options)
    folder.put(foreign_files(weights()))
    strict.objects["m/group1-shard2of3.bin"]["data"] = bytes(4096)
    with pytest.raises(modelstow.CorruptModelError, match=r"shard2of3\.bin.*checksum"):
        folder.load()


def test_a_policy_of_the_organization_is_not_taken_for_an_existing_file(server):
    error = {"message": "A key is required", "errors": [{"reason": "orgPolicyConstraintFailed"}]}
    server.on("", lambda request: request.reply(412, json.dumps({"error": error}).encode()))
    with pytest.raises(PermissionError, match="A key is required"):
        Folder(*server.address("gs")).store.stow_swap("gs://b/k", None, Upload.of(b"x"))


def test_an_upload_that_the_service_has_lost_starts_again(server, strict):
    server.rules.insert(0, {"name": r"^\d+$", "act": lambda request: request.reply(410), "times": 1})
    folder = Folder("gs://b/m", strict.options)
    folder.save(LARGE, shard_size=1 << 30)
    assert_weights(folder.load(), LARGE)


def test_another_universe(monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_UNIVERSE_DOMAIN", "example.com")
    assert Folder("gs://b/m").store.stow_identity("gs://b/m") == "https://storage.example.com/b/m"
