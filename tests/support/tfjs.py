"""Stock TF.js, from npm."""

import os
import subprocess

from tests.support.needs import npm_packages, require_program

VERSION = "4.22.0"


def node_modules():
    packages = [f"@tensorflow/{name}@{VERSION}" for name in ("tfjs", "tfjs-backend-wasm")]
    return npm_packages(f"tfjs-{VERSION}", packages)


def run_node(script, *arguments):
    """Run a CommonJS script that may require TF.js, and return what it prints."""
    command = [require_program("node"), str(script), *map(str, arguments)]
    environment = {**os.environ, "NODE_PATH": str(node_modules())}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout
