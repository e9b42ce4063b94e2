"""A quick share of the exploration. `python -m tests.explorer` does all of it."""

import pytest

from tests.explorer.search import explore_all, explore_seed

pytestmark = pytest.mark.parametrize("support", ["full", "writes", "none"])


@pytest.mark.parametrize(
    "names",
    [
        ("move a to b", "save a"),
        ("remove a", "save a"),
        ("save a", "save a too"),
        ("save a", "prune at once"),
        ("save new", "prune at once"),
    ],
    ids=" | ".join,
)
def test_every_order_with_two_interruptions(support, names):
    assert explore_all(support, names, interruptions=2, faults=0) > 20


@pytest.mark.parametrize(
    "names", [("move a to b", "move b to a"), ("move face to new", "move hand to new")], ids=" | ".join
)
def test_every_order_of_two_moves_with_one_interruption(support, names):
    assert explore_all(support, names, interruptions=1, faults=0) > 20


@pytest.mark.parametrize(
    "names",
    [
        ("save a if unchanged", "save a if unchanged, keeping"),
        ("save a if unchanged", "remove a"),
        ("save a with a label", "move a to b"),
        ("restore the unlabelled if unchanged", "prune"),
        ("restore the labelled", "remove the labelled"),
        ("restore the labelled", "copy cats to a"),
    ],
    ids=" | ".join,
)
def test_every_order_of_releases_with_one_interruption(support, names):
    assert explore_all(support, names, interruptions=1, faults=0) > 2


def test_every_order_with_an_interruption_and_a_fault(support):
    assert explore_all(support, ("save a", "remove a"), interruptions=1, faults=1) > 200


def test_seeded_runs_of_two_and_three_verbs(support):
    traces = [explore_seed(support, seed) for seed in range(300)]
    assert traces[:20] == [explore_seed(support, seed) for seed in range(20)]
    for fault in ("crash", "lost request", "lost reply"):
        assert any(step.endswith(fault) for trace in traces for step in trace)
