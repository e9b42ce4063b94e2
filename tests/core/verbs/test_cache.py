import errno
import json
import mmap
import os
import stat
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import modelstow
from modelstow._cli import main
from tests.support.models import (
    assert_weights,
    foreign_files,
    legacy_files,
    mixed,
    own_files,
    owner,
    weights,
    write_files,
)
from tests.support.processes import in_forks
from tests.support.stores import READS, DictStore, fail, first_time


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MODELSTOW_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def url(server, tmp_path):
    server.files = own_files(mixed(), tmp_path / "made")
    return f"{server.url}/m/model.json"


def cached():
    return json.loads(CliRunner().invoke(main, ["cache", "--json"]).output)["models"]


def test_it_is_off_unless_asked_for(url, tmp_path, monkeypatch):
    for variable in ("XDG_CACHE_HOME", "HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    modelstow.load(url)
    assert not (tmp_path / "home").exists()
    modelstow.load(url, cache=True)
    assert [entry["url"] for entry in cached()] == [url]


@pytest.mark.usefixtures("cache")
def test_a_warm_load_makes_one_small_request_and_offline_makes_none(url, server):
    modelstow.load(url)
    server.requests.clear()
    assert_weights(modelstow.load(url), mixed())
    assert [request.name for request in server.requests] == ["model.json"]
    assert_weights(modelstow.load(url.removesuffix("/model.json"), offline=True), mixed())
    assert_weights(modelstow.load(url, offline=True, weights=["ids"]), {"ids": mixed()["ids"]})
    with pytest.raises(modelstow.ModelNotFoundError, match="offline"):
        modelstow.load(f"{url}?other", offline=True)
    assert len(server.requests) == 1


@pytest.mark.usefixtures("cache")
@pytest.mark.parametrize("ours", [True, False])
def test_it_is_never_stale(hosted, tmp_path, ours):
    # Same names and sizes, within one second: nginx's ETag cannot tell these apart.
    for seed in (1, 2, 3):
        files = own_files(weights(seed), tmp_path / str(seed)) if ours else foreign_files(weights(seed))
        hosted.put(files)
        for _ in range(2):
            assert_weights(modelstow.load(hosted.url, **hosted.options), weights(seed))
    assert len(cached()) <= 1
    hosted.delete("model.json")
    with pytest.raises(modelstow.ModelNotFoundError):
        modelstow.load(hosted.url, **hosted.options)


@pytest.mark.usefixtures("cache")
def test_files_without_checksums_are_each_revalidated(server):
    server.files = legacy_files()
    modelstow.load(f"{server.url}/")
    server.requests.clear()
    assert modelstow.load(f"{server.url}/").model_topology == server.files["tensorflowjs_model.pb"]
    assert [request.sent for request in server.asked("shard")] == [256] * 3
    server.files["group1-shard1of3.bin"] = b"\0" + server.files["group1-shard1of3.bin"][1:]
    assert not modelstow.load(f"{server.url}/").weights["flag"]


@pytest.mark.usefixtures("cache")
def test_nginx_serves_a_settled_model_from_the_cache(nginx, tmp_path):
    folder = write_files(nginx.root / "settled", own_files(weights(), tmp_path / "made"))
    os.utime(folder / "model.json", (time.time() - 60,) * 2)
    modelstow.load(f"{nginx.url}/settled/")
    for shard in folder.glob("*.bin"):
        shard.unlink()
    assert_weights(modelstow.load(f"{nginx.url}/settled/"), weights())


@pytest.mark.usefixtures("cache")
def test_a_new_signature_finds_the_entry_but_a_refusal_does_not(url, server):
    modelstow.load(f"{url}?sig=1")
    server.requests.clear()
    assert_weights(modelstow.load(f"{url}?sig=2"), mixed())
    assert server.asked("shard") == []
    assert_weights(modelstow.load(f"{url}?sig=2", offline=True), mixed())
    server.on("", lambda request: request.reply(403))
    with pytest.raises(modelstow.AccessDeniedError):
        modelstow.load(f"{url}?sig=1")


@pytest.mark.parametrize("pattern", ["*.bin", "model.json", "entry.json"])
@pytest.mark.parametrize(
    "damage", [lambda data: data.replace(b"w0", b"w9").replace(b"\xff", b"\0")[:-1] + b" ", lambda data: None]
)
def test_a_damaged_entry_heals(url, cache, pattern, damage):
    modelstow.load(url)
    file = max(cache.rglob(pattern), key=lambda path: path.stat().st_size)
    data = damage(file.read_bytes())
    file.write_bytes(data) if data else file.unlink()
    assert_weights(modelstow.load(url), mixed())
    assert_weights(modelstow.load(url, offline=True), mixed())


@pytest.mark.usefixtures("cache")
def test_nothing_damaged_enters(url, server):
    server.files["group1-shard1of3.bin"] = server.files["group1-shard1of3.bin"][::-1]
    with pytest.raises(modelstow.CorruptModelError):
        modelstow.load(url)
    modelstow.load(url, verify_checksums=False)
    assert cached() == []


@pytest.mark.usefixtures("cache")
def test_a_part_is_never_served_as_the_whole(url, tmp_path):
    for _ in range(2):
        part = modelstow.load(url, weights=["ids"])
        with pytest.raises(modelstow.UsageError, match="lose the others"):
            modelstow.save(part, tmp_path / "made")
    assert_weights(modelstow.load(url), mixed())


@pytest.mark.usefixtures("cache")
def test_plain_uint8_keeps_its_dtype(server):
    specs = [{"name": "u", "shape": [1], "dtype": "uint8"}]
    server.files = {"model.json": json.dumps([{"paths": ["u"], "weights": specs}]).encode(), "u": b"\7"}
    assert (
        modelstow.load(server.url).weight_specs
        == modelstow.load(server.url, offline=True).weight_specs
        == specs
    )


@pytest.mark.usefixtures("cache")
def test_cached_shards_are_mapped(server, tmp_path):
    server.files = own_files(weights(), tmp_path / "made")
    for _ in range(2):
        assert isinstance(owner(modelstow.load(server.url, mmap=True).weights["w1"]), mmap.mmap)


@pytest.mark.usefixtures("cache")
def test_it_is_bounded_and_drops_what_was_used_longest_ago(url, server, monkeypatch):
    monkeypatch.setenv("MODELSTOW_CACHE_SIZE", "30kB")
    for name in "abac":
        modelstow.load(f"{server.url}/{name}/")
        time.sleep(0.02)
    assert [entry["url"] for entry in cached()] == [f"{server.url}/{name}/model.json" for name in "ac"]
    assert "Cleared 2 models" in CliRunner().invoke(main, ["cache", "clear"]).output
    monkeypatch.setenv("MODELSTOW_CACHE_SIZE", "1kB")
    assert_weights(modelstow.load(url), mixed())
    assert cached() == []


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_it_is_private(url, cache):
    modelstow.load(url)
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (cache, *cache.rglob("*")))
    next(cache.iterdir()).chmod(0o777)
    with pytest.raises(modelstow.AccessDeniedError, match="yours alone"):
        modelstow.load(url)


