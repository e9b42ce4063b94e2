"""The manual's examples. Python blocks run unless a comment precedes them; shell blocks, if marked."""

import os
import re
import shutil
import subprocess
import sys

import pytest

import modelstow
from tests.support.needs import ROOT, require_module, require_program
from tests.support.servers import BUCKET

PAGES = {page.name: page.read_text() for page in sorted((ROOT / "docs").glob("*.md"))}
PYTHON = re.compile(r"(?<!-->\n)```python\n(.*?)```", re.DOTALL)


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    return tmp_path


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if PYTHON.search(text)])
def test_python_examples(page, checkout):
    code = "\n".join(PYTHON.findall(PAGES[page]))
    if "load_frozen_model" in code:
        require_module("google.protobuf")
    subprocess.run([sys.executable, "-c", code], cwd=checkout, check=True)


def test_quoted_files_are_current():
    """Each of these files has a test of its own."""
    quotes = re.findall(r"<!-- file: (.*?) -->\n```\w+\n(.*?)```", "".join(PAGES.values()), re.DOTALL)
    assert len(quotes) == 6
    for name, text in quotes:
        assert text == (ROOT / "docs/examples" / name).read_text(), name


def test_the_release_script(checkout, s3):
    (script,) = re.findall(r"<!-- run -->\n```sh\n(.*?)```", PAGES["command.md"], re.DOTALL)
    require_program("jq")
    live, options = f"s3://{BUCKET}/releases/langid", {"storage_options": s3.options}

    def release(label, check="true", script=script):
        environment = {
            **os.environ,
            "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
            "AWS_ENDPOINT_URL": s3.endpoint,
            "BUCKET": f"s3://{BUCKET}/releases",
            "RELEASE": label,
            "LIVE_CHECK": check,
        }
        return subprocess.run(
            ["bash", "-c", script], cwd=checkout, env=environment, capture_output=True, text=True
        )

    assert release("v1").returncode == 0
    pin = release("v2").stdout.split()[-1]
    assert release("v3", check="false").returncode == 1
    assert [version.label for version in modelstow.versions(live, **options)] == ["v2", "v3", "v1"]
    info = modelstow.verify(live, digest=pin, **options)
    assert (
        "uint8" in {weight.quantization for weight in info.weights},
        info.user_defined_metadata["release"],
    ) == (True, "v2")

    overtaken = script.replace("pin=$(", 'modelstow restore "$live" v1\npin=$(')
    assert release("v4", script=overtaken).returncode == 6
    assert modelstow.inspect(live, **options).label == "v1"
