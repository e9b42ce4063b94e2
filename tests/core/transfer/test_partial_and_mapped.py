import mmap
import sys

import numpy as np
import pytest

import modelstow
from modelstow._verbs.load import load_aligned
from tests.support.models import assert_weights, foreign_files, mixed, own_files, owner, weights, write_files
from tests.support.needs import require_module
from tests.support.processes import peak_growth

LARGE = {"words": modelstow.StringTensor(["word"] * 20_000), **weights(count=12, size=250_000)}


@pytest.fixture(params=["ours", "foreign"])
def files_of(request, tmp_path):
    if request.param == "foreign":
        return foreign_files
    return lambda values, shard_size=4096: own_files(values, tmp_path / "made", shard_size)


def test_names_and_globs(hosted, files_of):
    values = {**mixed(), "w[01]": np.ones(1, "f4")}
    hosted.put(files_of(values))
    for patterns, names in [
        (["ids", "w?"], ["w0", "w1", "ids"]),
        ("w[01]", ["w[01]"]),
        (["none", "words"], ["words", "none"]),
        ([], []),
    ]:
        for mapped in (False, True):
            model = modelstow.load(hosted.url, weights=patterns, mmap=mapped, **hosted.options)
            assert_weights(model, {name: values[name] for name in names})
    with pytest.raises(modelstow.UsageError, match="no weight matches 'nope'; the model has 'flag'"):
        modelstow.load(hosted.url, weights=["ids", "nope"], **hosted.options)


@pytest.mark.parametrize("scheme", ["http", "s3", "gs"])
def test_only_the_needed_bytes_are_fetched(server, files_of, scheme):
    require_module({"http": "urllib3", "s3": "boto3", "gs": "gcsfs"}[scheme])
    server.files = files_of(LARGE, 4 << 20)
    url, options = server.address(scheme)
    assert_weights(modelstow.load(url, weights=["w8"], storage_options=options), {"w8": LARGE["w8"]})
    assert sum(request.sent for request in server.asked("shard")) < 1_000_000 + 2 * (256 << 10)


def test_inspect_reads_no_weights(server, files_of):
    server.files = files_of(mixed())
    assert len(modelstow.inspect(server.url).weights) == 6
    assert [request.name for request in server.requests] == ["model.json"]


def test_one_huge_shard_is_read_in_parallel_ranges(server, files_of):
    server.files = files_of(LARGE, 1 << 30)
    assert_weights(modelstow.load(server.url), LARGE)
    assert len([request for request in server.asked("shard") if request.sent > 1000]) > 1
    assert sum(request.sent for request in server.asked("shard")) < 12_200_000


def test_a_foreign_model_costs_one_request_for_each_file_and_one_to_confirm_it(server):
    server.files = foreign_files(weights(count=9, size=1_000_000), 4 << 20)
    server.on("json", lambda request: request.serve(ranges="Range" in request.headers))
    modelstow.load(server.url)
    assert [request.sent > 1 for request in server.requests] == [True] * 10 + [False] * 10


@pytest.mark.skipif(sys.platform == "win32", reason="cannot place mappings")
@pytest.mark.parametrize(("shard_size", "mapped"), [(1 << 16, [True] * 3), (50_000, [True, False, False])])
def test_mapping_copies_only_what_it_must(tmp_path, files_of, shard_size, mapped):
    values = weights(size=10_000)
    model = modelstow.load(write_files(tmp_path / "m", files_of(values, shard_size)), mmap=True)
    modelstow.remove(tmp_path / "m")
    assert_weights(model, values)
    assert [isinstance(owner(value), mmap.mmap) for value in model.weights.values()] == mapped


def test_large_misaligned_tensors_slide_within_one_buffer(tmp_path, files_of):
    big = weights(count=3, size=20_001)
    values = {
        "a": np.array(True),
        "w0": big["w0"],
        "s": modelstow.StringTensor(["odd"]),
        "w1": big["w1"],
        "w2": big["w2"],
    }
    write_files(tmp_path / "m", files_of(values, 50_001))
    for load, alignment in ((modelstow.load, 4), (load_aligned, 64)):
        model = load(tmp_path / "m")
        assert_weights(model, values)
        assert len({id(owner(model.weights[name])) for name in big}) == 1
        assert all(model.weights[name].ctypes.data % alignment == 0 for name in big)
        assert_weights(load(tmp_path / "m", weights=["w0", "w2"]), {"w0": big["w0"], "w2": big["w2"]})


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("call", "most"),
    [
        ("for _ in range(3): modelstow.load(source)", 1.1 * 320 + 64),
        ("modelstow.copy(source, target)", 128),
        ("modelstow.copy(source, target, shard_size=1 << 30)", 128),
        ("modelstow.copy(source, target, shard_size=3_000_001, quantize='float16')", 160),
        ("modelstow.verify(source)", 128),
    ],
)
def test_memory_stays_within_bounds(big_model, tmp_path, call, most):
    assert peak_growth(f"source, target = {str(big_model)!r}, {str(tmp_path)!r}\n{call}") < most
    for file in tmp_path.iterdir():
        file.unlink()


@pytest.fixture(scope="module")
def big_model(tmp_path_factory):
    folder, block = tmp_path_factory.mktemp("big"), np.ones(2 << 20, "f4")
    modelstow.save({"odd": True, **{f"w{i}": block for i in range(40)}}, folder, shard_size=1 << 30)
    yield folder
    modelstow.remove(folder)