def test_processes_fill_read_and_clear_it_at_once(url, cache):
    def work():
        for turn in range(15):
            assert_weights(modelstow.load(url, mmap=bool(turn % 2)), mixed())
            if turn % 4 == 1:
                assert CliRunner().invoke(main, ["cache", "clear"]).exit_code == 0

    assert in_forks(work) == [0] * 4
    assert len(list(cache.rglob("model.json"))) <= 1


def with_one_date(request, files):
    """Two models as a web server shows them after they were unpacked from archives with fixed dates."""
    request.server.files = files
    reply = request.reply
    request.reply = lambda status, body, headers, **options: reply(
        status, body, headers | {"ETag": '"0-1"'}, **options
    )
    request.serve()


@pytest.mark.usefixtures("cache")
@pytest.mark.parametrize("kind", ["small manifest", "large manifest", "foreign"])
def test_equal_sizes_and_etags_do_not_hide_a_change(server, tmp_path, kind):
    for seed in (1, 2):
        model = modelstow.ModelArtifacts(
            weights(seed), model_topology={"x": "y" * 99_999 * (kind == "large manifest")}
        )
        files = foreign_files(weights(seed)) if kind == "foreign" else own_files(model, tmp_path / str(seed))
        server.rules.clear()
        server.on("", lambda request, files=files: with_one_date(request, files))
        for _ in range(2):
            server.requests.clear()
            assert_weights(modelstow.load(f"{server.url}/"), weights(seed))
        assert sum(request.sent for request in server.asked("shard")) < 1000


@pytest.mark.usefixtures("cache")
@pytest.mark.parametrize("chosen_by", ["redirect", "header", "converter"])
def test_models_that_differ_only_in_their_last_bytes(server, chosen_by):
    for seed in (1, 2):
        values = {**weights(), "last": np.array([seed], "i4")}
        server.rules.clear()

        def act(request, seed=seed, values=values):
            if chosen_by == "redirect" and "/v" not in request.path:
                return request.reply(302, headers={"Location": f"/v{seed}/{request.name}"})
            return with_one_date(request, foreign_files(values))

        server.on("", act)
        options = {
            "redirect": {},
            "header": {"storage_options": {"headers": {"X-Model": seed}}},
            "converter": {"weight_url_converter": f"{server.url}/v{seed}/{{}}".format},
        }[chosen_by]
        if chosen_by == "converter":
            with pytest.raises(modelstow.ModelNotFoundError, match="offline"):
                modelstow.load(f"{server.url}/", offline=True, **options)
        assert_weights(modelstow.load(f"{server.url}/", **options), values)


