import base64
import gzip
import itertools
import json
import os
import select
import socket
import sys
from contextlib import nullcontext
from urllib.parse import urlsplit

import pytest
import urllib3
from click.testing import CliRunner

import modelstow
from modelstow._cli import main
from modelstow.testing import IOHandlerContract, StoreContract
from modelstow_plugins.storage.http import urls
from tests.support.models import assert_weights, foreign_files, own_files, weights, write_files
from tests.support.processes import python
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
    assert server.asked("shard")[0].path == shard.format("group1-shard1of1.bin")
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


def serve_exactly(server, paths, urls, manifest_at="/m/model.json"):
    """Serve a model whose manifest has `paths`, with its shards at `urls` and nowhere else."""
    *shards, manifest = foreign_files(weights(), 12_000 // len(paths)).values()
    document = json.loads(manifest)
    document["weightsManifest"][0]["paths"] = paths
    files = {**dict(zip(urls, shards, strict=True)), manifest_at: json.dumps(document).encode()}
    server.on(
        "",
        lambda request: (
            request.reply(200, files[request.path]) if request.path in files else request.reply(403)
        ),
    )
    return server.url + manifest_at


@pytest.mark.parametrize(
    ("paths", "urls", "manifest_at"),
    [
        (["a?sig=1/x//y", "s/b?sig=2"], ["/m/a?sig=1/x//y", "/m/s/b?sig=2"], "/m/model.json"),
        (["a?sig=1", "b"], ["/m/a?sig=1", "/m/b?sig=0"], "/m/model.json?sig=0"),
        (["net%2Fw.bin"], ["/o/net%2Fw.bin?alt=media"], "/o/net%2Fmodel.json?alt=media"),
        (["net%2Fw?alt=media&token=1"], ["/o/net%2Fw?alt=media&token=1"], "/o/net%2Fmodel.json?token=0"),
    ],
)
def test_paths_with_a_query_or_a_folder_of_their_own(server, paths, urls, manifest_at):
    assert_weights(modelstow.load(serve_exactly(server, paths, urls, manifest_at)), weights())


def test_signed_paths_that_were_sorted_as_text_are_refused(server):
    paths = sorted(f"group1-shard{number}of12.bin?sig=secret{number}" for number in range(1, 13))
    with pytest.raises(modelstow.CorruptModelError, match="numeric order") as caught:
        modelstow.load(serve_exactly(server, paths, [f"/m/{path}" for path in paths]))
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("path", ["..?x=1", "../a?x=1", "a?x=1/../../b"])
def test_a_query_does_not_lead_outside_the_folder(server, path):
    with pytest.raises(modelstow.CorruptModelError, match="leads outside"):
        modelstow.load(serve_exactly(server, [path], ["/"]))


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(("count", "works"), [(20, True), (21, False)])
def test_as_many_redirects_as_a_browser_follows(server, count, works):
    server.on("json", lambda request: request.reply(302, headers={"Location": "model.json"}), count)
    with nullcontext() if works else pytest.raises(modelstow.StorageError, match="more than 20 times"):
        assert_weights(modelstow.load(f"{server.url}/model.json"), weights())


def test_a_cookie_lasts_for_its_redirects_and_stays_at_its_origin(server, files):
    def log_in(request):
        if request.headers["Cookie"] == "session=1":
            return request.reply(302, headers={"Location": f"{other.url}/model.json"})
        return request.reply(302, headers={"Location": "model.json", "Set-Cookie": "session=1; Path=/"})

    with scripted() as other:
        other.files = files
        server.on("json", log_in)
        assert_weights(modelstow.load(f"{server.url}/model.json"), weights())
    assert {request.headers["Cookie"] for request in (*other.requests, *server.asked("shard"))} == {None}


@pytest.mark.parametrize(("status", "follows"), [(307, True), (308, True), (302, False)])
def test_a_save_follows_only_redirects_that_keep_its_body(server, status, follows):
    server.on("old", lambda request: request.reply(status, headers={"Location": "/new"}))
    server.on("new", lambda request: request.reply(201))
    with nullcontext() if follows else pytest.raises(modelstow.StorageError, match="302"):
        modelstow.save(weights(), f"{server.url}/old")
        assert_weights(modelstow.from_files(uploaded_files(*server.asked("new"))), weights())


@pytest.mark.parametrize("expires", [False, True])
def test_ranges_go_straight_to_where_a_redirect_led(server, tmp_path, monkeypatch, expires):
    def resolve(request):
        request.reply(302, headers={"Location": f"{cdn.url}/{request.name}?n={next(numbers)}"})

    def serve_once(request):
        is_spent = spent.setdefault(request.path, request) is not request
        request.reply(403) if expires and is_spent else request.serve()

    monkeypatch.setattr("modelstow._storage.storage._DISTANT_LATENCY", 0)
    values, numbers, spent = weights(size=400_000), itertools.count(), {}
    with scripted() as cdn:
        cdn.files = own_files(values, tmp_path, 1 << 30)
        cdn.on("", serve_once)
        server.on("", resolve)
        assert_weights(modelstow.load(f"{server.url}/model.json"), values)
    assert len(cdn.asked("shard")) > 5
    assert expires or len(server.asked("shard")) <= 2


@pytest.mark.usefixtures("files", "quick_retries")
@pytest.mark.parametrize("status", [520, 522, 524])
def test_cloudflares_statuses_are_retried(server, status):
    server.on("", lambda request: request.reply(status), 1)
    assert_weights(modelstow.load(f"{server.url}/"), weights())


@pytest.mark.usefixtures("files")
def test_a_range_of_addresses_in_no_proxy_and_a_socks_proxy(server, monkeypatch):
    monkeypatch.setenv("http_proxy", "socks5://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "example.com, 127.0.0.0/8")
    assert_weights(modelstow.load(f"{server.url}/"), weights())
    monkeypatch.setenv("no_proxy", "10.0.0.0/8")
    with pytest.raises(modelstow.StorageError, match="a socks5 proxy is not supported"):
        modelstow.load(f"{server.url}/")


def test_loads_do_not_depend_on_a_private_part_of_urllib3(nginx, monkeypatch):
    class Opaque:
        def __init__(self, wrapped):
            self._wrapped = wrapped

        def __getattr__(self, name):
            return getattr(self._wrapped, name)

    def wrap(response, body, *arguments, **options):
        initialize(response, Opaque(body), *arguments, **options)

    initialize = urllib3.HTTPResponse.__init__
    monkeypatch.setattr(urllib3.HTTPResponse, "__init__", wrap)
    modelstow.save(weights(size=300_000), nginx.root / "opaque")
    assert_weights(modelstow.load(f"{nginx.url}/opaque/"), weights(size=300_000))


@pytest.mark.parametrize("name", ["model.json", "group1-shard1of1.bin"])
@pytest.mark.parametrize("ours", [True, False])
def test_a_file_that_is_still_gzipped(server, files, name, ours):
    server.files = files if ours else foreign_files(weights(), 1 << 20)
    server.files[name] = gzip.compress(server.files[name])
    with pytest.raises(modelstow.CorruptModelError, match=f"{name}: it is compressed with gzip"):
        modelstow.load(f"{server.url}/")


def test_the_signature_in_a_path_is_not_printed(server):
    url = serve_exactly(server, ["w.bin?sig=secret"], ["/m/w.bin?sig=secret"])
    printed = CliRunner().invoke(main, ["inspect", url, "--json"]).output
    assert ("w.bin" in printed, "secret" in printed) == (True, False)


@pytest.mark.skipif(sys.platform == "win32", reason="its certificates are not in files")
def test_a_python_without_certificates_uses_certifi(nginx, tmp_path):
    code = """
    import ssl, sys, modelstow
    ssl.get_default_verify_paths = lambda: ssl.DefaultVerifyPaths(*[None] * 6)
    print(len(modelstow.load(sys.argv[1]).weights))
    """
    (tmp_path / "certifi.py").write_text(f"def where(): return {nginx.authority!r}")
    write_files(nginx.root / "certifi", foreign_files(weights()))
    environment = {
        name: value for name, value in os.environ.items() if "CA_BUNDLE" not in name and "CERT" not in name
    }
    assert python(code, f"{nginx.tls_url}/certifi/", env=environment | {"PYTHONPATH": str(tmp_path)}) == "3\n"
