import numpy as np
import pytest

from modelstow import CorruptModelError, FrozenModel, ModelArtifacts
from modelstow._frozen import InferenceError, UnsupportedModelError
from tests.core.frozen.graphs import (
    artifacts,
    call,
    const,
    dense,
    frozen,
    function,
    fused,
    graph,
    node,
    placeholder,
    python,
    shape,
)

STRINGS = {"Tin": ["DT_STRING"], "Tout": ["DT_STRING"]}


def unary(name, *ops):
    """A function that applies each op to its argument."""
    nodes = [node(f"n{at}", op, "a") for at, op in enumerate(ops)]
    return function(name, {"a": "DT_STRING"}, nodes, [("DT_STRING", "a")])


def calling(name, functions):
    return frozen([placeholder("x", "DT_STRING"), node("y", name, "x")], functions=functions)


def test_one_error_lists_every_refused_or_unknown_op(tmp_path):
    setup = [const("path", "DT_STRING"), node("write", "WriteFile", "path", "path")]
    nodes = [placeholder("x", "DT_STRING"), node("a", "ReadFile", "x"), node("b", "Invented", "x")]
    nodes.append(node("c", "PartitionedCall", "x", f=call("outer"), **STRINGS))
    functions = [unary("outer", "inner"), unary("inner", "MatchingFiles")]
    with pytest.raises(UnsupportedModelError) as caught:
        frozen(nodes, {"path": str(tmp_path / "written")}, functions, model_initializer=graph(setup))
    assert caught.value.ops == ("Invented", "MatchingFiles", "ReadFile", "WriteFile")
    assert all(op in str(caught.value) for op in caught.value.ops)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "op",
    [
        "PyFunc",
        "EagerPyFunc",
        "SaveV2",
        "RestoreV2",
        "PrintV2",
        "ImmutableConst",
        "InitializeTableFromTextFileV2",
        "DecodeProtoV2",
        "DebugIdentityV2",
        "TextLineDataset",
        "RemoteCall",
        "Abort",
        "_Send",
        "VarHandleOp",
        "SimpleMLLoadModelFromPathWithHandle",
    ],
)
def test_ops_that_reach_outside_are_refused(op):
    with pytest.raises(UnsupportedModelError, match=op):
        frozen([node("n", op)])


def test_an_op_cannot_pass_for_a_function():
    with pytest.raises(UnsupportedModelError, match="ReadFile"):
        frozen(
            [placeholder("x", "DT_STRING"), node("y", "PartitionedCall", "x", f=call("ReadFile"), **STRINGS)]
        )
    with pytest.raises(CorruptModelError, match="a function cannot be called 'ReadFile'"):
        calling("ReadFile", [unary("ReadFile")])


def test_an_op_cannot_hide_in_a_fused_one():
    with pytest.raises(UnsupportedModelError, match="ReadFile"):
        FrozenModel(fused("_FusedMatMul", ["BiasAdd", "ReadFile"]))


def test_the_caller_can_allow_an_op(tmp_path):
    (tmp_path / "note").write_bytes(b"mine")
    model = artifacts([placeholder("x", "DT_STRING"), node("y", "ReadFile", "x")])
    assert FrozenModel(model, allow_ops=["ReadFile"]).predict(str(tmp_path / "note")).bytes() == [b"mine"]


def test_functions_that_nothing_calls_are_dropped():
    assert calling("f", [unary("unused", "ReadFile", "Invented"), unary("f")]).predict("a").data() == ["a"]


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ([unary("f0", "f1"), unary("f1", "f0")], "calls itself"),
        ([unary(f"f{n}", f"f{n + 1}") for n in range(2000)], "50 nested function calls"),
        ([unary(f"f{n}", *[f"f{n + 1}"] * 10) for n in range(9)], "1,000,000 nodes"),
        ([unary("f0"), unary("f0", "ReadFile")], "two functions"),
    ],
)
def test_calls_cannot_grow_without_bound(functions, message):
    with pytest.raises(CorruptModelError, match=message):
        calling("f0", functions)


