"""Published graph models give what TF.js computes from them."""

import numpy as np
import pytest

import modelstow
from modelstow._frozen.preparation import to_graph_def
from tests.core.frozen.graphs import require_library
from tests.core.frozen.published import check_outputs, inputs_for
from tests.support import corpus
from tests.support.needs import require

GRAPHS = {entry["id"]: entry for entry in corpus.models() if entry["format"] == "graph"}


@pytest.mark.parametrize("name", list(GRAPHS) or [None])
def test_a_published_model_and_its_export(name):
    require(name, "the corpus")
    require_library()
    expected, path = corpus.expected(GRAPHS[name]), corpus.path_of(GRAPHS[name])
    inputs, outputs = inputs_for(expected), expected["outputs"]

    results = modelstow.load_frozen_model(path).predict(inputs)
    check_outputs([results] if len(outputs) == 1 else [results.pop(o["key"]) for o in outputs], expected)
    assert isinstance(results, np.ndarray) or not results

    exported = modelstow.ModelArtifacts(model_topology=to_graph_def(modelstow.load(path)))
    check_outputs(modelstow.FrozenModel(exported).execute(inputs, [o["name"] for o in outputs]), expected)
