"""A frozen GraphDef. The core reads these itself, as models whose topology is binary."""

from pathlib import Path

from modelstow.plugin import FrozenGraph


def write(graph: FrozenGraph, path: Path) -> None:
    """TensorFlow has imported these very bytes already."""
    path.write_bytes(graph.graph_def)