@pytest.mark.parametrize(
    ("constant", "weight", "message"),
    [
        (
            const("w", sizes=[2, 3]),
            np.ones((3, 2), "f4"),
            r"\(3, 2\), but its node needs float32 of shape \(2, 3",
        ),
        (const("w", "DT_INT32", [1]), np.ones(1, "f4"), "is float32 .* needs int32"),
        (const("w", "DT_STRING", [1]), np.ones(1, "f4"), "needs string"),
        (const("w", sizes=[1]), ["a"], "is string .* needs float32"),
        (const("w", "DT_UINT8", [1]), np.int32([256]), "outside its node's type"),
        (const("w", "DT_RESOURCE"), np.int32(1), "cannot be a constant of type 'resource'"),
        (
            const("w", dtype="DT_FLOAT", sizes=[2]) | {"name": "v"},
            np.ones(2, "f4"),
            "no weights for the constants 'v'",
        ),
    ],
)
def test_a_weight_must_fit_its_node(constant, weight, message):
    with pytest.raises(CorruptModelError, match=message):
        frozen([constant], {"w": weight})


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([], "no nodes"),
        ([7], r"malformed at node\[0\]: 7 is not an object"),
        (
            [placeholder("x", "DT_INVENTED")],
            r"node\[0\].attr\['dtype'\].type: 'DT_INVENTED' is not a valid dtype",
        ),
        ([node("x", "Placeholder", dtype={"type": 99})], "invalid type in 'dtype'"),
        ([node("x", "NoOp", text={"s": "not base64!"})], "not a valid base64"),
        ([placeholder("x", sizes=[2**40, 2**40])], "invalid shape"),
        ([placeholder("x"), placeholder("x")], "defined twice"),
        ([placeholder("x\x1b[2J")], r"'x\\x1b\[2J' has a name"),
        ([node("y", "Relu", "x")], "uses the node 'x', but does not define it"),
        ([node("y", "Relu", "y", T="DT_FLOAT")], "cycle"),
        ([placeholder("x"), node("y", "_FusedMatMul", "x")], "has 1 inputs"),
        ([placeholder("x"), node("y", "Unpack", "x", num=2**31 - 1)], "100,000 inputs or outputs"),
        ([placeholder("x"), node("y", "Unpack", "x", num=-4)], "negative num"),
        ([const("c", sizes=[2**20, 2**20], floatVal=[1])], "constants that repeat a value"),
        ([const("c", "DT_STRING", [10**6], stringVal=["QUFB" * 1000])], "constants that repeat a value"),
        ([const("c", sizes=[2], tensorContent="AAAA")], "holds 3 bytes"),
        ([const("c", sizes=[1], floatVal=[1, 2])], "lists 2 values"),
        (
            [node("c", "Const", dtype="DT_INT32", value={"tensor": {"dtype": 1, "tensorShape": shape()}})],
            "type",
        ),
    ],
)
def test_a_malformed_graph_is_explained(nodes, message):
    with pytest.raises(CorruptModelError, match=message):
        frozen(nodes)


@pytest.mark.parametrize("iterations", [-5, 2**31 - 1])
def test_a_loops_parallelism_is_bounded(iterations):
    enter = node("enter", "Enter", "x", frame_name="loop", parallel_iterations=iterations)
    assert frozen([placeholder("x"), enter, node("y", "Exit", "enter")]).predict(3) == 3


def test_bytes_that_are_not_a_graph():
    with pytest.raises(CorruptModelError, match="not a GraphDef"):
        FrozenModel(ModelArtifacts(model_topology=b"<!doctype html>"))


@pytest.mark.parametrize(
    "signature",
    [
        {"inputs": ["x"]},
        {"outputs": {"y": {}}},
        {"outputs": {"y": {"name": "y:4"}}},
        {"inputs": {"x": {"name": "x", "resourceId": 1}}},
    ],
)
def test_a_malformed_signature_is_explained(signature):
    with pytest.raises(CorruptModelError, match=r"signature|resource"):
        FrozenModel(dense().replace(signature=signature))


def noisy():
    return frozen(
        [
            placeholder("ok", "DT_BOOL"),
            const("text", "DT_STRING"),
            node("check", "Assert", "ok", "text"),
            node("y", "Print", "ok", "text", "^check", message="\x1b[2J"),
        ],
        {"text": "\x1b[2Jalarm"},
    )


def test_a_models_text_is_escaped_in_errors():
    with pytest.raises(InferenceError, match="alarm") as caught:
        noisy().predict(False)
    assert str(caught.value).isprintable()


def test_a_model_cannot_write_to_the_terminal(monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    done = python(
        "from contextlib import suppress\n"
        "from tests.core.frozen.test_untrusted import InferenceError, noisy\n"
        "assert noisy().predict(True)\n"
        "with suppress(InferenceError): noisy().predict(False)"
    )
    assert "\x1b" not in done.stdout + done.stderr
    assert "alarm" not in done.stdout + done.stderr


def test_mutated_graphs_raise_only_our_errors():
    # In a process of its own, since the failure to look for is an abort.
    report = python("from tests.core.frozen.fuzzing import fuzz; print(*fuzz(range(1500)))").stdout
    ran, refused = map(int, report.split()[-2:])
    assert min(ran, refused) > 100
