"""Time modelstow beside its peers: python -m tests.benchmarks [--write] [SECTION...]"""

import argparse
import compileall
import multiprocessing
import os
import platform
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import modelstow
import modelstow_plugins
from tests.benchmarks import report
from tests.benchmarks.sections import run_section
from tests.support.needs import ROOT
from tests.support.servers import CLOUD_ENVIRONMENT
from tests.support.tfjs import VERSION

PAGE = ROOT / "docs/benchmarks.md"
SECTIONS = [
    "published",
    "first_use",
    "inference",
    "layers",
    "loading",
    "saving",
    "distant",
    "throttled",
    "shapes",
    "strings",
    "releases",
    "comparing",
    "coroutines",
    "repacking",
    "converting",
    "converted",
    "processes",
    "verbs",
    "growth",
]
PACKAGES = [
    "numpy",
    "tensorflowjs",
    "fsspec",
    "s3fs",
    "safetensors",
    "tensorizer",
    "runai-model-streamer",
    "tensorflow-cpu",
    "keras",
    "ai-edge-litert",
    "onnxruntime",
    "obstore",
    "icechunk",
]


def machine():
    model = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip("\t :")
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    system = f"{os.cpu_count()} cores of an {model}, {platform.system()}, Python {platform.python_version()}"
    return f"Measured on {time.strftime('%Y-%m-%d')} with {system}; TF.js {VERSION}, {packages}."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="rewrite docs/benchmarks.md and its chart")
    arguments = parser.parse_args()
    os.environ.update(CLOUD_ENVIRONMENT, TF_CPP_MIN_LOG_LEVEL="3")
    for package in (modelstow, modelstow_plugins):  # An editable install may have no bytecode.
        compileall.compile_dir(package.__path__[0], quiet=2)
    tables = report.tables_in(PAGE) if arguments.sections else {}
    for name in arguments.sections or SECTIONS:
        # A process for each, so that one section's imports and heap do not weigh on the next.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            title, results = process.submit(run_section, name, arguments.rounds).result()
        tables[title] = report.table(results)
        if arguments.write:
            report.write_page(PAGE, machine(), tables)
    if arguments.write:
        report.write_chart(PAGE.with_suffix(".png"), PAGE)


if __name__ == "__main__":
    main()
