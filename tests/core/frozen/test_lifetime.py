import json
import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import modelstow
from modelstow import FrozenModel, UsageError
from tests.core.frozen.graphs import (
    LANGID,
    artifacts,
    branching,
    const,
    frozen,
    graph,
    lookup,
    node,
    noise,
    placeholder,
    python,
)
from tests.support.needs import require

MEASURES_MEMORY = sys.platform == "linux" and "asan" not in os.environ.get("LD_PRELOAD", "")
MEMORY = """
import re, sys, numpy as np, modelstow
def mebibytes(name):
    return int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) >> 10
"""


def slow_model():
    nodes = [placeholder("h0"), const("w", sizes=[600, 600])]
    nodes += [node(f"h{n + 1}", "MatMul", f"h{n}", "w") for n in range(40)]
    model = frozen(nodes, {"w": np.eye(600, dtype=np.float32)})
    model.predict(noise(1, 600))
    return model


def test_threads_share_a_model():
    model = FrozenModel(lookup(2, [str(number) * 30 for number in range(400)]))
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda number: model.predict([str(number) * 30]).item(), range(400))
    assert list(found) == list(range(400))


def test_a_call_releases_the_gil_and_survives_close():
    model, x = slow_model(), noise(600, 600)
    started = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(lambda: started.set() or model.predict(x))
        started.wait()
        ticks = 0
        while not future.done():
            time.sleep(0.001)
            if (ticks := ticks + 1) == 10:
                model.close()
    assert ticks > 10
    np.testing.assert_allclose(future.result(), x, rtol=1e-5)


def test_a_closed_model_says_so():
    with FrozenModel(lookup(1)) as model:
        assert model.predict(["dog"]) == [1]
    model.close()
    for use in (lambda: model.predict(["dog"]), lambda: model.inputs, lambda: pickle.dumps(model)):
        with pytest.raises(UsageError, match="closed"):
            use()


def test_a_pickle_holds_the_whole_model_and_what_was_allowed(tmp_path):
    assert pickle.loads(pickle.dumps(FrozenModel(lookup(2)))).predict(["eel"]) == [2]
    listing = artifacts([placeholder("x", "DT_STRING"), node("y", "MatchingFiles", "x")])
    copy = pickle.loads(pickle.dumps(FrozenModel(listing, allow_ops=["MatchingFiles"])))
    assert copy.predict(str(tmp_path)).data() == [str(tmp_path)]


def test_the_model_keeps_its_weights_alive(tmp_path):
    modelstow.save(branching(200), tmp_path)
    model, x = modelstow.load_frozen_model(tmp_path), noise(1, 200)
    litter = [np.full((200, 200), 9, np.float32) for _ in range(20)]
    np.testing.assert_allclose(model.predict([True, x]), x @ noise(200, 200), atol=1e-4)
    del litter


def test_a_forked_child_gets_an_error_and_a_spawned_one_works():
    require(hasattr(os, "fork"), "fork")
    code = """
import multiprocessing, os, sys, modelstow
model = modelstow.load_frozen_model(sys.argv[1])
model.predict(["x"])
if os.fork() == 0:
    for use in (lambda: model.predict(["x"]), lambda: modelstow.load_frozen_model(sys.argv[1])):
        try:
            use()
        except modelstow.ModelstowError as error:
            print(error)
    model.close()
    sys.exit()
assert os.wait()[1] == 0
for method in ("fork", "spawn"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        try:
            print(pool.apply(model.execute, (["import os"], "language")).data())
        except modelstow.ModelstowError as error:
            print(error)
"""
    *errors, spawned = python(code, LANGID).stdout.splitlines()
    assert ['forked after it had started; use multiprocessing.get_context("spawn")' in e for e in errors] == [
        True
    ] * 3
    assert spawned == "['python']"


@pytest.mark.skipif(not MEASURES_MEMORY, reason="reads Linux's figures, which a sanitizer inflates")
def test_memory_stays_flat_over_1000_rounds():
    code = """
from modelstow.tensors import pack_strings, unpack_strings
from tests.core.frozen.graphs import frozen, lookup, node, placeholder
words = [b"%d" % number * 300 for number in range(300)]
strings, numbers = modelstow.StringTensor(words), np.ones(50_000, np.float32)
nodes = [placeholder("s", "DT_STRING"), placeholder("x"), node("t", "StringUpper", "s")]
nodes += [node("y", "Neg", "x"), node("number", "StringToNumber", "t"), node("fails", "Add", "number", "x")]
model, table = frozen(nodes), lookup(2, words)
for done in range(1100):
    if done == 100:
        before = mebibytes("RssAnon")
    assert unpack_strings(pack_strings(strings)) == model.execute([strings, numbers], ["t", "y"])[0]
    try:
        model.predict([strings, numbers])
    except modelstow.ModelstowError:
        pass
    if done % 10 == 0:
        assert modelstow.FrozenModel(table).predict(words)[-1] == 299
print(mebibytes("RssAnon") - before)
"""
    assert int(python(MEMORY + code).stdout) < 12  # One leaked tensor a round would be 200 MiB.


@pytest.mark.skipif(not MEASURES_MEMORY, reason="reads Linux's figures, which a sanitizer inflates")
def test_more_than_2_gib_of_weights_run_in_their_own_size(tmp_path):
    side, count = 8192, 9
    nodes = [placeholder("x"), *(const(f"w{n}", sizes=[side, side]) for n in range(count))]
    nodes += [node(f"p{n}", "MatMul", "x", f"w{n}") for n in range(count)]
    nodes.append(node("y", "AddN", *(f"p{n}" for n in range(count))))
    # A small weight in front puts the large ones off their alignment in the file.
    specs = [{"name": "pad", "shape": [1], "dtype": "int32"}]
    specs += [{"name": f"w{n}", "shape": [side, side], "dtype": "float32"} for n in range(count)]
    manifest = [{"paths": ["weights.bin"], "weights": specs}]
    (tmp_path / "model.json").write_text(
        json.dumps({"modelTopology": graph(nodes), "weightsManifest": manifest})
    )
    with open(tmp_path / "weights.bin", "wb") as sparse:
        for n in range(1, count + 1):
            sparse.seek(n * side * side * 4)
            sparse.write(np.float32(n).tobytes())
    code = """
modelstow.load_frozen_model(sys.argv[2]).predict(["x"])
before = mebibytes("VmRSS")
y = modelstow.load_frozen_model(sys.argv[1]).predict(np.ones((1, 8192)))
print(y[0, -1], y.sum(), mebibytes("VmHWM") - before)
"""
    last, total, growth = map(float, python(MEMORY + code, tmp_path, LANGID).stdout.split())
    assert last == total == sum(range(count + 1))
    assert growth < 1.1 * count * 256
