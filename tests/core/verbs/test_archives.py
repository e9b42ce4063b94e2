"""Models in `.zip` and `.tar.gz` files."""

import asyncio
import gzip
import io
import json
import shutil
import tarfile
import threading
import zipfile

import pytest

import modelstow
from modelstow import CorruptModelError, ModelNotFoundError, TargetExistsError, UsageError
from modelstow._format import limits
from modelstow._storage.archives.packing import pack
from tests.support.models import assert_weights, foreign_files, legacy_files, mixed, weights, write_files
from tests.support.stores import DictStore

LABELS = json.dumps({"labels": ["cat", "dog"]}).encode()


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(files, mode="w:gz"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def below(folder, files):
    return {folder + name: data for name, data in files.items()}


PACKERS = {"m.zip": zipped, "m.tar.gz": tarred, "M.TGZ": tarred}
SHAPES = {
    "Teachable Machine": lambda files: {**files, "metadata.json": LABELS},
    "Kaggle": lambda files: below("./", files),
    "npm": lambda files: {
        "package/package.json": b"{}",
        "package/a.json": b"[1",
        **below("package/dist/", files),
    },
    "macOS": lambda files: {**below("m/", files), "__MACOSX/m/._model.json": b"\0\5\x16\7"},
    "absolute": lambda files: below("/home/me/m/", files),
    "Windows": lambda files: below("My model\\", files),
    "renamed": lambda files: {name.replace("model.json", "face.json"): data for name, data in files.items()},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", PACKERS)
def test_the_model_is_found_however_it_was_packed(tmp_path, name, shape):
    write_files(tmp_path, {name: PACKERS[name](SHAPES[shape](foreign_files(mixed())))})
    assert_weights(modelstow.load(tmp_path / name), mixed())


@pytest.mark.parametrize("name", ["m.zip", "m.tar.gz"])
def test_each_reading_verb_on_each_backend(hosted, tmp_path, name):
    hosted.put({name: PACKERS[name]({**foreign_files(mixed()), "metadata.json": LABELS})})
    url = f"{hosted.url.rstrip('/')}/{name}"
    assert_weights(modelstow.load(url, mmap=True, **hosted.options), mixed())
    assert list(modelstow.load(url, weights="w1", **hosted.options).weights) == ["w1"]
    assert len(modelstow.inspect(url, **hosted.options).weights) == len(mixed())
    result = modelstow.copy(url, tmp_path / "out", source_options=hosted.options["storage_options"])
    assert (result.carried, (tmp_path / "out/metadata.json").read_bytes()) == (("metadata.json",), LABELS)
    modelstow.verify(url, digest=modelstow.digest(tmp_path / "out"), **hosted.options)


def test_an_archive_is_known_by_its_content_too(server):
    files = foreign_files(weights())
    server.files |= {
        "download": tarred(files),
        "unzipped.tgz": tarred(files, "w"),
        "old.zip": zipped(legacy_files()),
    }
    assert_weights(modelstow.load(f"{server.url}/download?key=1"), weights())
    assert_weights(modelstow.load(f"{server.url}/unzipped.tgz"), weights())
    assert modelstow.load(f"{server.url}/old.zip").model_topology is not None


def test_several_models_are_listed_and_a_path_chooses_one(server):
    server.files["p.tgz"] = tarred(
        below("p/a/", foreign_files(weights(1))) | below("p/b/", foreign_files(weights(2)))
    )
    with pytest.raises(
        UsageError, match=r"2 models: 'p/a/model.json', 'p/b/model.json'.*'p.tgz/p/a/model.json'"
    ):
        modelstow.load(f"{server.url}/p.tgz")
    assert_weights(modelstow.load(f"{server.url}/p.tgz/p/a/model.json"), weights(1))
    assert_weights(modelstow.load(f"{server.url}/p.tgz/p/b?key=1"), weights(2))
    with pytest.raises(ModelNotFoundError, match=r"p.tgz/p/c: the archive has no such"):
        modelstow.load(f"{server.url}/p.tgz/p/c")


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


FILES = foreign_files(weights())
SHARDLESS = {"model.json": FILES["model.json"]}
SHARDS = {name: data for name, data in FILES.items() if name not in SHARDLESS}
BAD = {
    "cut zip": (zipped(FILES)[:-100], CorruptModelError, "damaged, cut short"),
    "cut tar": (tarred(FILES)[:-100], CorruptModelError, "damaged, cut short"),
    "a flipped bit in a zip": (flipped(zipped(FILES, zipfile.ZIP_STORED), 500), CorruptModelError, "CRC"),
    "a flipped bit in a tar": (flipped(gzip.compress(tarred(FILES, "w"), 0), 900), CorruptModelError, "CRC"),
    "empty": (b"", CorruptModelError, "it is empty"),
    "a login page": (b"<!doctype html><html>", CorruptModelError, "HTML page"),
    "no model": (zipped({"cat.jpg": b"1"}), ModelNotFoundError, "no model, but only 'cat.jpg'"),
    "no shards": (zipped(SHARDLESS), ModelNotFoundError, "m.zip/group1-shard1of3.bin"),
    "shards outside": (zipped(below("../", SHARDS) | SHARDLESS), ModelNotFoundError, "shard1of3"),
    "a damaged manifest": (
        zipped({"model.json": b"{"}),
        CorruptModelError,
        "m.zip/model.json: it is not valid",
    ),
    "a Keras model": (
        zipped({"keras_model.h5": b"1"}),
        CorruptModelError,
        "keras_model.h5: it is a Keras model",
    ),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_archive_is_named_with_its_fault(tmp_path, case):
    data, kind, cause = BAD[case]
    with pytest.raises(kind, match=cause) as raised:
        modelstow.load(write_files(tmp_path, {"m.zip": data}) / "m.zip")
    assert "m.zip" in str(raised.value)


def test_a_missing_archive_is_named_as_it_was_given(tmp_path):
    with pytest.raises(ModelNotFoundError, match=r"m\.zip: "):
        modelstow.load(tmp_path / "m.zip")


@pytest.mark.parametrize("packed", [zipped, tarred])
def test_limits_apply_to_what_is_unpacked(tmp_path, monkeypatch, packed):
    monkeypatch.setattr(limits, "UNSIZED_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 10)
    many = {str(number): b"" for number in range(10)}
    write_files(
        tmp_path, {"big.zip": packed({**FILES, "zeros": bytes(2 << 20)}), "many.zip": packed(FILES | many)}
    )
    for name, what in {"big.zip": "1,048,576 unpacked bytes", "many.zip": "10 files"}.items():
        with pytest.raises(CorruptModelError, match=f"{name}: it is past the limit of {what}"):
            modelstow.inspect(tmp_path / name)


def test_a_link_in_a_tar_leads_only_to_another_member(tmp_path):
    shard, *_ = FILES
    (tmp_path / "outside").write_bytes(FILES[shard])
    for number, target in enumerate(["../data/first", str(tmp_path / "outside")]):
        write_files(tmp_path / "t", {"data/first": FILES[shard], **below("m/", FILES)})
        (link := tmp_path / "t/m" / shard).unlink()
        link.symlink_to(target)
        with tarfile.open(tmp_path / f"{number}.tgz", "w:gz") as archive:
            archive.add(tmp_path / "t", ".")
    assert_weights(modelstow.load(tmp_path / "0.tgz"), weights())
    with pytest.raises(ModelNotFoundError):
        modelstow.load(tmp_path / "1.tgz")


def test_the_cache_fetches_an_archive_only_when_it_has_changed(server, tmp_path):
    def load(**options):
        server.requests.clear()
        return modelstow.load(f"{server.url}/m.zip", cache=tmp_path, **options)

    for seed in (1, 2):
        server.files["m.zip"] = zipped(foreign_files(weights(seed)))
        assert_weights(load(), weights(seed))
        assert_weights(load(), weights(seed))
        assert [request.headers["Range"] for request in server.requests] == ["bytes=0-255"]
        assert_weights(load(offline=True), weights(seed))


@pytest.mark.parametrize("name", ["m.zip", "m.tar.gz"])
def test_a_copy_writes_one_file_that_other_tools_unpack(folder, tmp_path, name):
    source = write_files(tmp_path / "source", {**foreign_files(mixed()), "metadata.json": LABELS})
    result = folder.copy(source, name)
    first = folder.get(name)
    assert (folder.names(), result.url, result.version) == (
        [name],
        f"{folder.url}/{name}",
        folder.inspect(name).version,
    )
    shutil.unpack_archive(write_files(tmp_path, {name: first}) / name, tmp_path / "unpacked")
    assert_weights(modelstow.load(tmp_path / "unpacked"), mixed())
    assert (tmp_path / "unpacked/metadata.json").read_bytes() == LABELS
    folder.copy(source, name)
    assert folder.get(name) == first


def test_an_archive_is_replaced_only_if_nothing_else_would_be_lost(tmp_path):
    archives = {
        "photos.zip": zipped({"cat.jpg": b"1"}),
        "labelled.zip": zipped({**FILES, "notes.txt": b"mine"}),
        "two.zip": zipped(below("a/", FILES) | below("b/", FILES)),
        "keras.zip": zipped({"model.h5": b"1"}),
        "odd.zip": zipped({**FILES, "../notes.txt": b"mine"}),
        "text.zip": b"not an archive",
    }
    for name, data in archives.items():
        with pytest.raises(TargetExistsError, match="choose another name"):
            modelstow.save(weights(1), write_files(tmp_path, {name: data}) / name)
        assert (tmp_path / name).read_bytes() == data

    (path := tmp_path / "m.zip").write_bytes(zipped(below("m/", FILES)))
    before = path.read_bytes()
    for write in (modelstow.save, modelstow.convert):
        with pytest.raises(UsageError, match="only some weights"):
            write(modelstow.load(path, weights="w0"), path)
        assert path.read_bytes() == before
    with pytest.raises(modelstow.ConflictError):
        modelstow.save(weights(1), path, overwrite=False)
    path.chmod(0o600)
    modelstow.save(weights(1), path)
    assert_weights(modelstow.load(path), weights(1))
    assert path.stat().st_mode & 0o777 == 0o600


def test_what_needs_a_folder_is_refused(tmp_path):
    modelstow.save(weights(), path := tmp_path / "m.zip")
    modelstow.save(weights(), tmp_path / "folder")
    calls = [
        lambda: modelstow.save(weights(1), path, label="v1"),
        lambda: modelstow.save(weights(1), path, keep_previous=True),
        lambda: modelstow.remove(path),
        lambda: modelstow.move(path, tmp_path / "moved"),
        lambda: modelstow.move(tmp_path / "folder", path),
    ]
    for call in calls:
        with pytest.raises(UsageError, match="an archive"):
            call()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["folder", "m.zip"]


@pytest.mark.parametrize("name", ["old.zip", "old.keras", "old.onnx"])
def test_a_folder_with_such_a_name_still_loads(hosted, name):
    hosted.put(below(f"{name}/", FILES))
    assert_weights(modelstow.load(f"{hosted.url.rstrip('/')}/{name}", **hosted.options), weights())


def test_a_save_that_is_cancelled_while_it_packs_writes_nothing(tmp_path, monkeypatch):
    packing, cancelled = threading.Event(), threading.Event()

    def slow_pack(*arguments, **options):
        packing.set()
        cancelled.wait(10)
        pack(*arguments, **options)

    async def main():
        saving = asyncio.ensure_future(modelstow.aio.save(weights(), tmp_path / "m.zip"))
        await asyncio.to_thread(packing.wait, 10)
        saving.cancel()
        asyncio.get_running_loop().call_later(0.05, cancelled.set)
        with pytest.raises(asyncio.CancelledError):
            await saving

    monkeypatch.setattr("modelstow._handlers.archive.pack", slow_pack)
    asyncio.run(main())
    assert not list(tmp_path.iterdir())


def test_a_labelled_version_and_an_unreadable_archive_are_not_replaced(tmp_path, register):
    modelstow.save(weights(), tmp_path / "m", label="v1")
    with pytest.raises(TargetExistsError, match="labelled 'v1'"):
        modelstow.save(weights(1), shutil.make_archive(tmp_path / "m", "zip", tmp_path / "m"))

    class DropBox(DictStore):
        def read(self, url):
            raise PermissionError(url)

        def stow_upload(self, url, upload):
            if upload.exclusive and url in self.objects:
                raise FileExistsError(url)
            self.write(url, b"".join(upload.chunks))

    objects = {}
    register("drop", lambda url: DropBox(objects))
    modelstow.save(weights(), "drop://m.zip")
    first = dict(objects)
    with pytest.raises(TargetExistsError):
        modelstow.save(weights(1), "drop://m.zip")
    assert objects == first
