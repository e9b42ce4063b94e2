"""A topology is parsed only if it is read, and that changes nothing else."""

import json
import pickle

import pytest
from hypothesis import given, strategies as st

import modelstow
from modelstow._format import jsontext

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=4),
)
PIECES = [
    *'{}[]:,"\\/-+.eE019 \t\n\0\x1f\x7fé',
    "true",
    "nul",
    "NaN",
    "\\u12",
    "\\ud800",
    '"key":',
    "1" * 5000,
]
SOUND = '{"a":[1,-0.5e+3,{"b":null}],"key":{"c":["\\u00e9\\n",true,false,[],{},10.25]},"d":"e"}'


def outcome(parse, text):
    try:
        value = parse(text.encode())
    except ValueError, modelstow.CorruptModelError:
        return "refused"
    return json.dumps(value, default=jsontext.resolved)


def assert_read_as_python_reads_it(text):
    assert outcome(lambda data: jsontext.parse(data, deferring="key"), text) == outcome(json.loads, text)


@given(VALUES, st.dictionaries(st.text(), VALUES), st.sampled_from([None, 2, "\t"]), st.booleans())
def test_any_valid_object_is_deferred(other, wanted, indent, ensure_ascii):
    value = {"before": other, "key": wanted, "after": {"key": [other]}}
    data = json.dumps(value, indent=indent, ensure_ascii=ensure_ascii).encode()
    found = jsontext.parse(data, deferring="key")
    assert isinstance(found["key"], jsontext.Deferred)
    assert jsontext.with_all_resolved(found) == value


def test_no_single_edit_gets_past_the_check():
    for at in range(1, len(SOUND) + 1):
        assert_read_as_python_reads_it(SOUND[:at])
        for piece in ("", *PIECES):
            assert_read_as_python_reads_it(SOUND[:at] + piece + SOUND[at:])
            assert_read_as_python_reads_it(SOUND[:at] + piece + SOUND[at + 1 :])


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_is_read_as_python_reads_it(text):
    assert_read_as_python_reads_it(f'{{"key":[{text}]}}')


@pytest.mark.parametrize(
    "text",
    [
        '{"key":{"a":1},"key":{"b":2}}',
        '{"key":{"a":1},"key":3}',
        '{"key":{"a":1},"k\\u0065y":[2]}',
        '{"key":{"a":NaN},"b":NaN}',
        '[{"key":{}},"key",{}]',
        '{"a":"key","b":{}}',
    ],
)
def test_keys_and_constants_that_could_mislead(text):
    assert_read_as_python_reads_it(text)


def test_a_damaged_topology_fails_the_load_itself(tmp_path):
    (tmp_path / "model.json").write_text('{"modelTopology": {"node": [{"op": "Add"} {}]}}')
    with pytest.raises(modelstow.CorruptModelError, match=r"model\.json: it is not valid JSON"):
        modelstow.load(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_way_to_the_topology_gives_it(tmp_path, encoding):
    topology = {"node": [{"name": "é", "op": "Placeholder", "big": 2**70}]}
    (tmp_path / "model.json").write_text(
        json.dumps({"modelTopology": topology}, ensure_ascii=False), encoding
    )

    def fresh():
        return modelstow.load(tmp_path)

    modelstow.save(fresh(), tmp_path / "saved")
    modelstow.copy(tmp_path, tmp_path / "copied")
    models = [
        fresh().replace(format="x"),
        fresh().with_weights({"w": [1]}),
        pickle.loads(pickle.dumps(fresh())),
    ]
    for model in [fresh(), *models, modelstow.load(tmp_path / "saved"), modelstow.load(tmp_path / "copied")]:
        assert model.model_topology == topology
        assert model.model_topology is model.model_topology
    assert b"Deferred" not in pickle.dumps(fresh())
