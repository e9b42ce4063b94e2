"""The ways in from Keras 3."""

import json
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
from keras import layers

import modelstow
from modelstow import CorruptModelError, UnsupportedModelError
from tests.converting import in_tfjs
from tests.layers.generated import catalogue, in_keras
from tests.layers.generated.sketch import inputs_of
from tests.with_tensorflow.converting import zoo

X = np.float32([[1, -2, 3], [0.5, 0, -1]])
# docs/converting.md lists these.
REFUSED = {"Conv3DBackpropInputV2", "ResizeBicubic", "AvgPool3D", "MaxPool3D"}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def small(*steps, **options):
    return keras.Sequential([keras.Input((3,), **options), layers.Dense(4), *steps])


def assert_converts(source, model, x=X, tolerance=1e-5, **options):
    modelstow.convert(source, "web", **options)
    expected = np.asarray(model(x), "float32")
    np.testing.assert_allclose(modelstow.load_frozen_model("web").predict(x), expected, atol=tolerance)


def saved_as(way, model, path):
    if way == "saved_model":
        model.export(path, verbose=False)
    elif way != "live":
        model.save(path := f"{path}.{way}")
    return model if way == "live" else path


def ways_for(number, model):
    """A SavedModel is slow to write. Keras's own has faults: see docs/converting.md."""
    classes = {type(layer).__name__ for layer in model.layers}
    if any(name.startswith("Random") for name in classes):
        return ["keras"]
    is_exported = number % 3 == 0 and not classes & {"TimeDistributed", "RNN"}
    return ["live" if number % 2 else "keras", "h5", *["saved_model"] * is_exported]


def test_generated_models_give_their_outputs_in_tfjs(tmp_path, subtests, caplog):
    jobs, expected, refused = {}, {}, set()
    for number, (name, sketch) in enumerate(catalogue.models_for("keras3", rounds=1).items()):
        model = in_keras.with_random_weights(in_keras.Builder(keras, keras.ops).build(sketch))
        inputs = inputs_of(sketch, 0)
        outputs = in_keras.outputs_of(model, sketch, inputs)
        for way in ways_for(number, model):
            caplog.clear()
            try:
                modelstow.convert(saved_as(way, model, name), target := tmp_path / f"{name} from {way}")
            except UnsupportedModelError as error:
                refused |= set(error.ops) or {str(error)}
                continue
            assert "own library cannot run it" not in caplog.text or "channels_first" in model.to_json(), name
            jobs[target.name], expected[target.name] = in_tfjs.job(target, inputs), outputs
    assert refused <= REFUSED
    for_wasm = {
        name: job for name, job in jobs.items() if "MaxPool3D" not in Path(name, "model.json").read_text()
    }
    for backend, chosen in {"cpu": jobs, "wasm": for_wasm}.items():
        for name, answer in in_tfjs.run_jobs(chosen, tmp_path, backend).items():
            with subtests.test(f"{backend}: {name}"):
                in_tfjs.check(answer, expected[name])


