"""Buckets as companies run them, and services that lack a feature."""

import json
import uuid
import zlib
from base64 import b64encode

import pytest

import modelstow
from modelstow.plugin import Upload
from tests.support.models import assert_weights, foreign_files, own_files, tuned, weights, write_files
from tests.support.needs import require_module
from tests.support.servers import BUCKET, KMS_KEY
from tests.support.stores import Folder

pytestmark = pytest.mark.usefixtures("quick_retries")
ENCRYPTED = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": KMS_KEY}
LARGE = weights(count=1, size=5_000_000)


@pytest.fixture(autouse=True)
def _extra():
    require_module("boto3")


def error(status, code, message=""):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
    return lambda request: request.reply(status, body)


def with_extras(url, options, **extras):
    return Folder(url, {**options, "s3_additional_kwargs": extras})


def heads(service, folder, **parameters):
    bucket, _, prefix = folder.url.removeprefix("s3://").partition("/")
    return [
        service.client.head_object(Bucket=bucket, Key=f"{prefix}/{n}", **parameters) for n in folder.names()
    ]


@pytest.fixture
def demanding(minio):
    """A bucket whose policy refuses every upload without the encryption header. It binds no root user."""
    bucket = uuid.uuid4().hex
    everything, everyone = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"], {"AWS": ["*"]}
    allow = {"Effect": "Allow", "Principal": everyone, "Action": "s3:*", "Resource": everything}
    deny = {**allow, "Effect": "Deny", "Action": "s3:PutObject", "Resource": everything[1:]}
    deny["Condition"] = {"Null": {"s3:x-amz-server-side-encryption": "true"}}
    minio.client.create_bucket(Bucket=bucket)
    minio.client.put_bucket_policy(
        Bucket=bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [allow, deny]})
    )
    return f"s3://{bucket}/m", {**minio.options, "anon": True}


def test_a_policy_that_demands_encryption(minio, demanding, tmp_path):
    with pytest.raises(modelstow.AccessDeniedError):
        Folder(*demanding).save(weights())
    folder = with_extras(*demanding, **ENCRYPTED, StorageClass="REDUCED_REDUNDANCY")
    source = write_files(tmp_path, {**foreign_files(weights()), "labels.txt": b"cat"})
    first = folder.copy(source, "a", label="v1")
    folder.save(weights(2), "a", if_version=first.version)
    folder.restore("v1", "a")
    folder.move("a", "b")
    folder.prune(grace=0)
    assert_weights(folder.load("b"), weights())
    assert {(head["ServerSideEncryption"], head["StorageClass"]) for head in heads(minio, folder)} == {
        ("aws:kms", "REDUCED_REDUNDANCY")
    }


def test_a_customers_key_goes_with_reads_parts_and_copies(minio_tls, tmp_path):
    key = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "k" * 32}
    folder = with_extras(f"s3://{BUCKET}/{tmp_path.name}", minio_tls.options, **key)
    folder.save(LARGE, "large", shard_size=1 << 30)
    folder.save(weights(), "a")
    folder.move("a", "b")
    assert_weights(folder.load("large"), LARGE)
    assert {head["SSECustomerAlgorithm"] for head in heads(minio_tls, folder, **key)} == {"AES256"}
    with pytest.raises(modelstow.StorageError, match="400"):
        Folder(folder.url, minio_tls.options).load("b")


def test_an_acl_and_tags_go_with_every_kind_of_upload(moto, tmp_path):
    extras = {"ACL": "public-read", "Tagging": "team=a", "Metadata": {"owner": "a"}}
    folder = with_extras(f"s3://{BUCKET}/{tmp_path.name}", moto.options, **extras)
    folder.save(LARGE, "large", shard_size=1 << 30)
    folder.save(weights(), "a")
    folder.move("a", "b")
    for name in folder.names():
        where = {"Bucket": BUCKET, "Key": f"{tmp_path.name}/{name}"}
        assert "AllUsers" in str(moto.client.get_object_acl(**where)["Grants"])
        assert moto.client.get_object_tagging(**where)["TagSet"] == [{"Key": "team", "Value": "a"}]
        assert moto.client.head_object(**where)["Metadata"]["owner"] == "a"


