import asyncio
import inspect
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import modelstow
from modelstow._stored.options import LoadKeywords, LoadOptions
from modelstow._verbs.load import load_aligned
from tests.support.models import (
    GRAPH,
    assert_weights,
    foreign_files,
    legacy_files,
    mixed,
    weights,
    write_files,
)
from tests.support.processes import in_forks, python


@pytest.mark.parametrize("suffix", ["", "/", "/model.json", "/renamed", "/model.json.txt"])
def test_every_way_to_name_a_model(hosted, suffix):
    files = foreign_files(mixed(), modelTopology={"a": 1})
    hosted.put({**files, "renamed": files["model.json"], "model.json.txt": files["model.json"]})
    model = modelstow.load(hosted.url.rstrip("/") + suffix, **hosted.options)
    assert_weights(model, mixed())
    assert model.model_topology == {"a": 1}


@pytest.mark.parametrize(
    ("suffix", "topology"), [("", GRAPH), ("/tensorflowjs_model.pb", GRAPH), ("/weights_manifest.json", None)]
)
def test_a_legacy_frozen_model(hosted, suffix, topology):
    hosted.put(legacy_files())
    model = modelstow.load(hosted.url.rstrip("/") + suffix, **hosted.options)
    assert_weights(model, mixed())
    assert model.model_topology == topology


def test_only_the_legacy_name_needs_a_manifest(tmp_path):
    write_files(tmp_path, {"frozen.pb": GRAPH, "tensorflowjs_model.pb": GRAPH, "page.pb": b"<html>hi</html>"})
    assert modelstow.load(tmp_path / "frozen.pb").model_topology == GRAPH
    with pytest.raises(modelstow.ModelNotFoundError, match=r"weights_manifest\.json"):
        modelstow.load(tmp_path / "tensorflowjs_model.pb")
    with pytest.raises(modelstow.CorruptModelError, match=r"page\.pb: it is an HTML page"):
        modelstow.load(tmp_path / "page.pb")


def test_a_missing_model(hosted):
    with pytest.raises(FileNotFoundError, match="nothing") as caught:
        modelstow.load(hosted.url.rstrip("/") + "/nothing", **hosted.options)
    assert type(caught.value) is modelstow.ModelNotFoundError


def test_a_folder_of_other_names_suggests_them(tmp_path):
    modelstow.save(weights(), tmp_path / "age.json")
    with pytest.raises(modelstow.ModelNotFoundError, match=r"age\.json"):
        modelstow.load(tmp_path)


def test_shards_may_be_on_another_backend(tmp_path, make_folder):
    files, elsewhere = foreign_files(mixed()), make_folder("memory")
    write_files(
        tmp_path, {"model.json": files.pop("model.json"), **{f"w/{n}": data for n, data in files.items()}}
    )
    elsewhere.put({f"v2-{name}": data for name, data in files.items()})
    for prefix in (f"{elsewhere.url}/v2-", tmp_path / "w"):
        assert_weights(modelstow.load(tmp_path, weight_path_prefix=prefix), mixed())
    assert_weights(modelstow.get_handler(tmp_path, weight_path_prefix=f"{tmp_path}/w/").load(), mixed())


def test_progress_counts_bytes(hosted):
    hosted.put(foreign_files(weights()))
    seen = []
    modelstow.load(hosted.url, progress=lambda *both: seen.append(both), **hosted.options)
    assert (seen[-1], sorted(seen), len(seen) > 3) == ((12_000, 12_000), seen, True)


def test_the_next_call_sees_an_overwrite(hosted):
    for seed in (1, 2):
        hosted.put(foreign_files(weights(seed, count=seed)))
        assert_weights(modelstow.load(hosted.url, **hosted.options), weights(seed, count=seed))


def test_threads_event_loops_and_forks(hosted):
    hosted.put(foreign_files(mixed()))
    handler = modelstow.get_handler(hosted.url, **hosted.options)

    def work(_=None):
        for _ in range(5):
            assert_weights(handler.load(), mixed())

    async def in_a_loop():
        work()

    asyncio.run(in_a_loop())
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert in_forks(work) == [0] * 4


def test_from_files():
    files = foreign_files(mixed(), modelTopology={})
    assert_weights(modelstow.from_files({name: io.BytesIO(data) for name, data in files.items()}), mixed())
    assert modelstow.from_files(legacy_files()).model_topology == GRAPH
    del files["group1-shard2of3.bin"]
    with pytest.raises(modelstow.ModelNotFoundError, match="group1-shard2of3"):
        modelstow.from_files(files)
    no_weights = {"modelTopology": {}, "weightsManifest": [{"paths": ["./model.weights.bin"], "weights": []}]}
    assert modelstow.from_files({"model.json": json.dumps(no_weights).encode()}).weights == {}


def test_importing_and_loading_bring_in_no_extra(tmp_path):
    modelstow.save(weights(), tmp_path)
    code = """
        import sys, modelstow
        print("numpy" in sys.modules)
        modelstow.load(sys.argv[1])
        print(*sys.modules)
    """
    loaded, *modules = python(code, tmp_path).split()
    assert loaded == "False"
    assert not {
        "boto3",
        "gcsfs",
        "fsspec",
        "urllib3",
        "google.protobuf",
        "tensorflow",
        "tqdm",
        "click",
        "importlib.metadata",
        "modelstow._verbs.save",
        "modelstow_plugins.storage.s3.store",
    } & set(modules)


def test_every_public_name_exists():
    assert all(getattr(modelstow, name) is not None for name in modelstow.__all__)
    assert modelstow.__all__ == sorted(modelstow.__all__)


def test_from_files_refuses_two_paths_that_are_one_upload():
    groups = [
        {"paths": [f"{part}/w.bin"], "weights": [{"name": part, "shape": [], "dtype": "bool"}]}
        for part in "ab"
    ]
    manifest = {"model.json": json.dumps(groups).encode()}
    with pytest.raises(modelstow.CorruptModelError, match=r"'a/w\.bin', 'b/w\.bin' would both be"):
        modelstow.from_files({**manifest, "w.bin": b"\1"})
    assert modelstow.from_files({**manifest, "a/w.bin": b"\1", "b/w.bin": b"\0"}).weight_data == b"\1\0"


def test_a_graph_and_its_manifest_may_be_on_different_backends(tmp_path, make_folder):
    files, elsewhere = legacy_files(), make_folder("memory")
    write_files(tmp_path, {"g.pb": files.pop("tensorflowjs_model.pb")})
    elsewhere.put(files)
    model = load_aligned(tmp_path / "g.pb", f"{elsewhere.url}/weights_manifest.json")
    assert_weights(model, mixed())
    assert model.model_topology == GRAPH


def test_the_keywords_of_load_are_its_options():
    parameters = list(inspect.signature(modelstow.load).parameters.values())[1:]
    assert [parameter.name for parameter in parameters] == list(LoadKeywords.__annotations__)
    assert LoadOptions(**{parameter.name: parameter.default for parameter in parameters}) == LoadOptions()
