"""Small graph models, written as TF.js's JSON."""

import base64
import subprocess
import sys

import numpy as np

import modelstow
from modelstow.tensors import library_path
from tests.support.needs import ROOT, require, require_module

LANGID = ROOT / "docs" / "examples" / "langid"


def require_library():
    require_module("google.protobuf")
    try:
        return library_path()
    except modelstow.MissingDependencyError as error:
        return require(False, f"libtensorflow: {error}")


def python(code, *arguments, **options):
    """Run code in a fresh process, which must succeed."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def shape(*sizes):
    return {"dim": [{"size": str(size)} for size in sizes]}


def attribute(value):
    if isinstance(value, dict):
        return value
    if isinstance(value, list):
        items = [attribute(item) for item in value]
        return {"list": {key: [item[key] for item in items] for key in (items[0] if items else ())}}
    if isinstance(value, str):
        return (
            {"type": value} if value.startswith("DT_") else {"s": base64.b64encode(value.encode()).decode()}
        )
    return {{bool: "b", int: "i", float: "f"}[type(value)]: value}


def node(name, op, *inputs, **attributes):
    return {
        "name": name,
        "op": op,
        "input": list(inputs),
        "attr": {k: attribute(v) for k, v in attributes.items()},
    }


def placeholder(name, dtype="DT_FLOAT", sizes=None):
    return node(
        name, "Placeholder", dtype=dtype, **({} if sizes is None else {"shape": {"shape": shape(*sizes)}})
    )


def const(name, dtype="DT_FLOAT", sizes=(), *controls, **values):
    tensor = {"dtype": dtype, "tensorShape": shape(*sizes), **values}
    return node(name, "Const", *controls, dtype=dtype, value={"tensor": tensor})


def call(name):
    return {"func": {"name": name}}


def function(name, arguments, nodes, results):
    """`arguments` maps names to types, and `results` lists (type, tensor)."""
    return {
        "signature": {
            "name": name,
            "inputArg": [{"name": key, "type": dtype} for key, dtype in arguments.items()],
            "outputArg": [{"name": f"out{at}", "type": dtype} for at, (dtype, _) in enumerate(results)],
        },
        "nodeDef": nodes,
        "ret": {f"out{at}": tensor for at, (_, tensor) in enumerate(results)},
    }


def graph(nodes, functions=()):
    return {"node": nodes, "library": {"function": list(functions)}, "versions": {}}


def artifacts(nodes, weights=None, functions=(), **fields):
    return modelstow.ModelArtifacts(
        weights, model_topology=graph(nodes, functions), format="graph-model", **fields
    )


def frozen(nodes, weights=None, functions=(), **fields):
    return modelstow.FrozenModel(artifacts(nodes, weights, functions, **fields))


def names(**tensors):
    return {key: {"name": name} for key, name in tensors.items()}


def noise(*sizes, seed=0):
    return np.random.default_rng([seed, *sizes]).normal(size=sizes).astype(np.float32)


def dense():
    """y = relu(x @ w), with `product` in between."""
    nodes = [
        placeholder("x", sizes=[-1, 3]),
        const("w", sizes=[3, 2]),
        node("product", "MatMul", "x", "w"),
        node("y", "Relu", "product"),
    ]
    signature = {"inputs": names(features="x:0"), "outputs": names(scores="y:0")}
    return artifacts(nodes, {"w": noise(3, 2)}, signature=signature)


def fused(op, steps, **attributes):
    """One fused op, whose input `x` is (1, 6, 6, 4) or, for a product, (3, 4)."""
    kernel = {"_FusedMatMul": (4, 4), "_FusedConv2D": (3, 3, 4, 4)}.get(op, (3, 3, 4, 1))
    weights = {"w": noise(*kernel)}
    weights |= {name: 2 * noise(4, seed=len(name)) for name in ("BiasAdd", "Prelu") if name in steps}
    if op != "_FusedMatMul":
        attributes = {"strides": [1, 1, 1, 1], "padding": "SAME", "data_format": "NHWC"} | attributes
    last = node(
        "y", op, "x", *weights, T="DT_FLOAT", fused_ops=steps, num_args=len(weights) - 1, **attributes
    )
    constants = [const(name, sizes=value.shape) for name, value in weights.items()]
    return artifacts([placeholder("x"), *constants, last], weights)


def branching(size=2):
    """y = x @ f/w if `flag`, else -x, with the weight inside a function."""
    body = [const("f/w", sizes=[size, size]), node("product", "MatMul", "a", "f/w:output:0")]
    functions = [
        function("f", {"a": "DT_FLOAT"}, body, [("DT_FLOAT", "product:product:0")]),
        function("g", {"a": "DT_FLOAT"}, [node("minus", "Neg", "a")], [("DT_FLOAT", "minus:y:0")]),
    ]
    types = {"Tcond": "DT_BOOL", "Tin": ["DT_FLOAT"], "Tout": ["DT_FLOAT"]}
    choice = node("y", "StatelessIf", "flag", "x", then_branch=call("f"), else_branch=call("g"), **types)
    nodes = [placeholder("flag", "DT_BOOL", []), placeholder("x"), choice]
    return artifacts(nodes, {"f/w": noise(size, size)}, functions)


def lookup(style, words=("cat", "dog", "eel")):
    """Maps words to their places in a table, which a TensorFlow 1 or 2 initializer fills."""
    table = node("table", "HashTableV2", key_dtype="DT_STRING", value_dtype="DT_INT64")
    setup = [
        table,
        const("keys", "DT_STRING", [len(words)]),
        const("values", "DT_INT64", [len(words)]),
        node("fill", "LookupTableImportV2", "table", "keys", "values"),
    ]
    weights = {"keys": list(words), "values": np.arange(len(words), dtype=np.int32), "absent": np.int32(-1)}
    nodes = [
        placeholder("words", "DT_STRING", [-1]),
        const("absent", "DT_INT64"),
        node("ids", "LookupTableFindV2", "table", "words", "absent"),
    ]
    if style == 1:
        return artifacts([table, *nodes], weights, model_initializer=graph(setup))
    return artifacts(
        [placeholder("table", "DT_RESOURCE", []), *nodes],
        weights,
        model_initializer=graph([*setup, node("Identity", "Identity", "table", "^fill")]),
        initializer_signature={"outputs": {"Identity:0": {"name": "Identity:0", "resourceId": 7}}},
        signature={
            "inputs": {"unknown:0": {"name": "table:0", "resourceId": 7}, **names(words="words:0")},
            "outputs": names(ids="ids:0"),
        },
    )
