import shutil

import fsspec
import pytest
from fsspec.asyn import AsyncFileSystem
from fsspec.implementations.memory import MemoryFileSystem

import modelstow
from modelstow.testing import StoreContract
from tests.support import servers
from tests.support.models import assert_weights, foreign_files, mixed, weights
from tests.support.needs import require_module
from tests.support.stores import WRITES, Folder, watch


@pytest.fixture(scope="module")
def sftp():
    with servers.sftp() as server:
        yield server


class TestLocalContract(StoreContract):
    @pytest.fixture
    def url(self, tmp_path):
        return f"local://{tmp_path}/root"


class TestSftpContract(StoreContract):
    @pytest.fixture
    def url(self, sftp, tmp_path):
        return f"{sftp.url}{tmp_path}/root"

    @pytest.fixture
    def storage_options(self, sftp):
        return sftp.options


def test_a_password_in_the_url_shows_in_no_result(sftp, tmp_path):
    url, options = f"{sftp.url}{tmp_path}", {"storage_options": sftp.options}
    results = [
        modelstow.save(weights(), url, **options),
        modelstow.list_models(url, **options),
        modelstow.remove(url, **options),
    ]
    assert "model.json" in repr(results)
    assert servers.SECRET not in repr(results)


@pytest.mark.parametrize("kind", ["zip", "tar"])
@pytest.mark.parametrize(
    ("inside", "name"), [("m #1[a] é", "m #1[a] é"), ("m", "m/model.json"), ("", "model.json"), ("", "")]
)
def test_archives(tmp_path, kind, inside, name):
    for seed in (1, 2):
        modelstow.save(mixed(seed), tmp_path / "tree" / inside, shard_size=5000)
        archive = shutil.make_archive(tmp_path / "packed", kind, tmp_path / "tree", inside or None)
        if kind == "tar" and not inside:
            pytest.skip("make_archive puts ./ before these names")
        url = f"{kind}://{name}::file://{archive}"
        assert_weights(modelstow.load(url), mixed(seed))
        assert_weights(modelstow.load(url, weights="ids"), {"ids": mixed(seed)["ids"]})
    (found,) = modelstow.list_models(f"{kind}://::file://{archive}")
    assert modelstow.verify(found).checksummed
    with pytest.raises(modelstow.UsageError, match="archive cannot be changed"):
        modelstow.save(weights(), url)


def test_an_archive_on_a_web_server(nginx, tmp_path):
    modelstow.save(mixed(), tmp_path / "m")
    shutil.make_archive(nginx.root / "packed", "zip", tmp_path)
    require_module("aiohttp")
    assert_weights(modelstow.load(f"zip://m::{nginx.url}/packed.zip"), mixed())


def test_a_filesystem_that_cannot_replace_a_file_refuses_to_overwrite():
    class Unknown(MemoryFileSystem):
        protocol = "unknownfs"

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("unknownfs://"))

    fsspec.register_implementation("unknownfs", Unknown, clobber=True)
    first = modelstow.save(weights(1), "unknownfs://m[1]")
    with pytest.raises(modelstow.TargetExistsError, match="cannot replace it in one step"):
        modelstow.save(weights(2), "unknownfs://m[1]")
    assert_weights(modelstow.load("unknownfs://m[1]"), weights(1))
    assert Unknown().find("/m[1]") == [f"/m[1]/{name}" for name in (*first.shards, "model.json")]


def test_ftp_refuses_an_overwrite_before_any_shard_is_sent(tmp_path, before):
    with servers.ftp(tmp_path) as url:
        folder = Folder(f"{url}/m")
        folder.save(weights(1))
        written = watch(before, folder, WRITES)
        with pytest.raises(modelstow.TargetExistsError, match="cannot replace it in one step"):
            folder.save(weights(2))
        assert written == []
        folder.delete("missing.bin")
        assert_weights(folder.load(), weights(1))


def test_an_object_store_is_asked_for_just_the_bytes_that_are_wanted():
    class Objects(AsyncFileSystem):
        protocol = "objects"

        async def _info(self, path, **options):
            if path not in files:
                raise FileNotFoundError(path)
            return {
                "type": "file",
                "size": 10 if path.endswith("json") else len(files[path]),
            }  # An older size.

        async def _cat_file(self, path, start=None, end=None, **options):
            sizes.append(len(files[path][start:end]))
            return files[path][start:end]

    values, sizes = weights(size=100_000), []
    files = {f"m/{name}": data for name, data in foreign_files(values, 4 << 20).items()}
    fsspec.register_implementation("objects", Objects, clobber=True)
    assert_weights(modelstow.load("objects://m/model.json", weights="w1"), {"w1": values["w1"]})
    assert 400_000 < sum(sizes) < 410_000
