import gzip

import pytest

import modelstow
from modelstow._storage.opening import open_storage
from modelstow.plugin import Expected, Upload
from modelstow.testing import StoreContract
from tests.support.models import assert_weights, foreign_files, own_files, weights
from tests.support.needs import require_module
from tests.support.servers import BUCKET, KEY, SECRET
from tests.support.stores import Folder

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.fixture(params=["moto", "minio", "minio_tls"])
def service(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def url(tmp_path):
    return f"s3://{BUCKET}/{tmp_path.name}"


class TestContract(StoreContract):
    @pytest.fixture
    def url(self, tmp_path):
        return f"s3://{BUCKET}/{tmp_path.name}"

    @pytest.fixture
    def storage_options(self, service):
        return service.options

    @pytest.fixture
    def put(self, service, tmp_path):
        return lambda path, data: service.client.put_object(
            Bucket=BUCKET, Key=f"{tmp_path.name}/{path}", Body=data
        )


@pytest.mark.parametrize("checksums", ["when_supported", "when_required"])
@pytest.mark.parametrize("size", [1000, 5_000_000], ids=["whole", "multipart"])
def test_uploads_and_their_headers(service, url, tmp_path, checksums, size):
    options = {**service.options, "config_kwargs": {"request_checksum_calculation": checksums}}
    for names in ("plain", "tagged"):
        result = modelstow.save(
            weights(count=1, size=size), url, shard_size=1 << 30, shard_names=names, storage_options=options
        )
    assert_weights(modelstow.load(url, storage_options=options), weights(count=1, size=size))
    shard, manifest = (
        service.client.head_object(Bucket=BUCKET, Key=f"{tmp_path.name}/{n}")
        for n in (*result.shards, "model.json")
    )
    assert (shard["ContentType"], shard["CacheControl"]) == (
        "application/octet-stream",
        "max-age=31536000, immutable",
    )
    assert (manifest["ContentType"], manifest["CacheControl"]) == ("application/json", "no-cache")
    assert ("-" in shard["ETag"]) == (size > 1000)
    assert len(Folder(url, options).names()) == 2


@pytest.mark.parametrize("checksums", ["when_supported", "when_required"])
@pytest.mark.parametrize("size", [1000, 5_000_000], ids=["whole", "multipart"])
def test_bytes_damaged_on_the_way_are_never_published(minio, url, tmp_path, monkeypatch, checksums, size):
    uploads = require_module("modelstow_plugins.storage.s3.uploads")
    monkeypatch.setattr(uploads, "interruptible", lambda chunks: (memoryview(bytes(len(c))) for c in chunks))
    options = {**minio.options, "retries": 1, "config_kwargs": {"request_checksum_calculation": checksums}}
    with pytest.raises(modelstow.StorageError, match="400"):
        modelstow.save(weights(count=1, size=size), url, shard_size=1 << 30, storage_options=options)
    assert Folder(url, options).names() == []


def test_a_failed_multipart_upload_is_aborted(service, url, tmp_path):
    def chunks():
        yield memoryview(bytes(9 << 20))
        assert unfinished()
        raise ZeroDivisionError

    def unfinished():
        return service.client.list_multipart_uploads(Bucket=BUCKET, Prefix=f"{tmp_path.name}/big").get(
            "Uploads"
        )

    with pytest.raises(ZeroDivisionError):
        Folder(url, service.options).store.stow_upload(f"{url}/big", Upload(chunks=chunks(), size=20 << 20))
    assert not unfinished()


def test_a_copy_within_the_service_downloads_no_shard(service, url, monkeypatch):
    modelstow.save(weights(), f"{url}/a", shard_size=5000, storage_options=service.options)
    store, asked = type(Folder(url, service.options).store), []
    download = store.stow_download
    monkeypatch.setattr(
        store, "stow_download", lambda self, url, *span: asked.append(url) or download(self, url, *span)
    )
    modelstow.copy(f"{url}/a", f"{url}/b", storage_options=service.options)
    assert all(url.endswith(".json") for url in asked)
    assert_weights(modelstow.load(f"{url}/b", storage_options=service.options), weights())


def test_gzip_encoded_objects(service, url, tmp_path):
    for name, data in foreign_files(weights()).items():
        service.client.put_object(
            Bucket=BUCKET, Key=f"{tmp_path.name}/{name}", Body=gzip.compress(data), ContentEncoding="gzip"
        )
    assert_weights(modelstow.load(url, storage_options=service.options), weights())
    assert_weights(
        modelstow.load(url, weights="w2", storage_options=service.options), {"w2": weights()["w2"]}
    )


def test_the_services_checksum_guards_a_foreign_shard(server):
    require_module("boto3")
    server.files = foreign_files(weights(), 1 << 20)
    server.on("shard", lambda r: r.reply(200, server.files[r.name], {"x-amz-checksum-crc32": "AAAAAA=="}))
    url, options = server.address("s3")
    with pytest.raises(modelstow.StorageError, match=r"shard1of1\.bin.*checksum"):
        modelstow.load(url, storage_options=options)


@pytest.fixture
def _no_credentials(monkeypatch):
    require_module("boto3")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)


