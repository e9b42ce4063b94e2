from pathlib import Path

import pytest

import modelstow
from modelstow._plugins.choice import split_scheme
from modelstow.testing import StoreContract
from modelstow_plugins.storage.local.store import path_of
from tests.support.models import assert_weights, weights


class TestContract(StoreContract):
    @pytest.fixture(params=[str, Path.as_uri])
    def url(self, request, tmp_path):
        return request.param(tmp_path / "a b")


@pytest.mark.parametrize("name", ["m #1?[a] é", "100%25", "a::b", "x.json"])
def test_every_spelling_means_the_same_folder(tmp_path, monkeypatch, name):
    (folder := tmp_path / name).mkdir()
    modelstow.save(weights(), folder)
    assert (folder / "model.json").is_file()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    uri = folder.as_uri()
    spellings = [name, f"./{name}/", f"~/{name}", Path("~", name), uri, f"{uri}/model.json"]
    spellings += [uri.replace("file://", "FILE://localhost"), uri.replace(tmp_path.as_uri(), "file://.")]
    for spelling in spellings:
        assert_weights(modelstow.load(spelling), weights())


@pytest.mark.parametrize(
    ("url", "path"),
    [
        (r"C:\m\model.json", r"C:\m\model.json"),
        ("c://m", "c://m"),
        ("file:///C:/m%20n/model.json", "C:/m n/model.json"),
        ("file://C:/m", "C:/m"),
        ("file://server/share/m", "//server/share/m"),
    ],
)
def test_windows_paths(url, path):
    assert (split_scheme(url)[0], path_of(url, windows=True)) == ("file", path)


def test_shards_may_be_links(tmp_path):
    modelstow.save(weights(), tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for file in (tmp_path / "blobs").iterdir():
        (tmp_path / "snapshot" / file.name).symlink_to(file)
    assert_weights(modelstow.load(tmp_path / "snapshot", mmap=True), weights())
    modelstow.remove(tmp_path / "snapshot")
    assert_weights(modelstow.load(tmp_path / "blobs"), weights())
