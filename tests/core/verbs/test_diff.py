import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

import modelstow
from tests.support.models import foreign_files, mixed, own_files, weights, write_files
from tests.support.stores import READS, shards_among, watch

Model = modelstow.ModelArtifacts


def test_the_same_model_in_another_form_does_not_differ(hosted, tmp_path):
    hosted.put(foreign_files(mixed()))
    modelstow.save(mixed(), tmp_path / "ours", shard_size=777)
    for other in (tmp_path / "ours", Model(mixed())):
        assert not modelstow.diff(hosted.url, other, a_options=hosted.options["storage_options"])


def test_it_names_each_kind_of_change(tmp_path):
    old = mixed()
    new = {name: old[name] for name in ("w1", "w0", "words", "ids", "none")} | {"extra": [1]}
    new |= {"w0": old["w0"] + np.float32(0.5), "ids": old["ids"].reshape(30, 20)}
    new["words"] = modelstow.StringTensor(["b", b"\xff\0", "é" * 700])
    modelstow.save(Model(old, signature={"a": 1}, user_defined_metadata={"x": 1}), tmp_path, label="old")
    modelstow.save(Model(new, signature={"a": 1.0}, model_topology=b"\1"), tmp_path)
    found = modelstow.diff(tmp_path, tmp_path, a_version="old")
    assert (found.added, found.removed) == (("extra",), ("flag",))
    assert found.changed == {"w0": pytest.approx(0.5), "words": None, "ids": None}
    assert set(found.parts) == {"user_defined_metadata", "model_topology", "weight_order"}


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        (np.float32([np.nan, np.inf, 1]), np.float32([np.nan, np.inf, 3]), 2),
        (np.float32([1]), np.float32([np.nan]), math.inf),
        (np.float32([0]), np.float32([-0.0]), 0),
        (np.float32([3e38]), np.float32([-3e38]), pytest.approx(6e38)),
        (np.int32([2**31 - 1]), np.int32([-(2**31)]), 2**32 - 1),
        (np.int32(1), np.float32(1), 0),
        (np.array([True]), np.array([False]), 1),
        (np.complex64([0]), np.complex64([3 + 4j]), 5),
        (np.int32([1]), ["one"], None),
    ],
)
def test_the_largest_difference(old, new, difference):
    assert modelstow.diff(Model({"w": old}), Model({"w": new})).changed == {"w": difference}


@pytest.mark.parametrize("at", [0, 65_535, 65_536, 1 << 20, -1])
def test_the_largest_difference_is_found_anywhere_in_a_long_weight(at, tmp_path):
    old = np.zeros(1_100_000, "float32")
    old[[5, 70_000]] = np.nan, np.inf
    new = old + 1
    new[at] = -3
    for name, value in {"old": old, "new": new}.items():
        modelstow.save({"odd": np.array([True]), "w": value}, tmp_path / name)
    assert modelstow.diff(tmp_path / "old", tmp_path / "new").changed == {"w": 3}


def test_quantizing_differs_by_its_reported_error(tmp_path):
    result = modelstow.save(weights(), tmp_path, quantize="uint8")
    errors = {weight.name: pytest.approx(weight.max_error) for weight in result.quantized}
    assert modelstow.diff(Model(weights()), tmp_path).changed == errors


def test_it_reads_only_the_blocks_that_differ(server, tmp_path):
    values = weights(count=2, size=3_000_000)
    old = own_files(values, tmp_path / "old", 4 << 20)
    values["w1"][1_234_567] += 2
    server.files = own_files(values, tmp_path / "new", 4 << 20)
    found = modelstow.diff(write_files(tmp_path / "a", old), f"{server.url}/model.json")
    assert found.changed == {"w1": pytest.approx(2)}
    assert [request.sent for request in server.asked("shard")] == [256 << 10]


def test_versions_that_share_their_shards_are_compared_without_reading_any(make_folder, before):
    folder = make_folder("memory")
    folder.save(mixed(), label="v1")
    folder.save(Model(mixed(), format="x"))
    read = watch(before, folder, READS)
    assert modelstow.diff(folder.url, folder.url, a_version="v1").parts == ("format",)
    assert shards_among(read) == []


@given(st.lists(st.integers(0, 200_000), min_size=1, max_size=4), st.data())
def test_it_agrees_with_numpy_however_the_shards_are_cut(sizes, data):
    old = {"odd": np.array([True])} | {f"w{index}": np.zeros(size, "i4") for index, size in enumerate(sizes)}
    new, expected = {name: value.copy() for name, value in old.items()}, {}
    for name in [name for name in old if name != "odd" and old[name].size and data.draw(st.booleans())]:
        expected[name] = new[name][data.draw(st.integers(0, old[name].size - 1))] = data.draw(
            st.sampled_from([1, 1 << 24])
        )
    for place, values in (("a", old), ("b", new)):
        modelstow.save(
            values,
            f"memory://diffed/{place}",
            shard_size=data.draw(st.sampled_from([70_001, 300_000, 1 << 22])),
        )
    assert modelstow.diff("memory://diffed/a", "memory://diffed/b").changed == expected
