"""The tests that need the `tensorflow` package itself, as a reference."""

import os

import numpy as np
import pytest

import modelstow
from modelstow import FrozenModel, ModelArtifacts
from modelstow._frozen import dtypes
from modelstow._frozen.binding.config import CONFIG, IN_CALLER
from modelstow._frozen.preparation import to_graph_def
from tests.core.frozen.graphs import LANGID, branching, fused, lookup, noise, python
from tests.core.frozen.test_onednn import SETTINGS, padded_shortcut
from tests.support.needs import require_module


@pytest.fixture(scope="module")
def tf():
    return require_module("tensorflow")


def run_in_stock(tf, graph_def, feeds, fetch):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph_def), name="")
        return session.run(fetch, feeds)


def test_our_schema_is_a_part_of_tensorflows(tf):
    from modelstow._frozen.graph.schema import GraphDef

    def compare(ours, theirs):
        for field in ours.fields:
            twin = theirs.fields_by_name[field.name]
            kind = twin.TYPE_INT32 if twin.enum_type else twin.type
            assert (field.number, field.type, field.default_value == []) == (
                twin.number,
                kind,
                twin.default_value == [],
            )
            if field.message_type:
                compare(field.message_type, twin.message_type)

    compare(GraphDef.DESCRIPTOR, tf.compat.v1.GraphDef.DESCRIPTOR)
    assert all(tf.as_dtype(code).name == dtypes.name_of(code) for code in range(1, len(dtypes.CODES)))
    config = tf.compat.v1.ConfigProto.FromString(CONFIG)
    rewrites = config.graph_options.rewrite_options
    assert tf.compat.v1.RunOptions.FromString(IN_CALLER).inter_op_thread_pool == -1
    assert dict(config.device_count) == {"GPU": 0}
    assert (rewrites.meta_optimizer_iterations, rewrites.optimizers[-1]) == (rewrites.ONE, "remap")


@pytest.mark.parametrize(
    ("model", "feeds", "fetch"),
    [
        (fused("FusedDepthwiseConv2dNative", ["BiasAdd", "Prelu"]), {"x:0": noise(1, 6, 6, 4)}, "y:0"),
        (branching(200), {"flag:0": True, "x:0": noise(1, 200)}, "y:0"),
        (lookup(1), {"words:0": ["eel", "emu"]}, "ids:0"),
        (lookup(2), {"words:0": ["eel", "emu"]}, "ids:0"),
        (LANGID, {"code:0": [b"import os", b"\xff\xc3 SELECT"]}, "scores:0"),
    ],
)
def test_stock_tensorflow_runs_an_export(tf, model, feeds, fetch):
    model = model if isinstance(model, ModelArtifacts) else modelstow.load(model)
    expected = run_in_stock(tf, to_graph_def(model), feeds, fetch)
    np.testing.assert_allclose(FrozenModel(model).execute(feeds, fetch), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("functional", [False, True])
@pytest.mark.parametrize("form", ["binary", "json"])
def test_control_flow_that_tensorflow_wrote(tf, functional, form):
    from google.protobuf.json_format import MessageToDict
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    weight = tf.Variable(noise(150, 150) / 10)

    @tf.function(autograph=False)
    def recur(x):
        def step(state, row):
            mixed = tf.linalg.matvec(weight, state) + row
            return tf.cond(row[0] > 0, lambda: tf.tanh(mixed), lambda: mixed * noise(150))

        return tf.scan(step, x)

    concrete = recur.get_concrete_function(tf.TensorSpec([None, 150]))
    graph_def = convert_variables_to_constants_v2(
        concrete, lower_control_flow=not functional
    ).graph.as_graph_def()
    assert any(node.op == "Enter" for node in graph_def.node) != functional
    topology = graph_def.SerializeToString() if form == "binary" else MessageToDict(graph_def)
    x = noise(6, 150)
    result = FrozenModel(ModelArtifacts(model_topology=topology)).execute({"x": x}, "Identity")
    np.testing.assert_allclose(result, recur(x), rtol=1e-4, atol=1e-4)


def test_a_frozen_graph_with_its_own_table_initializer(tf):
    with tf.Graph().as_default() as graph:
        pairs = tf.lookup.KeyValueTensorInitializer([b"\xff", b"b"], [b"first" * 9, b"second"])
        table = tf.compat.v1.lookup.StaticHashTable(pairs, b"?")
        tf.identity(table.lookup(tf.compat.v1.placeholder(tf.string, [None], "words")), "found")
        tf.compat.v1.tables_initializer()
    model = FrozenModel(ModelArtifacts(model_topology=graph.as_graph_def().SerializeToString()))
    assert model.execute([b"\xff", b"c"], "found").bytes() == [b"first" * 9, b"?"]


def test_a_program_that_has_imported_tensorflow_keeps_its_choice_of_kernels(tf):
    code = """
import sys, tensorflow, modelstow
from tensorflow.python.util._pywrap_util_port import IsMklEnabled
from modelstow._frozen.binding.library import has_onednn
modelstow.load_frozen_model(sys.argv[1]).predict(["import os"])
assert has_onednn() == IsMklEnabled()
"""
    python(code, LANGID, env={name: value for name, value in os.environ.items() if name not in SETTINGS})


def test_an_exported_padded_shortcut_runs_in_tensorflow_with_onednn(tf, tmp_path):
    modelstow.save(padded_shortcut(), tmp_path / "web")
    code = (
        "import sys, modelstow; print(modelstow.export(*sys.argv[1:], format='saved_model').max_difference)"
    )
    done = python(code, tmp_path / "web", tmp_path / "saved", env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": "1"})
    assert float(done.stdout) < 1e-4


def test_an_export_leaves_the_choice_of_kernels_to_tensorflow(tf, tmp_path):
    modelstow.save(padded_shortcut(), tmp_path / "web")
    report = "from tensorflow.python.util._pywrap_util_port import IsMklEnabled; print(IsMklEnabled())"
    export = "import sys, modelstow; modelstow.export(*sys.argv[1:], format='saved_model')"
    unset = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    after = python(f"{export}; {report}", tmp_path / "web", tmp_path / "saved", env=unset)
    assert after.stdout == python(report, env=unset).stdout
