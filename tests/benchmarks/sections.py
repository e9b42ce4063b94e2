"""Running one module of rows."""

import importlib
import tempfile
from pathlib import Path

from tests.benchmarks import report
from tests.benchmarks.harness import Bench


def run_section(name, rounds):
    module, results = importlib.import_module(f"tests.benchmarks.{name}"), []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), rounds)
        with bench.cleanup:
            for result in module.rows(bench):
                results.append(result)
                print(report.table([result]).split("\n", 2 * hasattr(result, "work"))[-1], end="", flush=True)
    return module.TITLE, results
