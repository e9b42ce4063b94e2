"""The ways in from TensorFlow itself."""

from pathlib import Path

import keras
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import modelstow
from modelstow import UnsupportedModelError
from tests.converting import in_tfjs
from tests.core.frozen.graphs import noise

X, ROWS = noise(5, 3), tf.TensorSpec([None, 3], name="x")


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(**functions):
    """Each function takes the weights and a batch."""
    module = tf.Module()
    module.weights = [tf.Variable(noise(3, 3, seed=seed)) for seed in range(2)]
    signatures = {
        name: tf.function(lambda x, f=f: f(module.weights, x), input_signature=[ROWS])
        for name, f in functions.items()
    }
    tf.saved_model.save(module, "m", signatures)
    return signatures


def assert_runs_in_tfjs(expected):
    (answer,) = in_tfjs.run_jobs({"": in_tfjs.job(Path("web").absolute(), [X])}, Path.cwd(), "cpu").values()
    in_tfjs.check(answer, tf.nest.flatten(expected))


def loops_and_branches(weights, x):
    def step(state, row):
        mixed = tf.linalg.matvec(weights[0], state) + row
        return tf.cond(row[0] > 0, lambda: tf.tanh(mixed), lambda: mixed * tf.gather(weights[1], 1))

    nested = tf.map_fn(lambda row: tf.map_fn(lambda number: number * weights[1][0, 0], row), x)
    return {"scanned": tf.scan(step, x), "nested": nested, "best": tf.math.top_k(x, 2).indices}


def test_loops_and_branches_that_read_variables(caplog):
    signatures = save(only=loops_and_branches)
    modelstow.convert("m", "web")
    assert "own library cannot" not in caplog.text
    assert_runs_in_tfjs(signatures["only"](X))


def test_a_signature_is_chosen_and_a_missing_file_is_named():
    signatures = save(first=lambda weights, x: x @ weights[0], second=lambda weights, x: x @ weights[1])
    with pytest.raises(
        modelstow.UsageError, match="no signature 'serving_default'; choose one of 'first', 'second'"
    ):
        modelstow.convert("m", "web")
    modelstow.convert("m/saved_model.pb", "web", signature="second")
    assert_runs_in_tfjs(signatures["second"](X))
    next(Path("m/variables").glob("*.data-*")).unlink()
    with pytest.raises(modelstow.ModelNotFoundError, match=r"variables\.data-00000"):
        modelstow.convert("m", "web", signature="second")


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_saved_model_of_tensorflow_1(use_resource, caplog):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3])
        weight = v1.get_variable("w", initializer=noise(3, 2), use_resource=use_resource)
        y = tf.nn.relu(x @ weight)
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(y))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, "m", {"x": x}, {"y": y})
        expected = session.run(y, {x: X})
    modelstow.convert("m", "web")
    assert "own library cannot" not in caplog.text
    assert_runs_in_tfjs(expected)


def test_an_op_that_touches_the_machine_is_refused_before_anything_runs(tmp_path):
    def writes(weights, x):
        tf.io.write_file(str(tmp_path / "ran"), "")
        return x @ weights[0]

    save(serving_default=writes)
    with pytest.raises(UnsupportedModelError, match="allow-list: 'WriteFile'"):
        modelstow.convert("m", "web")
    assert not (tmp_path / "ran").exists()


def test_the_initializer_of_a_saved_model_never_runs(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3])
        v1.saved_model.simple_save(
            session, "m", {"x": x}, {"y": -x}, tf.io.write_file(str(tmp_path / "ran"), "")
        )
    modelstow.convert("m", "web")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("lowered", [False, True])
def test_a_frozen_graph_with_a_loop(lowered):
    layer = keras.layers.GRU(2, return_sequences=True)
    layer.build((None, 3, 1))
    function = tf.function(lambda x: layer(x[..., None]), input_signature=[ROWS])
    frozen = convert_variables_to_constants_v2(function.get_concrete_function(), lower_control_flow=lowered)
    Path("m.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    modelstow.convert("m.pb", "web")
    assert_runs_in_tfjs(function(X))


def test_a_variable_that_changes_is_refused_only_if_an_output_needs_it():
    def counts(weights, x):
        weights[1].assign_add(tf.ones([3, 3]))
        return {"steady": x @ weights[0], "drifting": x @ weights[1]}

    signatures = save(only=counts)
    with pytest.raises(UnsupportedModelError, match="keep state between calls"):
        modelstow.convert("m", "web")
    modelstow.convert("m", "web", outputs="steady")
    assert_runs_in_tfjs(signatures["only"](X)["steady"])


def test_variables_in_several_files_at_a_url(make_folder):
    v1, site = tf.compat.v1, make_folder("http")
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
        y = x = v1.placeholder(tf.float32, [None, 3])
        for number in range(2):
            with tf.device(f"/cpu:{number}"):
                y = y @ tf.Variable(noise(3, 3, seed=number))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, "m", {"x": x}, {"y": y})
        expected = session.run(y, {x: X})
    assert len(list(Path("m/variables").glob("*-of-00002"))) == 2
    site.put({str(file): file.read_bytes() for file in Path("m").rglob("*") if file.is_file()})
    modelstow.convert(f"{site.url}m", "web")
    assert_runs_in_tfjs(expected)


def test_a_list_that_is_written_inside_a_branch_is_refused():
    def collects(weights, x):
        rows = tf.TensorArray(tf.float32, 1)
        return tf.cond(x[0, 0] > 0, lambda: rows.write(0, x * 2), lambda: rows.write(0, -x)).stack()

    save(only=collects)
    with pytest.raises(UnsupportedModelError, match="list inside a branch"):
        modelstow.convert("m", "web")
