import json

import numpy as np
import pytest

import modelstow
from tests.core.cli.test_cli import run
from tests.support.models import foreign_files, tuned, weights, write_files


@pytest.fixture
def export(tmp_path):
    files = {
        **foreign_files(weights(), userDefinedMetadata={"old": 1, "gone": 2}),
        "labels.txt": b"cat",
        "notes.md": b"",
    }
    return write_files(tmp_path / "export", files)


def test_copy_says_what_it_carried_reused_and_left(export, tmp_path):
    run("copy", export, tmp_path / "site")
    text = run("copy", export, tmp_path / "site", "--label", "v1")
    assert text.splitlines()[1:] == [
        "Already there, and not sent: 3 shards",
        "Carried: 'labels.txt'",
        "Left behind (--include takes a file along): 'notes.md'",
        f"Version: {modelstow.inspect(tmp_path / 'site').version} (v1)",
    ]
    assert json.loads(run("move", export, tmp_path / "moved", "--include", "*.md", "--json"))["left"] == []


def test_metadata_is_set_on_a_copy_and_inspect_shows_it(export, tmp_path):
    pairs = ["gone=null", "n=3", "release=1.10", "sha=1e5", "nan=NaN", 'tags=["a"]', "note=a=b\x1b[2J"]
    run("copy", export, tmp_path / "site", "--label", "v1", *(f"--metadata={pair}" for pair in pairs))
    expected = {
        "old": 1,
        "n": 3,
        "release": "1.10",
        "sha": "1e5",
        "nan": "NaN",
        "tags": ["a"],
        "note": "a=b\x1b[2J",
    }
    info = json.loads(run("inspect", tmp_path / "site", "--json"))
    assert (info["user_defined_metadata"], info["label"]) == (expected, "v1")
    lines = dict(line.split(None, 1) for line in run("inspect", tmp_path / "site").splitlines() if line)
    assert (lines["version"], lines["label"], json.loads(lines["metadata"])) == (
        info["version"],
        "v1",
        expected,
    )
    assert "KEY=VALUE" in run("copy", export, tmp_path / "site", "--metadata", "oops", code=2)


def test_conditions_have_their_own_exit_code(export, tmp_path):
    site = tmp_path / "site"
    version = json.loads(run("copy", export, site, "--no-overwrite", "--label", "v1", "--json"))["version"]
    for flags in (["--no-overwrite"], ["--if-version", "stale"], ["--label", "v1"]):
        run("copy", export, site, *flags, code=6)
    run("copy", export, site, "--if-version", "", code=2)
    run("copy", export, site, "--if-version", version)
    run("restore", site, "v1", "--if-version", version, code=6)
    run("remove", site, "--if-version", version, code=6)


def test_versions_are_listed_read_restored_and_removed(tmp_path):
    first, second = (modelstow.save(weights(n), tmp_path, label=f"v{n}") for n in (1, 2))
    rows = [line.split() for line in run("versions", tmp_path).splitlines()[1:]]
    assert [(*row[:2], row[-2]) for row in rows] == [
        (second.version, "v2", "current"),
        (first.version, "v1", "kept"),
    ]
    assert json.loads(run("versions", tmp_path, "--json"))[1]["saved_at"].endswith("+00:00")
    pin = run("digest", tmp_path, "--version", "v1").strip()
    assert "pinned digest" in run("verify", tmp_path, "--version", "v1", "--digest", pin)
    run("verify", tmp_path, "--digest", pin, code=5)
    run("inspect", tmp_path, "--version", "v9", code=3)
    assert f"is at version {first.version} (v1)" in run("restore", tmp_path, "v1")
    assert json.loads(run("digest", tmp_path, "--json")) == pin
    assert "Deleted 2 files" in run("remove", tmp_path, "--version", "v2")


def test_diff_prints_a_short_table(tmp_path):
    many = weights(count=30, size=4)
    modelstow.save({**many, "gone": [1]}, tmp_path, label="v1")
    changed = {name: value + np.float32(int(name[1:])) for name, value in tuned(many, "w0").items()}
    modelstow.save(modelstow.ModelArtifacts({**changed, "w1": many["w1"] * np.nan}, format="x"), tmp_path)
    lines = run("diff", tmp_path, "--a-version", "v1").splitlines()
    assert [line.split() for line in lines[1:4]] == [
        ["gone", "removed"],
        ["w1", "changed", "inf"],
        ["w29", "changed", "29"],
    ]
    assert lines[21:] == [
        "0 added, 1 removed, 30 changed; --all shows the other 11",
        "Also different: format",
    ]
    assert len(run("diff", tmp_path, "--a-version", "v1", "--all").splitlines()) == 34
    assert json.loads(run("diff", tmp_path, "--a-version", "v1", "--json"))["changed"]["w1"] == "Infinity"
    assert run("diff", tmp_path, tmp_path) == "The models are the same\n"
    run("diff", tmp_path, code=2)