def test_a_folder_that_cannot_be_a_cache(url, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(modelstow.StorageError, match="file"):
        modelstow.load(url, cache=tmp_path / "file")


@pytest.mark.usefixtures("cache")
def test_a_failure_to_read_an_entry_does_not_delete_it(url, make_folder, before):
    modelstow.load(url)
    before(make_folder("local"), READS, first_time(".bin", lambda: fail(OSError(errno.EIO, "I/O error"))))
    with pytest.raises(modelstow.StorageError, match="I/O error"):
        modelstow.load(url, offline=True)
    assert_weights(modelstow.load(url, offline=True), mixed())


@pytest.mark.usefixtures("cache")
def test_a_selection_of_all_weights_can_be_saved_back_when_warm(url, tmp_path):
    for _ in range(2):
        model = modelstow.load(url, weights="*")
    assert modelstow.save(model, tmp_path / "made").shards


@pytest.mark.usefixtures("cache")
def test_it_works_with_another_backend_for_files(url, register):
    class Files:
        def read(self, path):
            return Path(path).read_bytes()

    register("file", lambda url: Files())
    modelstow.load(url)
    assert_weights(modelstow.load(url, offline=True), mixed())


@pytest.mark.usefixtures("cache")
@pytest.mark.parametrize("field", ["model_topology", "user_defined_metadata"])
def test_a_change_anywhere_in_a_large_manifest_is_seen(server, tmp_path, field):
    for activation in ("relu", "tanh"):
        model = modelstow.ModelArtifacts(weights(count=600, size=2), **{field: {"activation": activation}})
        files = own_files(model, tmp_path / activation, 1 << 20)
        server.rules.clear()
        server.on("", lambda request, files=files: with_one_date(request, files))
        assert getattr(modelstow.load(f"{server.url}/"), field) == {"activation": activation}


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_it_works_with_a_containers_group_permissions(url, cache, server):
    modelstow.load(url)
    for path in (cache, *cache.rglob("*")):
        path.chmod(0o2770 if path.is_dir() else 0o660)
    assert_weights(modelstow.load(url, offline=True), mixed())
    modelstow.load(url.replace("/m/", "/other/"))
    assert len(cached()) == 2


@pytest.mark.parametrize("is_filled", [True, False])
def test_it_works_read_only(url, cache, server, monkeypatch, is_filled):
    if is_filled:
        modelstow.load(url)
    for name in ("mkdir", "utime", "rename", "replace"):
        monkeypatch.setattr(os, name, lambda *_, **__: fail(OSError(errno.EROFS, "Read-only file system")))
    server.requests.clear()
    assert_weights(modelstow.load(url), mixed())
    assert bool(server.asked("shard")) != is_filled
    if is_filled:
        assert_weights(modelstow.load(url, offline=True), mixed())


@pytest.mark.skipif(os.name == "nt" or os.getuid() != 0, reason="only root can fill root's cache")
def test_another_user_reads_what_root_put_into_an_image(url, cache, monkeypatch):
    modelstow.load(url)
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    assert_weights(modelstow.load(url, offline=True), mixed())


def test_a_label_that_cannot_be_read_just_now_is_no_damage(url, cache, monkeypatch):
    modelstow.load(url)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", lambda path: fail(OSError(errno.EMFILE, "Too many open files")))
        with pytest.raises(modelstow.StorageError, match="Too many open files"):
            modelstow.load(url, offline=True)
    assert_weights(modelstow.load(url, offline=True), mixed())


@pytest.mark.usefixtures("cache", "quick_retries")
def test_an_old_copy_stays_until_the_new_one_has_arrived(server):
    server.files, url = foreign_files(weights(1)), f"{server.url}/model.json"
    modelstow.load(url)
    server.files = foreign_files(weights(2))
    server.on("shard", lambda request: request.serve() if "Range" in request.headers else request.reply(500))
    with pytest.raises(modelstow.StorageError, match="500"):
        modelstow.load(url)
    assert_weights(modelstow.load(url, offline=True), weights(1))


@pytest.mark.usefixtures("cache")
def test_an_equal_credential_object_finds_its_entry(register):
    files = foreign_files(weights())
    register(
        "cloud", lambda url, credential: DictStore({f"cloud://m/{n}": data for n, data in files.items()})
    )
    credentials = [object(), object()]
    for credential, offline in zip(credentials, (False, True), strict=True):
        model = modelstow.load("cloud://m", offline=offline, storage_options={"credential": credential})
        assert_weights(model, weights())


@pytest.mark.parametrize("option", ["weight_path_prefix", "weight_url_converter"])
def test_offline_makes_no_request_for_the_shards_of_a_local_manifest(url, server, tmp_path, option):
    elsewhere = f"{server.url}/" if option == "weight_path_prefix" else f"{server.url}/{{}}".format
    with pytest.raises(modelstow.ModelNotFoundError, match="offline mode is on"):
        modelstow.load(tmp_path / "made", offline=True, **{option: elsewhere})
    assert server.requests == []
    assert_weights(modelstow.load(tmp_path / "made", offline=True), mixed())
