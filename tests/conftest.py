import os
import shutil
import threading
import uuid

import pytest
from hypothesis import settings

import modelstow
from tests.support import servers
from tests.support.scripted import scripted
from tests.support.stores import DictStore, Folder
from tests.support.strict_gcs import StrictGcs

for _name in list(os.environ):
    ours = _name.startswith("MODELSTOW_") and not _name.startswith(
        ("MODELSTOW_TEST", "MODELSTOW_LIBTENSORFLOW")
    )
    if ours or _name.startswith(("AWS_", "AZURE_", "GOOGLE_", "HF_", "STORAGE_EMULATOR")):
        del os.environ[_name]
os.environ.update(servers.CLOUD_ENVIRONMENT, no_proxy="127.0.0.1,localhost")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("MODELSTOW_TEST_EXAMPLES", "150")),
)
settings.load_profile("seeded")

_WRITABLE = ["local", "memory", "s3", "gs", "fsspec", "minimal"]


@pytest.fixture(scope="session")
def nginx(tmp_path_factory):
    with servers.nginx(tmp_path_factory.mktemp("nginx")) as server:
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with servers.minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def minio_tls(tmp_path_factory):
    with servers.minio(tmp_path_factory.mktemp("minio"), tls=True) as server:
        yield server


@pytest.fixture(scope="session")
def moto():
    with servers.moto() as server:
        yield server


@pytest.fixture(scope="session")
def s3(request):
    return request.getfixturevalue("minio" if shutil.which("minio") else "moto")


@pytest.fixture(scope="session")
def gcs():
    with servers.gcs_emulator() as server:
        yield server


@pytest.fixture
def server():
    with scripted() as running:
        yield running


@pytest.fixture
def register(request):
    def add(scheme, open):
        request.addfinalizer(modelstow.register(modelstow.Backend(schemes=(scheme,), open=open)))

    return add


@pytest.fixture
def make_folder(request, tmp_path, register):
    def make(kind):
        name = uuid.uuid4().hex
        if kind in ("s3", "gs"):
            running = request.getfixturevalue("s3" if kind == "s3" else "gcs")
            return Folder(f"{kind}://{servers.BUCKET}/{name}", running.options)
        if kind in ("minio", "moto"):
            return Folder(f"s3://{servers.BUCKET}/{name}", request.getfixturevalue(kind).options)
        if kind == "strict gs":
            make("gs")  # Skips or fails without the extra.
            return Folder(f"gs://b/{name}", StrictGcs(request.getfixturevalue("server")).options)
        if kind == "http":
            running = request.getfixturevalue("nginx")
            return Folder(str(running.root / name), readable_at=f"{running.url}/{name}/")
        if kind == "minimal":
            objects = {}
            register(f"kv{name}", lambda url: DictStore(objects))
            return Folder(f"kv{name}://models")
        (tmp_path / name).mkdir()
        return Folder(
            {"local": f"{tmp_path}/", "memory": "memory://", "fsspec": f"local://{tmp_path}/"}[kind] + name
        )

    return make


@pytest.fixture(params=_WRITABLE)
def folder(request, make_folder):
    """An empty folder on each backend that can be written."""
    return make_folder(request.param)


@pytest.fixture(params=["local", "memory", "fsspec", "minio", "moto", "strict gs"])
def enforcing(request, make_folder):
    """An empty folder on each backend that enforces conditions."""
    return make_folder(request.param)


@pytest.fixture(params=[*_WRITABLE, "http"])
def hosted(request, make_folder):
    """An empty folder on each backend that can be read."""
    return make_folder(request.param)


@pytest.fixture
def before(monkeypatch):
    """`before(folder, methods, act)` calls `act(url)` ahead of those methods of the folder's Store."""

    def hook(folder, methods, act):
        kind, acting = type(folder.store), threading.local()

        def wrap(method):
            def call(self, url, *arguments):
                if not vars(acting):  # What `act` itself does is not hooked.
                    acting.now = True
                    try:
                        act(url)
                    finally:
                        del acting.now
                return method(self, url, *arguments)

            return call

        for name in methods.split():
            if hasattr(kind, name):
                monkeypatch.setattr(kind, name, wrap(getattr(kind, name)))

    return hook


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("modelstow._stored.changing.announcing._PATIENCE", 0.05)
    monkeypatch.setattr("modelstow._storage.retries._FIRST_PAUSE", 0.001)
