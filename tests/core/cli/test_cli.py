import json
import os

import pytest
from click.testing import CliRunner

import modelstow
from modelstow._cli import main
from tests.support.models import assert_weights, mixed, own_files, weights
from tests.support.processes import python


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == code, result.output
    return result.stdout if code == 0 else result.stderr


@pytest.fixture
def model(tmp_path):
    modelstow.save(
        modelstow.ModelArtifacts(mixed(), model_topology={}, format="layers-model"), tmp_path / "m"
    )
    return tmp_path / "m"


def test_inspect(model):
    lines = [line.split() for line in run("inspect", model).splitlines()]
    assert ["format", "layers-model"] in lines
    assert ["ids", "[20,", "30]", "int32", "2.3", "KiB"] in lines
    info = json.loads(run("inspect", model, "--json"))
    assert info["weights"][3] == {
        "name": "words",
        "shape": [3],
        "dtype": "string",
        "quantization": None,
        "stored_bytes": 1415,
    }
    assert (info["url"], info["checksummed"]) == (str(model / "model.json"), True)


def test_a_release_from_end_to_end(model, folder):
    flags = [f"{key}={value}" for key, value in folder.options["storage_options"].items()]
    shared, target = [f"-o{flag}" for flag in flags], [f"--target-option={flag}" for flag in flags]
    quantize = ["--quantize", "float16", "--quantize", "uint8=w1", "--shard-size", "2KiB"]
    result = json.loads(run("copy", model, f"{folder.url}/a", *quantize, *target, "--json"))
    assert [(w["name"], w["dtype"], w["bytes_after"]) for w in result["quantized"]] == [
        ("w0", "float16", 2000),
        ("w1", "uint8", 1000),
    ]
    assert len(result["shards"]) == 4
    assert "MAX ERROR" in run("copy", model, f"{folder.url}/a", *quantize[:4], *target, "--keep-previous")
    assert "checksums match" in run("verify", f"{folder.url}/a", *shared)
    assert "Deleted 0 files" in run("prune", folder.url, *shared)
    assert "Would delete 5 files" in run("prune", folder.url, "--grace", "0", "-n", *shared)
    assert len(json.loads(run("prune", folder.url, "--grace", "0s", "--json", *shared))["files"]) == 5
    run("move", f"{folder.url}/a", f"{folder.url}/b", *shared)
    assert f"{folder.url}/b/model.json" in run("list", folder.url, *shared)
    assert "Deleted 2 files" in run("remove", f"{folder.url}/b", *shared)
    assert json.loads(run("list", folder.url, "--json", *shared)) == folder.names() == []


def test_exit_codes_come_with_one_line(model, server):
    server.on("", lambda request: request.reply(403))
    next(model.glob("*.bin")).write_bytes(b"")
    (model / "taken.json").write_text("1")
    modelstow.save(weights(), "memory://cli")
    for code, arguments in [
        (1, ["copy", "memory://cli", model / "taken.json"]),
        (2, ["inspect", "nope://m"]),
        (2, ["inspect", model, "-o", "nope=1"]),
        (2, ["copy", model, "memory://x", "--quantize", "int4"]),
        (3, ["inspect", model / "nothing"]),
        (4, ["inspect", server.url]),
        (5, ["verify", model]),
    ]:
        (line,) = run(*arguments, code=code).splitlines()
        assert line.startswith("Error: ")
    assert "is not a size" in run("copy", model, "x", "--shard-size", "big", code=2)


def test_headers_stay_text(server, tmp_path):
    server.files = own_files(weights(), tmp_path / "m")
    run(
        "copy",
        server.url,
        tmp_path / "c",
        "--source-option",
        "headers.X-Key=1.0",
        "--source-option",
        "timeout=5",
    )
    assert server.requests[0].headers["X-Key"] == "1.0"
    assert_weights(modelstow.load(tmp_path / "c"), weights())


def test_a_models_text_cannot_drive_the_terminal(tmp_path):
    evil = "\x1b]0;x\x07\x9b2J\r\n\u202e"
    model = modelstow.ModelArtifacts(
        {evil: weights()["w0"]}, model_topology={}, format=evil, signature={"inputs": {evil: {}}}
    )
    folder = tmp_path / evil
    modelstow.save(model, folder)
    commands = [
        ["inspect", folder],
        ["list", tmp_path],
        ["copy", folder, folder, "--quantize=uint8"],
        ["remove", folder, "-n"],
    ]
    printed = [
        CliRunner().invoke(main, list(map(str, c + extra)), color=True).output
        for c in commands
        for extra in ([], ["--json"])
    ]
    for output in [*printed, run("inspect", folder / "nothing", code=3)]:
        assert "]0;x" in output
        assert all(line.isprintable() for line in output.split("\n"))


def test_the_progress_bar_and_an_ascii_terminal(tmp_path):
    modelstow.save({"é": weights()["w0"]}, tmp_path)
    assert "B/s" in CliRunner().invoke(main, ["copy", str(tmp_path), "memory://bar", "--progress"]).stderr
    code = "from modelstow._cli import main; main()"
    assert "\\xe9" in python(code, "inspect", tmp_path, env={**os.environ, "PYTHONIOENCODING": "cp1251"})


def test_help_needs_no_numpy():
    code = """
        import sys
        from modelstow._cli import main
        main(["--help"], standalone_mode=False)
        print("numpy" in sys.modules)
    """
    assert python(code).endswith("False\n")
