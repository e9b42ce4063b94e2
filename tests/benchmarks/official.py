"""The official converter. It needs an older Python, so MODELSTOW_TEST_CONVERTER names its command."""

import os
import subprocess

COMMAND = os.environ.get("MODELSTOW_TEST_CONVERTER")
NAME = "official"


def convert(saved_model, target):
    command = [COMMAND, "--input_format=tf_saved_model", saved_model, target]
    subprocess.run(command, check=True, capture_output=True)
    return target
