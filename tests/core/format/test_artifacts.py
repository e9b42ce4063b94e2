import pickle

import numpy as np
import pytest

import modelstow
from tests.support.models import assert_weights, mixed, weights


def quantized_model():
    data, specs = modelstow.encode_weights(weights(), quantize="uint8", group="model")
    return modelstow.ModelArtifacts(weight_specs=specs, weight_data=data, format="layers-model")


def test_it_is_immutable():
    mine = np.zeros(3, "f4")
    view = mine.view()
    view.flags.writeable = False
    model = modelstow.ModelArtifacts(weights={"w": mine, "v": view})
    mine[0] = 1
    model.weight_specs[0]["name"] = "changed"
    assert [model.weights["w"][0], model.weights["v"][0], model.weight_specs[0]["name"]] == [0, 0, "w"]
    with pytest.raises(AttributeError):
        model.format = "x"
    with pytest.raises(TypeError):
        model.weights["w"] = mine
    with pytest.raises(ValueError, match="WRITEABLE"):
        model.weights["w"].flags.writeable = True


def test_with_weights_keeps_the_others_stored_bytes():
    model = quantized_model()
    changed = model.with_weights({"w1": np.ones(2, "f4"), "new": [7]})
    assert (
        changed.weight_data
        == model.weight_data[:1000] + np.ones(2, "f4").tobytes() + model.weight_data[2000:] + b"\7\0\0\0"
    )
    assert changed.weight_specs[1] == {"name": "w1", "shape": [2], "dtype": "float32", "group": "model"}
    assert (list(changed.weights), changed.format) == (["w0", "w1", "w2", "new"], "layers-model")
    assert model.weights["w1"].shape == (1000,)


def test_replace_changes_fields():
    model = quantized_model().replace(format=None, user_defined_metadata={"v": 2})
    assert (model.format, model.user_defined_metadata) == (None, {"v": 2})
    with pytest.raises(TypeError, match="unknown field"):
        model.replace(formt="x")


@pytest.mark.parametrize("mmap", [False, True])
def test_a_loaded_model_pickles(tmp_path, mmap):
    modelstow.save(
        modelstow.ModelArtifacts(mixed(), model_topology=b"\1\2"), tmp_path, quantize={"uint8": "w0"}
    )
    model = modelstow.load(tmp_path, mmap=mmap)
    again = pickle.loads(pickle.dumps(model))
    assert_weights(again, model.weights)
    assert (again.model_topology, again.weight_specs) == (b"\1\2", model.weight_specs)
    assert not again.weights["ids"].flags.writeable


def test_errors_pickle():
    with pytest.raises(modelstow.ModelNotFoundError) as caught:
        modelstow.load("memory://nowhere")
    again = pickle.loads(pickle.dumps(caught.value))
    assert (type(again), str(again)) == (type(caught.value), str(caught.value))


@pytest.mark.parametrize(
    "holder", [bytearray, lambda data: np.frombuffer(data, "u1").copy().data.toreadonly()]
)
def test_it_does_not_change_with_a_buffer_that_weights_were_decoded_from(holder):
    data, specs = modelstow.encode_weights(mixed())
    buffer = holder(data)
    model = modelstow.ModelArtifacts(modelstow.decode_weights(buffer, specs))
    np.frombuffer(memoryview(buffer).obj, "u1")[:] = 0
    assert_weights(model, mixed())


@pytest.mark.parametrize("mmap", [False, True])
def test_loaded_weights_are_shared_and_not_copied(tmp_path, mmap):
    modelstow.save(weights(), tmp_path)
    loaded = modelstow.load(tmp_path, mmap=mmap).weights
    assert np.shares_memory(modelstow.ModelArtifacts(loaded).weights["w1"], loaded["w1"])


def test_a_list_that_contains_itself_is_refused():
    loop = []
    loop += [loop, loop]
    with pytest.raises(modelstow.UsageError, match=r"weight 'w'.*contains itself"):
        modelstow.ModelArtifacts({"w": loop})


def test_it_does_not_change_with_a_file_that_the_caller_mapped(tmp_path):
    np.ones(3, "f4").tofile(tmp_path / "w")
    model = modelstow.ModelArtifacts({"w": np.memmap(tmp_path / "w", "f4", "r")})
    np.memmap(tmp_path / "w", "f4", "r+")[:] = 0
    assert model.weights["w"].tolist() == [1, 1, 1]