@pytest.mark.usefixtures("_no_credentials")
def test_anonymous_access(server, tmp_path, monkeypatch):
    server.files = own_files(weights(), tmp_path)
    url, options = server.address("s3")
    with pytest.raises(modelstow.AccessDeniedError, match="anon"):
        modelstow.load(url, storage_options={"endpoint_url": server.url})
    monkeypatch.setattr("botocore.session.Session.get_credentials", lambda self: pytest.fail("searched"))
    assert_weights(modelstow.load(url, storage_options=options), weights())
    assert not any(request.headers["Authorization"] for request in server.requests)


def test_a_profile_with_an_endpoint_and_a_bundle(minio_tls, url, tmp_path, monkeypatch):
    settings = f"aws_access_key_id={KEY}\naws_secret_access_key={SECRET}\nendpoint_url={minio_tls.endpoint}\n"
    (tmp_path / "config").write_text(f"[profile p]\n{settings}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(modelstow.StorageError, match="certificate is not trusted"):
        modelstow.save(weights(), url, storage_options={"profile": "p"})
    monkeypatch.setenv("AWS_CA_BUNDLE", minio_tls.authority)
    modelstow.save(weights(), url, storage_options={"profile": "p"})
    with pytest.raises(modelstow.AccessDeniedError, match="SignatureDoesNotMatch"):
        modelstow.load(url, storage_options=minio_tls.options)


def test_temporary_credentials_from_the_environment(minio, url, monkeypatch):
    sts = require_module("boto3").client("sts", endpoint_url=minio.endpoint)
    issued = sts.assume_role(RoleArn="arn:aws:iam::0:role/anything", RoleSessionName="test")["Credentials"]
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", issued["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", issued["SecretAccessKey"])
    with pytest.raises(modelstow.AccessDeniedError):
        modelstow.save(weights(), url)
    monkeypatch.setenv("AWS_SESSION_TOKEN", issued["SessionToken"])
    modelstow.save(weights(), url)
    assert_weights(modelstow.load(url), weights())


def test_one_bucket_under_two_endpoints_is_one_place(s3, url):
    modelstow.save(weights(), url, storage_options=s3.options)
    alias = {"endpoint_url": s3.endpoint.replace("127.0.0.1", "localhost")}
    with pytest.raises(modelstow.UsageError, match="the same model"):
        modelstow.move(url, url, source_options=s3.options, target_options=alias)


def test_what_a_batch_leaves_is_deleted_one_by_one(server):
    require_module("boto3")
    left = b"<DeleteResult><Error><Key>b</Key><Code>InternalError</Code></Error></DeleteResult>"
    server.on("^b$", lambda request: request.reply(403, b"<Error><Code>AccessDenied</Code></Error>"))
    server.on("", lambda request: request.reply(200, left))
    storage, _ = open_storage(*server.address("s3"))
    with pytest.raises(modelstow.AccessDeniedError, match="bucket/b: HTTP 403"):
        storage.delete(["s3://bucket/a", "s3://bucket/b"])
    assert [request.command for request in server.requests] == ["POST", "DELETE"]


def test_what_each_service_enforces_is_found_out(service, request, url, monkeypatch):
    monkeypatch.setattr("modelstow_plugins.storage._buckets._swap_support", {})
    folder = Folder(url, service.options)
    found = folder.store.stow_swap_support(f"{url}/model.json")
    assert (found, folder.names()) == ("full" if request.node.callspec.id == "moto" else "writes", [])


@pytest.mark.parametrize("status", [200, 501], ids=["ignored", "not implemented"])
def test_a_service_without_conditions_is_not_trusted_with_them(server, status):
    require_module("boto3")
    server.on("", lambda request: request.reply(status))
    url, options = server.address("s3")
    assert Folder(url, options).store.stow_swap_support(url) == "none"


@pytest.mark.parametrize(
    ("status", "code"), [(412, "PreconditionFailed"), (409, "ConditionalRequestConflict"), (404, "NoSuchKey")]
)
def test_each_way_to_lose_a_race(server, status, code):
    require_module("boto3")
    server.on("", lambda request: request.reply(status, f"<Error><Code>{code}</Code></Error>".encode()))
    url, options = server.address("s3")
    for upload in (Upload.of(b"new"), None):
        assert not Folder(url, options).store.stow_swap(url, Expected(data=b"", version='W/"e1"'), upload)
    assert [(r.command, r.headers["If-Match"]) for r in server.requests] == [
        ("PUT", '"e1"'),
        ("DELETE", '"e1"'),
    ]


def test_a_refused_batch_is_deleted_one_by_one(server):
    require_module("boto3")
    server.on("^[ab]$", lambda request: request.reply(204))
    server.on("", lambda request: request.reply(400, b"<Error><Code>MissingContentMD5</Code></Error>"))
    open_storage(*server.address("s3"))[0].delete(["s3://bucket/a", "s3://bucket/b"])
    assert sorted(request.name for request in server.requests if request.command == "DELETE") == ["a", "b"]


def test_prune_aborts_our_unfinished_uploads_and_no_others(minio, url, tmp_path):
    folder, ours = Folder(url, minio.options), "group1-shard1of1.1a2d75a3b9b-9183dbd1e0abe835.bin"
    keys = [f"{tmp_path.name}/{ours}", f"{tmp_path.name}/theirs.bin", f"{tmp_path.name}-2/{ours}"]
    for key in keys:
        minio.client.create_multipart_upload(Bucket=BUCKET, Key=key)
    assert folder.prune() == []
    assert folder.prune(grace=0, dry_run=True) == folder.prune(grace=0) == [ours]
    left = [
        bool(minio.client.list_multipart_uploads(Bucket=BUCKET, Prefix=key).get("Uploads")) for key in keys
    ]
    assert left == [False, True, True]


def test_an_overwrite_or_a_move_keeps_the_acl(moto, url, tmp_path):
    folder = Folder(url, moto.options)

    def public():
        acls = {
            name: moto.client.get_object_acl(Bucket=BUCKET, Key=f"{tmp_path.name}/{name}")
            for name in folder.names()
        }
        return {(name.partition("/")[0], "AllUsers" in str(acl["Grants"])) for name, acl in acls.items()}

    folder.save(weights(1), "a")
    for name in folder.names():
        moto.client.put_object_acl(Bucket=BUCKET, Key=f"{tmp_path.name}/{name}", ACL="public-read")
    folder.save(weights(2), "a")
    folder.move("a", "b")
    folder.save(weights(3), "private")
    assert public() == {("b", True), ("private", False)}
    folder.move("b", "private")
    assert public() == {("private", False)}


def test_a_profile_that_assumes_a_role(minio, url, tmp_path, monkeypatch):
    keys = f"aws_access_key_id={KEY}\naws_secret_access_key={SECRET}\n"
    role = "role_arn=arn:aws:iam::0:role/anything\nsource_profile=base\n"
    (tmp_path / "config").write_text(f"[profile base]\n{keys}[profile role]\n{role}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.endpoint)
    modelstow.save(weights(), url, storage_options={"profile": "role"})
    assert_weights(modelstow.load(url), weights())
