import base64
import select
import socket
from urllib.parse import urlsplit

import pytest

import modelstow
from modelstow.testing import IOHandlerContract, StoreContract
from modelstow_plugins.storage.http import urls
from tests.support.models import assert_weights, foreign_files, own_files, weights, write_files
from tests.support.scripted import scripted, uploaded_files


class TestStoreContract(StoreContract):
    @pytest.fixture(params=["", "/gzip", "/noranges"])
    def url(self, request, nginx, tmp_path):
        return f"{nginx.url}{request.param}/{tmp_path.name}/"

    @pytest.fixture
    def put(self, nginx, tmp_path):
        return lambda path, data: write_files(nginx.root / tmp_path.name, {path: data})


class TestHandlerContract(IOHandlerContract):
    @pytest.fixture
    def url(self, server):
        def receive(request):
            server.files = uploaded_files(request)
            request.reply(201)

        server.on(
            "^upload$", lambda request: receive(request) if request.command == "POST" else request.serve()
        )
        return f"{server.url}/upload"

    @pytest.fixture
    def get(self, server):
        return lambda: modelstow.load(f"{server.url}/")


@pytest.fixture
def files(server, tmp_path):
    server.files = own_files(weights(), tmp_path / "made", 1 << 20)
    return server.files


def test_a_save_is_tfjs_multipart_post(server):
    server.on("", lambda request: request.reply(201, b"thanks"))
    result = modelstow.save(weights(), f"{server.url}/up?v=1", storage_options={"headers": {"X-Key": "k"}})
    (request,) = server.requests
    assert (request.command, request.path, request.headers["X-Key"]) == ("POST", "/up?v=1", "k")
    assert list(uploaded_files(request)) == ["model.json", "model.weights.bin"]
    assert_weights(modelstow.from_files(uploaded_files(request)), weights())
    assert (result.response.status, result.response.body) == (201, b"thanks")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("model", "options", "shard"),
    [
        ("/a/model.json?sig=x/y%2Fz%2f+[1]|&e=", {}, "/a/{}?sig=x/y%2Fz%2f+[1]|&e="),
        ("/o/dir%2Fmodel.json?alt=media&token=t", {}, "/o/dir%2F{}?alt=media&token=t"),
        ("/a%20b/c?q#fragment", {}, "/a%20b/c/{}?q"),
        ("/é b/", {}, "/%C3%A9%20b/{}"),
        ("/hub/1", {"storage_options": {"from_tfhub": True}}, "/hub/1/{}?tfjs-format=file"),
        ("/a/model.json?q", {"weight_path_prefix": "{}/cdn/"}, "/cdn/{}?q"),
        ("/a/model.json?q", {"weight_url_converter": "{}/x/{{}}?own"}, "/x/{}?own"),
    ],
)
def test_shard_urls(server, model, options, shard):
    options = {
        name: value.format(server.url) if isinstance(value, str) else value for name, value in options.items()
    }
    if template := options.get("weight_url_converter"):
        options["weight_url_converter"] = template.format
    assert_weights(modelstow.load(server.url.upper() + model, **options), weights())
    assert server.requests[-1].path == shard.format("group1-shard1of1.bin")
    assert {request.command for request in server.requests} == {"GET"}


@pytest.mark.parametrize(
    "url", ["https://tfhub.dev/google/m/1", "https://www.kaggle.com/models/google/m/tfJs/v/1/"]
)
def test_the_hubs_rule(url):
    assert urls.normalize(url) == f"{url.rstrip('/')}/model.json?tfjs-format=file"


@pytest.mark.usefixtures("files")
def test_a_redirect_does_not_move_the_shards(server):
    server.on("^old", lambda request: request.reply(301, headers={"Location": "/new/model.json"}))
    modelstow.load(f"{server.url}/a/old.json")
    assert server.requests[-1].path.startswith("/a/group1")


def test_tls_is_verified_against_a_bundle(nginx, monkeypatch):
    write_files(nginx.root / "tls", foreign_files(weights(size=300_000), 1 << 20))
    url = f"{nginx.tls_url}/tls/"
    with pytest.raises(modelstow.StorageError, match="certificate is not trusted"):
        modelstow.load(url)
    assert_weights(modelstow.load(url, storage_options={"ca_bundle": nginx.authority}), weights(size=300_000))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", nginx.authority)
    assert modelstow.verify(url).stored_bytes == 3_600_000


def test_nginx_gzip(nginx):
    write_files(nginx.root / "zipped", foreign_files(weights()))
    options = {"headers": {"Accept-Encoding": "gzip"}}
    assert_weights(modelstow.load(f"{nginx.url}/gzip/zipped/", storage_options=options), weights())


def test_a_proxy_from_the_environment(server, files, monkeypatch):
    with scripted() as proxy:
        proxy.files = files
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//me:p%40ss@"))
        modelstow.load(f"{server.url}/?q")
        assert proxy.requests == []
        monkeypatch.setenv("no_proxy", "")
        assert_weights(modelstow.load(f"{server.url}/?q"), weights())
    assert proxy.requests[0].path == f"{server.url}/model.json?q"
    assert base64.b64decode(proxy.requests[0].headers["Proxy-Authorization"].split()[1]) == b"me:p@ss"


def test_tls_through_a_proxy(server, nginx):
    def tunnel(request):
        with socket.create_connection(("127.0.0.1", urlsplit(nginx.tls_url).port)) as upstream:
            request.reply(200, length=False)
            other = {upstream: request.connection, request.connection: upstream}
            while (ready := select.select(list(other), [], [], 2)[0]) and (data := ready[0].recv(1 << 16)):
                other[ready[0]].sendall(data)

    server.on("", tunnel)
    write_files(nginx.root / "tunnel", foreign_files(weights()))
    options = {"proxy": server.url, "ca_bundle": nginx.authority, "headers": {"X-Key": "k"}}
    assert_weights(modelstow.load(f"{nginx.tls_url}/tunnel/?q", storage_options=options), weights())
    assert {(request.command, request.headers["X-Key"]) for request in server.requests} == {("CONNECT", None)}


@pytest.mark.parametrize("url", ["http://", "http://127.0.0.1:x/m.json", "http://[/m.json"])
def test_an_invalid_url(url):
    with pytest.raises(modelstow.ModelstowError, match="http://"):
        modelstow.load(url)


def test_a_redirect_from_https_to_http_is_refused(nginx):
    modelstow.save(modelstow.ModelArtifacts(model_topology={}), nginx.root / "downgrade")
    path, options = "insecure/model.json?to=downgrade/model.json", {"ca_bundle": nginx.authority}
    assert modelstow.load(f"{nginx.url}/{path}").model_topology == {}
    with pytest.raises(modelstow.StorageError, match="from https to http, which is refused"):
        modelstow.load(f"{nginx.tls_url}/{path}", storage_options=options)
