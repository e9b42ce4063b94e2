"""The command, as a contestant."""

import json
import subprocess
import sys

NAME = "our command"


def run(*arguments):
    """Return what it reports. Its time includes Python's start."""
    line = [sys.executable, "-m", "modelstow", *arguments, "--json"]
    return json.loads(subprocess.run(line, check=True, capture_output=True).stdout)
