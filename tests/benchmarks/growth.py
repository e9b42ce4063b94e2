"""The same work at a usual size and at ten times that."""

import time

import numpy as np

import modelstow
from tests.benchmarks.harness import Grid
from tests.benchmarks.workloads import emptied, same_as, tensors
from tests.support.processes import peak_growth

TITLE = "Growth at ten times the size (local disk; the best of two)"


def repeated(mebibytes):
    block = tensors(8, 1)["layer0/kernel"]
    return {f"w{index}": block for index in range(mebibytes // 8)}


CASES = {
    "512 MiB, 5 GiB": lambda scale: (repeated(512 * scale), None),
    "10,000, 100,000 tensors": lambda scale: (tensors(2 * scale, 10_000 * scale), None),
    "1,000, 10,000 shards": lambda scale: (repeated(16 * scale), 16_778),
    "1, 10 million strings": lambda scale: (
        {"s": [b"%d" % index for index in range(1_000_000 * scale)]},
        None,
    ),
}


def measure(folder, values, shard_size):
    source, target = str(folder / "source"), str(folder / "target")
    calls = {
        "save": lambda: modelstow.save(values, source, shard_size=shard_size),
        "load": lambda: modelstow.load(source),
        "copy": lambda: modelstow.copy(source, target),
    }
    figures = {}
    for _ in range(2):
        emptied(folder)
        for verb, call in calls.items():
            began = time.perf_counter()
            call()
            figures[f"{verb}, s"] = min(time.perf_counter() - began, figures.get(f"{verb}, s", np.inf))
    same_as({n: np.array(v, object) if isinstance(v, list) else v for n, v in values.items()})(
        "copy", modelstow.load(target).weights
    )
    modelstow.remove(target)
    figures["load, MiB"] = peak_growth(f"modelstow.load({source!r})")
    figures["copy, MiB"] = peak_growth(f"modelstow.copy({source!r}, {target!r})")
    return figures


def rows(bench):
    lines = {}
    for work, make in CASES.items():
        small, large = (measure(bench.folder / "m", *make(scale)) for scale in (1, 10))
        lines[work] = {name: f"{small[name]:.3g}, {large[name]:.4g}" for name in small}
    yield Grid(lines)
