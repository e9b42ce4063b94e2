"""The command, as a contestant."""

import json
import subprocess
import sys

NAME = "our command"


def run(*arguments, storage_options=None):
    """Return what it reports. Its time includes Python's start."""
    flags = [f"-o{name}={value}" for name, value in (storage_options or {}).items()]
    line = [sys.executable, "-m", "modelstow", *arguments, *flags, "--json"]
    return json.loads(subprocess.run(line, check=True, capture_output=True).stdout)
