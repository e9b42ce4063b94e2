"""Stock TF.js reads what we write, and the other way round."""

import json
from pathlib import Path

import numpy as np

import modelstow
from tests.support.models import mixed, weights, write_files
from tests.support.scripted import uploaded_files
from tests.support.tfjs import run_node


def tfjs(*arguments):
    return json.loads(run_node(Path(__file__).with_name("tfjs_io.js"), *arguments).splitlines()[-1])


def describe(model):
    return {
        name: {
            "dtype": str(value.dtype),
            "shape": list(value.shape),
            "bytes": [item.hex() for item in value.bytes()]
            if value.dtype == "string"
            else value.tobytes().hex(),
        }
        for name, value in model.weights.items()
    }


def test_tfjs_gets_the_same_values(nginx, tmp_path):
    values = {
        **mixed(),
        "scalar": "hi",
        "nothing": modelstow.StringTensor([]),
        "z": np.complex64(1 + 2j),
        **weights(1, 3, 9999),
    }
    saves = {str(q): {"quantize": q, "shard_size": 4099} for q in (None, "uint8", "uint16", "float16")}
    for name, options in saves.items():
        modelstow.save(values, nginx.root / "js" / name, **options)
    # A small group and then a large one is the layout that TF.js misreads. It cannot read plain uint8 either.
    specs = [{"name": name, "shape": [4], "dtype": "uint8"} for name in "abcde"]
    groups = [{"paths": ["1"], "weights": specs[:1]}, {"paths": ["2"], "weights": specs[1:]}]
    source = write_files(
        tmp_path, {"model.json": json.dumps(groups).encode(), "1": b"\1" * 4, "2": bytes(range(240, 256))}
    )
    modelstow.copy(source, nginx.root / "js/copied")
    modelstow.save(modelstow.load(source), nginx.root / "js/saved")
    urls = [f"{nginx.url}/js/{name}/model.json" for name in (*saves, "copied", "saved")]
    assert tfjs("weights", *urls) == [describe(modelstow.load(url)) for url in urls]


def test_we_read_what_tfjs_posts_and_it_runs_what_we_save(server, nginx, tmp_path):
    server.on("", lambda request: request.reply(200))
    expected = tfjs("post", server.url)
    for request in server.requests:
        files = uploaded_files(request)
        assert describe(modelstow.from_files(files)) == expected[request.name]
        assert describe(modelstow.load(write_files(tmp_path / request.name, files))) == expected[request.name]
    assert len(server.requests) == 2
    modelstow.copy(tmp_path / "layers", nginx.root / "layers", shard_size=7)
    assert tfjs("predict", f"{nginx.url}/layers/model.json") == expected["prediction"]
