import logging
import traceback
from pathlib import Path

import pytest
from click.testing import CliRunner

import modelstow
from modelstow._cli import main
from modelstow._verbs.load import load_aligned
from modelstow.plugin import redact
from tests.support.models import assert_weights, legacy_files, own_files, weights
from tests.support.needs import require_module
from tests.support.scripted import scripted
from tests.support.servers import free_port

pytestmark = pytest.mark.usefixtures("quick_retries")
SECRET = "hunter2" + "hunter2"


def everything_about(error):
    chain = []
    while error is not None:
        chain.append(f"{error!r} {error.args} {vars(error)} {''.join(traceback.format_exception(error))}")
        error = error.__cause__ or error.__context__
    return " ".join(chain)


FAULTS = {
    "403": lambda r: r.reply(403, f"<Error><Code>No</Code><Message>{SECRET}</Message></Error>".encode()),
    "500": lambda r: r.reply(500, f'{{"error": {{"message": "{SECRET}"}}}}'.encode()),
    "cut": lambda r: r.reply(200, b"12345", keep=0),
    "garbage": lambda r: (r.wfile.write(f"{r.path}\r\n\r\n".encode()), setattr(r, "close_connection", True)),
    "bad header": lambda r: r.reply(404, headers={"A": "1\r\nno colon here"}),
    "loop": lambda r: r.reply(302, headers={"Location": r.path}),
    "wrong bytes": lambda r: r.reply(200, b"{}"),
}


@pytest.mark.parametrize("name", ["model.json", "shard"])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("scheme", ["http", "s3", "gs"])
def test_no_failure_shows_a_secret(server, tmp_path, caplog, scheme, fault, name):
    require_module({"http": "urllib3", "s3": "boto3", "gs": "gcsfs"}[scheme])
    caplog.set_level(logging.DEBUG)
    server.files = own_files(weights(), tmp_path)
    server.on(name, FAULTS[fault])
    url, options = {
        "http": (
            f"{server.url}/model.json?sig={SECRET}".replace("//", f"//me:{SECRET}@"),
            {"headers": {"X-Key": SECRET}},
        ),
        "s3": server.address("s3", anon=False, key="id", secret=SECRET, token=SECRET),
        "gs": server.address("gs", anon=False, token=SECRET),
    }[scheme]
    with pytest.raises(modelstow.ModelstowError) as caught:
        modelstow.load(url, storage_options=options)
    assert SECRET in str(server.requests[0].headers)
    assert SECRET not in everything_about(caught.value) + caplog.text