def test_a_save_reuses_only_shards_with_its_own_settings(minio, tmp_path):
    plain = Folder(f"s3://{BUCKET}/{tmp_path.name}", minio.options)
    encrypting = with_extras(plain.url, minio.options, **ENCRYPTED)
    plain.save(weights(), shard_size=4000)
    assert encrypting.save(weights(), shard_size=4000).reused == ()
    assert len(encrypting.save(tuned(weights()), shard_size=4000).reused) == 2


def test_an_overwrite_keeps_the_key(minio, tmp_path):
    plain = Folder(f"s3://{BUCKET}/{tmp_path.name}", minio.options)
    with_extras(plain.url, minio.options, **ENCRYPTED).save(weights(1))
    plain.save(weights(2), keep_previous=True)
    plain.prune(grace=0)
    assert {head["SSEKMSKeyId"] for head in heads(minio, plain)} == {f"arn:aws:kms:{KMS_KEY}"}


def test_the_requester_pays_for_every_request(moto, tmp_path, monkeypatch):
    def note(session, request):
        payers.add((request.method, request.headers.get("x-amz-request-payer")))
        return send(session, request)

    session = require_module("botocore.httpsession").URLLib3Session
    send, payers = session.send, set()
    monkeypatch.setattr(session, "send", note)
    folder = Folder(f"s3://{BUCKET}/{tmp_path.name}", {**moto.options, "requester_pays": True})
    folder.save(weights(), "a", shard_size=4000)
    folder.move("a", "b")
    folder.prune()
    assert payers == {(method, b"requester") for method in ("GET", "HEAD", "PUT", "POST", "DELETE")}


@pytest.mark.parametrize("name", ["ServerSideEncription", "ContentEncoding", "Key"])
def test_a_parameter_that_would_be_lost_or_do_harm_is_refused(name):
    with pytest.raises(modelstow.UsageError, match=f"cannot have '{name}'"):
        with_extras("s3://bucket/m", {}, **{name: "x"})


def test_an_access_point():
    arn = "arn:aws:s3:us-east-1:123456789012:accesspoint/models"
    buckets = require_module("modelstow_plugins.storage._buckets")
    assert buckets.bucket_and_key(f"s3://{arn}/a/b@1/model.json") == (arn, "a/b@1/model.json")


@pytest.fixture
def served(server, tmp_path):
    server.files = own_files(weights(), tmp_path / "made")
    return Folder("s3://bucket/m", {"endpoint_url": server.url})


