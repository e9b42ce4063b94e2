"""Servers that limit connections or requests, and the limits of our own process."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

import modelstow
from tests.support.models import assert_weights, own_files, weights
from tests.support.needs import require_module
from tests.support.processes import python
from tests.support.scripted import scripted

SMALL = weights(count=6, size=50_000)


@pytest.fixture
def _far_away(monkeypatch):
    """A load then starts with all its connections."""
    monkeypatch.setattr("modelstow._storage.storage._DISTANT_LATENCY", 0)


def refusals(nginx, name):
    return sum(f"/{name}/" in line and " 503 " in line for line in nginx.log.read_text().splitlines())


@pytest.mark.usefixtures("_far_away")
@pytest.mark.parametrize("limit", ["limit_conn", "limit_req"])
def test_nginx_with_a_limit(nginx, tmp_path, limit):
    values = weights(count=4, size=2_500_000)
    modelstow.save(values, nginx.root / tmp_path.name)
    assert_weights(modelstow.load(f"{nginx.url}/{limit}/{tmp_path.name}/"), values)
    assert 0 < refusals(nginx, tmp_path.name) < 150


def test_many_loads_share_the_connections_that_nginx_allows(nginx, tmp_path):
    values, url = weights(count=1, size=1_500_000), f"{nginx.url}/limit_conn/{tmp_path.name}/"
    modelstow.save(values, nginx.root / tmp_path.name)
    with ThreadPoolExecutor(16) as pool:
        for model in pool.map(lambda _: modelstow.load(url, storage_options={"retries": 2}), range(16)):
            assert_weights(model, values)
    assert refusals(nginx, tmp_path.name)


class Crowd:
    """Counts the requests that a server is answering."""

    def __init__(self):
        self.now = self.most = 0
        self._lock = threading.Lock()

    @contextmanager
    def joined(self):
        with self._lock:
            self.now += 1
            self.most = max(self.most, self.now)
        yield
        with self._lock:
            self.now -= 1

    def serve_slowly(self, request):
        with self.joined():
            time.sleep(0.05)
        request.serve()


@pytest.fixture(params=["http", "s3", "gs"])
def address(request, server, tmp_path):
    require_module({"http": "urllib3", "s3": "boto3", "gs": "gcsfs"}[request.param])
    server.files = own_files(SMALL, tmp_path / "m", 50_000)
    return lambda **options: server.address(request.param, **options)


@pytest.mark.parametrize("connections", [1, 3])
def test_connections_is_a_ceiling(server, address, connections):
    crowd, (url, options) = Crowd(), address(connections=connections)
    server.on("", crowd.serve_slowly)
    assert_weights(modelstow.load(url, storage_options=options), SMALL)
    assert crowd.most == connections


def test_every_scheme_takes_connections(folder):
    options = {**folder.options["storage_options"], "connections": 2}
    modelstow.save(SMALL, folder.url, storage_options=options)
    assert_weights(modelstow.load(folder.url, storage_options=options), SMALL)
    for wrong in (0, "2", 1.5, True):
        with pytest.raises(modelstow.UsageError, match="connections must be"):
            modelstow.load(folder.url, storage_options={**options, "connections": wrong})


@pytest.mark.parametrize("hangs_up", [False, True])
def test_a_refusal_is_free_while_other_requests_advance(server, address, hangs_up):
    def one_at_a_time(request):
        if not place.acquire(blocking=False):
            request.close_connection = hangs_up
            return None if hangs_up else request.reply(429)
        time.sleep(0.02)
        place.release()
        return request.serve()

    place, (url, options) = threading.Lock(), address(retries=0)
    server.on("", one_at_a_time)
    assert_weights(modelstow.load(url, storage_options=options), SMALL)


def test_five_seconds_of_refusals_are_outlasted_politely(server, tmp_path):
    server.files, until = own_files(SMALL, tmp_path, 50_000), time.monotonic() + 5
    server.on("shard", lambda request: request.reply(503) if time.monotonic() < until else request.serve())
    assert_weights(modelstow.load(server.url), SMALL)
    assert len(server.asked("shard")) < 2 * len(server.files) + 5


def test_the_wait_in_a_ratelimit_header(server, tmp_path):
    server.files, began = own_files(SMALL, tmp_path, 1 << 20), time.monotonic()
    server.on("json", lambda request: request.reply(429, headers={"RateLimit": '"api";r=0;t=1'}), 1)
    modelstow.load(f"{server.url}/model.json")
    assert time.monotonic() - began >= 1


FEW_FILES = """
import os, resource, sys, modelstow
from concurrent.futures import ThreadPoolExecutor
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
scheme, most = sys.argv[1], 0

def load(endpoint):
    options = {"retries": 0, **({"endpoint_url": endpoint, "anon": True} if scheme == "s3" else {})}
    def count(done, total):
        global most
        most = max(most, len(os.listdir("/dev/fd")))
    url = "s3://bucket/m/" if scheme == "s3" else endpoint + "/"
    modelstow.load(url, storage_options=options, progress=count)

for endpoint in sys.argv[2:]:
    load(endpoint)
with ThreadPoolExecutor(15) as pool:
    list(pool.map(load, sys.argv[2:] * 3))
print(most)
"""


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_all_calls_and_idle_sockets_fit_256_files(tmp_path, scheme):
    require_module({"http": "urllib3", "s3": "boto3"}[scheme])
    files = own_files(weights(count=1, size=70_000), tmp_path, 4000)
    with ExitStack() as stack:
        servers = [stack.enter_context(scripted()) for _ in range(5)]
        for server in servers:
            server.files = files
            server.on(
                "", lambda request: (time.sleep(0.2 if "shard" in request.name else 0.02), request.serve())
            )
        most_open = int(python(FEW_FILES, scheme, *(server.url for server in servers)))
    assert 32 < most_open < 200
