"""Parts that a test needs. A missing one skips the test, except in CI, where it fails."""

import importlib
import importlib.util
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.request import urlretrieve

import pytest

ROOT = Path(__file__).parents[2]


def require(condition, what):
    if not condition:
        stop = pytest.fail if os.environ.get("MODELSTOW_TEST_STRICT") else pytest.skip
        stop(f"needs {what}")
    return condition


def require_module(name):
    if name.partition(".")[0] in os.environ.get("MODELSTOW_TEST_WITHOUT", "").split():
        pytest.skip(f"this environment leaves out {name} on purpose")
    require(importlib.util.find_spec(name.partition(".")[0]), f"the Python package {name}")
    return importlib.import_module(name)


def require_program(name):
    return require(shutil.which(name) or shutil.which(name, path="/usr/sbin"), f"the program {name}")


def downloads():
    """A folder outside the repository, for other people's packages and models."""
    folder = Path(os.environ.get("MODELSTOW_TEST_DOWNLOADS") or Path.home() / ".cache" / "modelstow-tests")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def move_into_place(download, folder):
    """A test run beside this one may have been quicker."""
    try:
        download.rename(folder)
    except OSError:
        if not folder.exists():
            raise


def npm_packages(name, packages):
    """Install packages once, into a folder of that name, and return its node_modules."""
    folder = downloads() / name
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=downloads()) as scratch:
            command = [require_program("npm"), "install", "--silent", "--ignore-scripts", "--prefix", name]
            subprocess.run([*command, *packages], cwd=scratch, check=True)
            move_into_place(Path(scratch, name), folder)
    return folder / "node_modules"


def hub_file(repository, name):
    """Download a file of a public model on Hugging Face, once."""
    path = downloads() / "hub" / repository / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            urlretrieve(f"https://huggingface.co/{repository}/resolve/main/{name}", Path(scratch, name))
            Path(scratch, name).replace(path)
    return path
