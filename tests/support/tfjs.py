"""Stock TF.js, from npm."""

import os
import subprocess
import tempfile
from pathlib import Path

from tests.support.needs import downloads, require_program

VERSION = "4.22.0"


def node_modules():
    folder = downloads() / f"tfjs-{VERSION}"
    if not folder.exists():
        packages = [f"@tensorflow/{name}@{VERSION}" for name in ("tfjs", "tfjs-backend-wasm")]
        with tempfile.TemporaryDirectory(dir=downloads()) as scratch:
            command = [require_program("npm"), "install", "--silent", "--ignore-scripts", "--prefix", "tfjs"]
            subprocess.run([*command, *packages], cwd=scratch, check=True)
            Path(scratch, "tfjs").rename(folder)
    return folder / "node_modules"


def run_node(script, *arguments):
    """Run a CommonJS script that may require TF.js, and return what it prints."""
    command = [require_program("node"), str(script), *map(str, arguments)]
    environment = {**os.environ, "NODE_PATH": str(node_modules())}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout
