"""Loads and runs mutated graphs. For a long run: python -m tests.core.frozen.fuzzing FIRST_SEED STOP_SEED"""

import copy
import json
import random
import sys

import modelstow
from modelstow._frozen.preparation import to_graph_def
from tests.core.frozen import graphs

FIELDS = [
    "model_topology",
    "model_initializer",
    "signature",
    "initializer_signature",
    "user_defined_metadata",
]
ODD_VALUES = [
    *(
        None,
        True,
        0,
        1,
        -1,
        -2,
        7,
        20,
        21,
        101,
        2**31 - 1,
        2**31,
        2**63,
        0.5,
        float("nan"),
        "-1",
        "99999999999",
    ),
    *(
        "",
        "^",
        ":",
        "x:",
        "x:9",
        "^x",
        "a:b:c:d",
        "\ud800",
        "\0",
        "\x1b[2J",
        "DT_STRING",
        "DT_VARIANT",
        "TkNIVw==",
    ),
    *("Const", "Prelu", "Merge", "NoOp", "Conv1D", "Ones", "Print", "HashTable", "Split", "_FusedMatMul"),
    *(
        [],
        [[]],
        [0],
        [-1, 256],
        {},
        {"list": {}},
        {"func": {}},
        {"tensor": {}},
        {"shape": {"unknownRank": True}},
    ),
]


def nested():
    """Ops with counts and lists, in a function, where TensorFlow checks less than in a graph."""
    node, real = graphs.node, "DT_FLOAT"
    body = [
        graphs.const("axis", "DT_INT32", intVal=[3]),
        graphs.const("w", sizes=[1, 1, 4, 2], floatVal=[1]),
        node("parts", "Split", "axis:output:0", "a", num_split=2, T=real),
        node("whole", "ConcatV2", "parts:output:1", "parts:output:0", "axis:output:0", N=2, T=real),
        node("conv", "Conv2D", "whole:output:0", "w:output:0", strides=[1, 1, 1, 1], padding="SAME"),
        node("pool", "MaxPool", "conv:output:0", strides=[1, 2, 2, 1], ksize=[1, 2, 2, 1], padding="VALID"),
        node("rows", "Unpack", "pool:output:0", num=3, axis=1),
    ]
    nodes = [
        graphs.placeholder("x"),
        node("call", "PartitionedCall", "x", f=graphs.call("f"), Tin=[real], Tout=[real]),
        node("enter", "Enter", "call", frame_name="loop", parallel_iterations=10, is_constant=False),
        node("y", "Exit", "enter"),
    ]
    return graphs.artifacts(nodes, None, [graphs.function("f", {"a": real}, body, [(real, "rows:output:2")])])


def samples():
    image = graphs.noise(1, 6, 6, 4)
    return [
        (graphs.dense().replace(user_defined_metadata={"structuredOutputKeys": ["k"]}), graphs.noise(2, 3)),
        (graphs.fused("_FusedConv2D", ["BiasAdd", "Prelu"]), image),
        (graphs.fused("FusedDepthwiseConv2dNative", ["NoOp", "Relu"]), image),
        (
            graphs.fused(
                "FusedDepthwiseConv2dNative", ["BiasAdd"], dilations=[1, 1, 2, 2], data_format="NCHW"
            ),
            image[:, :4],
        ),
        (graphs.fused("_FusedMatMul", ["BiasAdd", "LeakyRelu"], leakyrelu_alpha=0.1), graphs.noise(3, 4)),
        (nested(), image),
        (graphs.branching(), [True, graphs.noise(1, 2)]),
        (graphs.branching(130), [True, graphs.noise(1, 130)]),
        (graphs.lookup(1), ["cat"]),
        (graphs.lookup(2), ["cat"]),
        (modelstow.load(graphs.LANGID), ["import os"]),
    ]


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def mutate_json(model, chance):
    fields = json.loads(json.dumps({name: getattr(model, name) for name in FIELDS if getattr(model, name)}))
    for _ in range(chance.randint(1, 3)):
        if not (every := list(places(fields))):
            break
        (parent, key), (donor, donor_key) = chance.choice(every), chance.choice(every)
        kin = [other[at] for other, at in every if at == key and at in other] or [None]
        choices = [
            chance.choice(ODD_VALUES),
            chance.choice(ODD_VALUES),
            chance.choice(kin),
            chance.choice(kin),
        ]
        if isinstance(parent[key], int):
            choices += chance.choices([-(2**31), -2, -1, 0, 1, 2, 5, 2**31 - 1, 2**62], k=8)
        parent[key] = copy.deepcopy(chance.choice(choices))
        if chance.random() < 0.2:
            del donor[donor_key]
    return model.replace(**fields)


def mutate_bytes(graph_def, chance):
    data = bytearray(graph_def)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(min(len(data), 1500))
        data[at] = chance.choice([0, 1, 127, 255, chance.randrange(256), data[at] ^ 1 << chance.randrange(8)])
    return modelstow.ModelArtifacts(model_topology=bytes(data))


def fuzz(seeds):
    """Return how many ran, and how many were refused. The last seed printed is the one that crashed."""
    starts = [(model, to_graph_def(model), inputs) for model, inputs in samples()]
    ran = 0
    for seed in seeds:
        print(seed, flush=True)
        chance = random.Random(seed)
        model, graph_def, inputs = chance.choice(starts)
        mutant = mutate_bytes(graph_def, chance) if chance.random() < 0.25 else mutate_json(model, chance)
        try:
            modelstow.FrozenModel(mutant).predict(inputs)
            ran += 1
        except modelstow.ModelstowError as error:
            if not str(error).isprintable():
                raise
    return ran, len(seeds) - ran


if __name__ == "__main__":
    print("{} ran, and {} were refused".format(*fuzz(range(int(sys.argv[1]), int(sys.argv[2])))))
