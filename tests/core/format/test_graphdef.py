"""A `.pb` file that is not a GraphDef is never taken for one."""

import pytest

import modelstow
from tests.support.models import assert_weights, weights


def field(number, data):
    return bytes([number << 3 | 2, len(data)]) + data


GRAPH = field(1, field(1, b"x") + field(2, b"Placeholder")) + field(4, b"\x08\x1b")
SAVED_MODEL = b"\x08\x01" + field(2, field(2, GRAPH))
OTHERS = {
    "SavedModel": SAVED_MODEL,
    "MetaGraphDef": field(1, field(2, b"") + field(4, b"serve")) + field(2, GRAPH),
    "Keras metadata": field(1, b"\x10\x01" + field(3, b"root")),
    "Example": field(1, field(1, field(1, b"label"))),
    "ONNX": b"\x08\x08" + field(2, b"producer"),
    "text": b'node {\n  name: "x"\n}\n',
    "cut short": GRAPH[:-6],
    "no nodes": field(4, b"\x08\x1b"),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_it_is_neither_loaded_nor_published(tmp_path, kind):
    modelstow.save(weights(), tmp_path / "live")
    (source := tmp_path / "other.pb").write_bytes(OTHERS[kind])
    for verb in (modelstow.copy, modelstow.move, lambda source, _: modelstow.load(source)):
        with pytest.raises(modelstow.CorruptModelError, match=r"other\.pb: .*not a \w+ GraphDef"):
            verb(source, tmp_path / "live/model.json")
    assert source.exists()
    assert_weights(modelstow.load(tmp_path / "live"), weights())


def test_a_graph_is_published(tmp_path):
    (tmp_path / "frozen.pb").write_bytes(GRAPH)
    modelstow.copy(tmp_path / "frozen.pb", tmp_path / "live")
    assert modelstow.load(tmp_path / "live").model_topology == GRAPH
