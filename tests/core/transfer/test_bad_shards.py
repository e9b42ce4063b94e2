"""A wrong shard gives an error that names it, on every backend and through every verb."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import modelstow
from modelstow._cli import main
from tests.support.models import assert_weights, foreign_files, mixed, own_files, weights, write_files

HTML = b"<!DOCTYPE html>\n<html><body>Welcome</body></html>"
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 4096\n"
FAULTS = {
    "missing": (lambda data: None, "missing"),
    "html": (lambda data: HTML, "HTML page"),
    "html of the right size": (lambda data: HTML.ljust(len(data)), "HTML page"),
    "lfs": (lambda data: LFS, "git lfs pull"),
    "short": (lambda data: data[:-3], "{short} bytes, but should have {size}"),
    "long": (lambda data: data + b"extra", "{long} bytes, but should have {size}"),
    "empty": (lambda data: b"", " 0 bytes, but should have {size}"),
}


def failures(folder, name):
    """The message of each way of reading the model."""
    for verb in (
        lambda: modelstow.load(folder.url, **folder.options),
        lambda: modelstow.load(folder.url, mmap=True, **folder.options),
        lambda: modelstow.load(folder.url, weights=[name], **folder.options),
        lambda: modelstow.verify(folder.url, **folder.options),
        lambda: modelstow.copy(
            folder.url, "memory://never", source_options=folder.options["storage_options"]
        ),
    ):
        with pytest.raises(modelstow.CorruptModelError) as caught:
            verb()
        yield str(caught.value)
    flags = [f"-o{key}={value}" for key, value in folder.options["storage_options"].items()]
    result = CliRunner().invoke(main, ["verify", folder.url, *flags])
    assert result.exit_code == 5
    yield result.stderr
    assert modelstow.list_models("memory://never") == {}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("ours", "index"), [(True, 2), (False, 1), (False, 3)])
def test_a_wrong_shard_is_named(hosted, tmp_path, fault, ours, index):
    files = own_files(weights(), tmp_path / "made") if ours else foreign_files(weights())
    name, (spoil, cause) = f"group1-shard{index}of3.bin", FAULTS[fault]
    size = len(files[name])
    files[name] = spoil(files[name])
    hosted.put({key: data for key, data in files.items() if data is not None})
    for message in failures(hosted, "w1"):
        assert name in message
        assert cause.format(size=size, short=size - 3, long=size + 5) in message


def test_a_flipped_byte_is_found(hosted, tmp_path):
    files, name = own_files(weights(), tmp_path / "made"), "group1-shard2of3.bin"
    hosted.put({**files, name: files[name][:99] + bytes([files[name][99] ^ 1]) + files[name][100:]})
    assert all(f"{name}: it is damaged" in message for message in failures(hosted, "w1"))


def test_a_copy_within_one_service_notices_damage_too(folder):
    (name,) = modelstow.save(weights(), f"{folder.url}/a", **folder.options).shards
    folder.put({f"a/{name}": folder.get(f"a/{name}")[::-1]})
    with pytest.raises(modelstow.CorruptModelError, match=name):
        modelstow.copy(f"{folder.url}/a", f"{folder.url}/b", **folder.options)
    assert not [name for name in folder.names() if name.startswith("b/")]


def test_paths_sorted_as_text(hosted):
    files = foreign_files(weights(), shard_size=1000)
    document = json.loads(files["model.json"])
    document["weightsManifest"][0]["paths"].sort()
    hosted.put({**files, "model.json": json.dumps(document).encode()})
    assert all("'group1-shard12of12.bin' is listed before" in message for message in failures(hosted, "w1"))


def test_a_string_that_runs_past_the_end(hosted):
    files = foreign_files({"s": ["a", "bc"], "after": [1]})
    hosted.put({**files, "group1-shard1of1.bin": files["group1-shard1of1.bin"].replace(b"\2", b"\x7f")})
    assert all("shard1of1.bin: weight 's': element 1" in message for message in failures(hosted, "after"))


@pytest.mark.parametrize(
    ("data", "cause"),
    [(HTML, "HTML page"), (LFS, "git lfs pull"), (b"{", "not valid JSON"), (b"{}", "not a TF.js model")],
)
def test_a_wrong_manifest(hosted, data, cause):
    hosted.put({"model.json": data})
    assert all("model.json: " in message and cause in message for message in failures(hosted, "w"))


@pytest.mark.parametrize("shards", [2, 3, 9])
def test_growth_in_an_early_shard_does_not_pass_for_padding(tmp_path, shards):
    files = foreign_files({"ids": np.arange(1024 * shards - 100, dtype="i4")})
    name = f"group1-shard1of{shards}.bin"
    with pytest.raises(modelstow.CorruptModelError, match=f"{name}: it has 4097 bytes"):
        modelstow.load(write_files(tmp_path, {**files, name: files[name].replace(b"\n", b"\r\n", 1)}))


@pytest.mark.parametrize("sizes", [(5, 0, 9000), (9000, 10), (4096, 4096, 100)])
@pytest.mark.parametrize("values", [weights(), mixed()], ids=["numbers", "strings"])
def test_uneven_shards_and_padding_are_fine(hosted, sizes, values):
    data, specs = modelstow.encode_weights(values)
    edges = [0, *np.cumsum(sizes), None]
    files = {f"s/{i}": (data + b"\0\0")[edges[i] : edges[i + 1]] for i in range(len(sizes) + 1)}
    hosted.put({**files, "model.json": json.dumps([{"paths": list(files), "weights": specs}]).encode()})
    assert_weights(modelstow.load(hosted.url, **hosted.options), values)
    assert_weights(modelstow.load(hosted.url, mmap=True, **hosted.options), values)
    modelstow.copy(hosted.url, "memory://uneven", source_options=hosted.options["storage_options"])
    assert_weights(modelstow.load("memory://uneven"), values)


def test_a_shard_of_strings_may_begin_like_a_web_page(tmp_path):
    values = {"pages": modelstow.StringTensor([HTML])}
    assert_weights(modelstow.load(write_files(tmp_path, foreign_files(values, shard_size=4))), values)