def test_credentials_that_arrive_late(served, tmp_path, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("BOTO_CONFIG", str(tmp_path / "boto"))
    with pytest.raises(modelstow.AccessDeniedError, match="no AWS credentials"):
        served.load()
    (tmp_path / "boto").write_text("[Credentials]\naws_access_key_id=a\naws_secret_access_key=b\n")
    assert_weights(served.load(), weights())


def test_credentials_that_expire_during_a_load(server, served, monkeypatch):
    def expire(request):
        if request.headers["X-Amz-Security-Token"] == "new":
            return request.serve()
        monkeypatch.setenv("AWS_SESSION_TOKEN", "new")
        return error(400, "ExpiredToken")(request)

    monkeypatch.setenv("AWS_SESSION_TOKEN", "old")
    server.on("shard", expire)
    assert_weights(served.load(), weights())


def test_credentials_that_stay_expired_are_tried_twice(server, served):
    server.on("", error(400, "ExpiredToken"))
    with pytest.raises(modelstow.AccessDeniedError, match="ExpiredToken"):
        served.load("model.json")
    assert len(server.requests) == 2


@pytest.mark.parametrize("code", ["ThrottlingException", "RequestLimitExceeded", "PriorRequestNotComplete"])
def test_the_codes_that_boto3_retries(server, served, code):
    server.on("shard", error(400, code), 2)
    assert_weights(served.load(), weights())


@pytest.mark.parametrize("refusal", [PermissionError("HTTP 403"), OSError("HTTP 501")])
def test_a_refused_copy_passes_through_this_machine(make_folder, monkeypatch, refusal):
    def refuse(*arguments):
        refused.append(arguments)
        raise refusal

    folder, refused = make_folder("s3"), []
    folder.save(weights(), "a", shard_size=100)
    monkeypatch.setattr(type(folder.store), "stow_copy", refuse)
    folder.move("a", "b")
    assert_weights(folder.load("b"), weights())
    assert 0 < len(refused) <= 64


def test_a_service_without_conditions_still_overwrites_no_plain_shard(server, served):
    def lacking(request):
        if request.command == "HEAD":
            return request.reply(200 if request.name == "old" else 404)
        return (
            error(501, "NotImplemented")(request)
            if "If-None-Match" in request.headers
            else request.reply(200)
        )

    server.on("", lacking)
    upload = Upload(chunks=[memoryview(b"data")], size=4, exclusive=True)
    served.store.stow_upload("s3://bucket/new", upload)
    assert server.requests[-1].body == b"data"
    with pytest.raises(FileExistsError):
        served.store.stow_upload("s3://bucket/old", upload)


def test_a_service_without_crc32_gets_md5(server, served):
    def lacking(request):
        refuse = error(501, "NotImplemented", "Header 'x-amz-checksum-crc32' is not implemented")
        return refuse(request) if "checksum" in str(request.headers).lower() else request.reply(200)

    server.on("", lacking)
    storage, _ = require_module("modelstow._storage.opening").open_storage(
        served.url, {"endpoint_url": server.url}
    )
    storage.write("s3://bucket/key", Upload.of(b"data"))
    assert (server.requests[-1].body, len(server.requests[-1].headers["Content-MD5"])) == (b"data", 24)


@pytest.mark.parametrize("cut", [False, True])
def test_the_services_checksum_guards_foreign_shards_far_away_too(server, served, monkeypatch, cut):
    def answer(request):
        data = server.files[request.name]
        if "Range" in request.headers:
            return request.serve(etag=False)
        checksum = b64encode(zlib.crc32(right[request.name]).to_bytes(4, "big")).decode()
        headers = {"x-amz-checksum-crc32": checksum, "Accept-Ranges": "bytes"}
        first_try = len(server.asked(request.name)) == 1
        return request.reply(200, data, headers, keep=len(data) // 2 if cut and first_try else None)

    monkeypatch.setattr("modelstow._storage.storage._DISTANT_LATENCY", 0)
    right = foreign_files(weights(size=200_000), 4 << 20)
    server.files = dict(right)
    server.on("", answer)
    assert_weights(served.load(), weights(size=200_000))
    server.requests.clear()
    server.files["group1-shard1of1.bin"] = b"\1" + right["group1-shard1of1.bin"][1:]
    with pytest.raises(modelstow.CorruptModelError, match=r"shard1of1\.bin.*checksum"):
        served.load()


def test_loads_work_with_any_transport_of_botocore(tmp_path, monkeypatch):
    monkeypatch.setattr(require_module("modelstow_plugins.storage.s3.clients").clients, "_values", {})
    options = {"endpoint_url": "http://127.0.0.1:1"}
    monkeypatch.setenv("MOTO_S3_CUSTOM_ENDPOINTS", options["endpoint_url"])
    with require_module("moto").mock_aws():
        require_module("boto3").client("s3", **options).create_bucket(Bucket=BUCKET)
        folder = Folder(f"s3://{BUCKET}/m", options)
        folder.save(weights(), shard_size=5000)
        assert_weights(folder.load(), weights())


def test_an_archived_neighbour_does_not_block_a_remove(moto, tmp_path):
    folder = Folder(f"s3://{BUCKET}/{tmp_path.name}", moto.options)
    folder.save(weights())
    moto.client.put_object(Bucket=BUCKET, Key=f"{tmp_path.name}/train.log", Body=b"x", StorageClass="GLACIER")
    folder.remove()
    assert folder.names() == ["train.log"]