def test_no_success_shows_a_secret(server, tmp_path, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    server.files = own_files(weights(), tmp_path / "m")
    server.on("upload", lambda request: request.reply(200))
    url = f"{server.url}/model.json?{SECRET}".replace("//", f"//{SECRET}@")
    model = modelstow.load(url, progress=True, cache=tmp_path / "cache")
    results = [
        model,
        modelstow.inspect(url),
        modelstow.get_handler(url),
        modelstow.copy(url, tmp_path / "copy"),
    ]
    results.append(modelstow.save(model, url.replace("model.json", "upload")))
    commands = [
        ["inspect", url],
        ["inspect", url, "--json"],
        ["verify", url],
        ["inspect", url, url],
        ["list", url],
        [url],
    ]
    printed = "".join(CliRunner().invoke(main, command).output for command in commands)
    files = b"".join(bytes(file) + file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert SECRET not in f"{results!r} {caplog.text} {capsys.readouterr()} {printed} {files}"


def test_a_refused_connection_and_a_bad_header_show_no_secret():
    url = f"http://127.0.0.1:{free_port()}/m.json?sig={SECRET}"
    for options in (
        {},
        {"headers": {"Authorization": f"{SECRET}\r\nX: 1"}},
        {"proxy": f"http://me:{SECRET}@127.0.0.1:{free_port()}"},
    ):
        with pytest.raises(modelstow.ModelstowError, match=r"m\.json") as caught:
            modelstow.load(url, storage_options=options)
        assert SECRET not in everything_about(caught.value)


def test_a_plugins_error_is_scrubbed_and_otherwise_chained(register):
    class Leaky:
        def __init__(self, url, password=""):
            self.password = password

        def read(self, url):
            raise RuntimeError(f"no login with {self.password} at {url}")

    register("leaky", Leaky)
    with pytest.raises(modelstow.StorageError, match="RuntimeError: no login") as caught:
        modelstow.load(f"leaky://me:{SECRET}1@host/m", storage_options={"password": SECRET})
    assert SECRET not in everything_about(caught.value)
    with pytest.raises(modelstow.StorageError) as caught:
        modelstow.load("leaky://host/m")
    assert isinstance(caught.value.__cause__, RuntimeError)


@pytest.mark.parametrize("way", ["redirect", "converter", "prefix"])
def test_headers_go_to_the_models_own_origin_only(server, tmp_path, way):
    with scripted() as other:
        server.files = other.files = own_files(weights(), tmp_path)
        server.on(
            "shard", lambda request: request.reply(302, headers={"Location": f"{other.url}/{request.name}"})
        )
        options = {
            "redirect": {},
            "converter": {"weight_url_converter": lambda path: f"{other.url}/{path}"},
            "prefix": {"weight_path_prefix": f"{other.url}/"},
        }[way]
        url = server.url.replace("//", "//me:pw@")
        assert_weights(
            modelstow.load(url, storage_options={"headers": {"X-Key": SECRET}}, **options), weights()
        )
    assert all(
        request.headers["X-Key"] == SECRET and request.headers["Authorization"] for request in server.requests
    )
    assert [(r.headers["X-Key"], r.headers["Authorization"]) for r in other.requests] == [(None, None)] * 3


@pytest.mark.parametrize(
    "url", ["s3://id:{0}/{0}@bucket/m", "http://me:{0}/{0}@127.0.0.1:1/m", "127.0.0.1:1/m.json?sig={0}"]
)
def test_a_mistyped_url_shows_no_secret(url):
    with pytest.raises(modelstow.ModelstowError) as caught:
        modelstow.load(url.format(SECRET))
    assert SECRET not in everything_about(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "http://host:8080/@scope/m",
        "http://[::1]:80/a@1/m",
        "file://C:/a@b",
        "s3://b/m #1?[a] é@",
        "s3://b/v:1@a.b",
        "/m/12:30@home/m",
    ],
)
def test_redaction_leaves_ordinary_urls_alone(url):
    assert redact(url) == url


@pytest.mark.parametrize(
    "slip", [Path, " {}".format, '"{}"'.format, "'{}'".format, "<{}>".format, "{}\n".format]
)
def test_an_ordinary_slip_shows_no_secret(slip, caplog):
    caplog.set_level(logging.DEBUG, "modelstow")
    for url in (f"http://me:{SECRET}@127.0.0.1:1/m.json", f"http://127.0.0.1:1/m.json?sig={SECRET}"):
        with pytest.raises(modelstow.ModelstowError) as caught:
            modelstow.load(slip(url))
        assert SECRET not in everything_about(caught.value) + caplog.text


@pytest.mark.parametrize(
    "url", ["me:{}@127.0.0.1:1/m.json", "//me:{}@127.0.0.1:1/m.json", "http//me:{}@127.0.0.1:1/m.json"]
)
def test_a_url_without_its_scheme_shows_no_password(url):
    with pytest.raises(modelstow.ModelstowError) as caught:
        modelstow.load(url.format(SECRET))
    printed = CliRunner().invoke(main, ["inspect", "a", url.format(SECRET)]).output
    assert SECRET not in everything_about(caught.value) + printed


@pytest.mark.parametrize(
    "options",
    [{"endpoint_url": f"me:{SECRET}@127.0.0.1:1"}, {"key": "id", "secret": "s", "token": f"{SECRET}\nx"}],
    ids=["endpoint", "token"],
)
def test_a_mistyped_option_shows_no_secret(options):
    require_module("boto3")
    with pytest.raises(modelstow.ModelstowError) as caught:
        modelstow.load("s3://bucket/m", storage_options={"endpoint_url": "http://127.0.0.1:1", **options})
    assert SECRET not in everything_about(caught.value)


@pytest.mark.parametrize("way", ["prefix", "manifest"])
def test_a_query_stays_at_its_origin(server, way):
    with scripted() as other:
        server.files = other.files = legacy_files()
        url = f"{server.url}/tensorflowjs_model.pb?sig={SECRET}"
        if way == "prefix":
            modelstow.load(url, weight_path_prefix=f"{other.url}/")
        else:
            load_aligned(url, f"{other.url}/weights_manifest.json")
    assert other.asked("shard")
    assert not any(SECRET in request.path for request in other.requests)