@pytest.mark.parametrize("way", ["keras", "h5", "saved_model"])
def test_a_file_at_any_url_or_in_an_archive(way, make_folder):
    model, site = zoo.build("tabular"), make_folder("http")
    x = zoo.inputs_for(model)[0]
    name = saved_as(way, model, "m")
    files = {str(file): file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    site.put(files)
    assert_converts(site.url + name, model, x)
    with zipfile.ZipFile("all.zip", "w") as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    assert_converts("all.zip", model, x)


@pytest.mark.parametrize("way", ["keras", "h5"])
def test_the_code_of_a_lambda_in_a_file_never_runs(way):
    model = small(layers.Lambda(lambda x: (open("ran", "w").close(), x * 2)[1], output_shape=(4,)))
    path = saved_as(way, model, "m")
    Path("ran").unlink(missing_ok=True)
    keras.config.enable_unsafe_deserialization()
    with pytest.raises(UnsupportedModelError, match="Lambda"):
        modelstow.convert(path, "web")
    modelstow.convert(path, "web", custom_layers={"Lambda": lambda layer, x: x * 2})
    assert not Path("ran").exists()
    np.testing.assert_allclose(modelstow.load_frozen_model("web").predict(X), model(X), atol=1e-5)


def test_a_class_that_keras_does_not_know_is_named():
    keras.Sequential([keras.Input((5, 3)), zoo.Positions()]).save("m.keras")
    with pytest.raises(UnsupportedModelError, match=r"m.keras: .*'Positions'.*custom_layers") as raised:
        modelstow.convert("m.keras", "web")
    assert raised.value.ops == ("Positions",)


@pytest.mark.parametrize("way", ["keras", "h5"])
def test_weights_that_are_stored_in_another_file_are_not_read(way):
    Path("secret").write_bytes(np.float32([1, 2, 3, 4]).tobytes())
    path = saved_as(way, small(), "m")
    if way == "keras":
        zipfile.ZipFile(path).extractall("parts")
    with h5py.File(path if way == "h5" else "parts/model.weights.h5", "r+") as file:
        names = []
        file.visititems(lambda name, item: names.append(name) if getattr(item, "shape", ()) == (4,) else None)
        del file[names[0]]
        file.create_dataset(names[0], (4,), "float32", external=[(str(Path("secret").absolute()), 0, 16)])
    if way == "keras":
        with zipfile.ZipFile(path, "w") as archive:
            for part in Path("parts").iterdir():
                archive.write(part, part.name)
    with pytest.raises(CorruptModelError, match=r"another file|xternal"):
        modelstow.convert(path, "web")


def test_files_that_are_not_whole_models_are_explained():
    small().save_weights("m.weights.h5")
    small().save("m.keras")
    Path("cut.keras").write_bytes(Path("m.keras").read_bytes()[:-50])
    Path("cut.h5").write_bytes(Path("m.weights.h5").read_bytes()[:-50])
    for name, cause in {
        "m.weights.h5": "only weights",
        "cut.keras": "cannot be read",
        "cut.h5": "cannot be read",
    }.items():
        with pytest.raises(modelstow.ModelstowError, match=f"{name}: it .*{cause}"):
            modelstow.convert(name, "web")
    with pytest.raises(modelstow.UsageError, match="not built"):
        modelstow.convert(keras.Sequential([layers.Dense(1)]), "web")


@pytest.mark.parametrize("way", ["live", "keras", "h5"])
def test_a_trained_model_with_a_fixed_batch_takes_any_batch(way):
    model = small(layers.BatchNormalization(), layers.Dropout(0.5), batch_size=2)
    model.compile("adam", "mse", metrics=["mae"])
    model.fit(X, np.ones((2, 4)), verbose=0)
    assert_converts(saved_as(way, model, "m"), model)
    assert modelstow.load_frozen_model("web").predict(X[:1]).shape == (1, 4)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16", "float16", "float64"])
def test_other_precisions_become_float32(policy):
    model = small(layers.Dense(400, "relu", dtype=policy), layers.Dense(2, dtype=policy))
    assert_converts(model, model, tolerance=0.05)
    assert not {"DT_HALF", "DT_BFLOAT16", "DT_DOUBLE"} & set(Path("web/model.json").read_text().split('"'))


@pytest.mark.parametrize("way", ["live", "keras", "h5"])
def test_the_state_of_a_stateful_layer_becomes_inputs_and_outputs(way):
    model = keras.Sequential([keras.Input(batch_shape=(1, 2, 3)), layers.GRU(3, stateful=True)])
    modelstow.convert(saved_as(way, model, "m"), "web")
    converted, state = modelstow.load_frozen_model("web"), np.zeros((1, 3))
    for _ in range(2):
        result, state = converted.predict([X[None], state]).values()
        np.testing.assert_allclose(result, model(X[None]), atol=1e-5)


def test_outputs_by_name_come_by_name_and_can_be_chosen():
    modelstow.convert(zoo.build("by_name"), "web", outputs=["price"])
    document = json.loads(Path("web/model.json").read_text())
    assert document["userDefinedMetadata"] == {"structuredOutputKeys": ["price"]}
    assert list(document["signature"]["outputs"]) == ["price"]


def test_files_of_earlier_releases():
    """They wrote HDF5 under any name, and named an initializer that Keras no longer knows."""
    model = small(layers.Reshape((2, 2)), layers.LSTM(2))
    Path(saved_as("h5", model, "m")).rename("hdf5.keras")
    with zipfile.ZipFile(saved_as("keras", model, "m")) as new, zipfile.ZipFile("old.keras", "w") as old:
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b'"Orthogonal"', b'"OrthogonalInitializer"'))
    for name in ("hdf5.keras", "old.keras"):
        assert_converts(name, model)


def test_a_time_distributed_layer_with_free_steps_is_checked_against_keras_itself(caplog):
    model = zoo.build("tagger")
    assert_converts(model, model, *zoo.inputs_for(model))
    assert "own library cannot" not in caplog.text
