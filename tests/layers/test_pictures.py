"""`modelstow run` with pictures and label files."""

import json
import shutil
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import modelstow
from modelstow._cli import main
from tests.layers.handmade import artifacts, layer, sequential, start
from tests.support.needs import require_module

TEACHABLE_MACHINE = {"packageName": "@teachablemachine/image", "labels": ["red", "green", "blue"]}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def picture(name, pixels, dtype=np.uint8, mode=None, **options):
    image = require_module("PIL.Image").fromarray(np.array(pixels, dtype))
    (image.convert(mode) if mode else image).save(name, **options)
    return name


def run(*arguments, code=0, model="model"):
    result = CliRunner().invoke(main, ["run", model, *arguments])
    assert result.exit_code == code, result.output
    return [" ".join(line.split()) for line in result.output.splitlines()]


def save_mirror(*shape):
    """A model that gives its input back."""
    modelstow.save(artifacts(sequential(start(*shape), layer("Dropout", "y"))), "model")


def seen(*arguments):
    return np.array(json.loads(run(*arguments, "--json")[0])["y"])


def save_colour_namer(folder, files, **options):
    model = artifacts(sequential(start(4, 4, 3), layer("GlobalAveragePooling2D", "y")))
    modelstow.save(model, folder / "model", **options)
    for name, content in files.items():
        (folder / "model" / name).write_bytes(
            content if isinstance(content, bytes) else json.dumps(content).encode()
        )


def test_teachable_machines_metadata_gives_the_range_the_crop_and_the_labels(tmp_path):
    save_colour_namer(tmp_path, {"metadata.json": TEACHABLE_MACHINE})
    wide = picture("wide.png", [[(255, 0, 0)] * 10 + [(0, 254, 127)] * 8 + [(255, 0, 0)] * 10] * 4)
    blue = picture("blue.JPG", [[(0, 0, 255)] * 16] * 16)

    lines = run("-i", wide, "-i", blue)

    assert lines[3:7] == ["picture label score", "wide.png green 1", "wide.png blue 0", "wide.png red -1"]
    assert lines[7].startswith("blue.JPG blue")
    assert "wide.png green 254" in run("-i", wide, "--pixel-range", "0,255")


def test_teachable_machines_zip_runs_as_it_was_downloaded(tmp_path):
    save_colour_namer(tmp_path, {"metadata.json": TEACHABLE_MACHINE})
    archive = shutil.make_archive("tm-my-image-model", "zip", "model")
    assert "green.png green 1" in run("-i", picture("green.png", [[(0, 254, 0)] * 4] * 4), model=archive)


def test_ml5s_metadata_gives_the_range_and_the_order_of_the_labels(tmp_path):
    legend = {"1": [0, 0, 1], "2": [1, 0, 0], "3": [0, 1, 0]}
    meta = {"inputUnits": [4, 4, 3], "inputs": {"image": {"min": 0, "max": 250}}, "isNormalized": True}
    save_colour_namer(tmp_path, {"model_meta.json": meta | {"outputs": {"label": {"legend": legend}}}})
    assert run("-i", picture("a.png", [[(125, 0, 250)]]))[-3:] == ["a.png 1 1", "a.png 2 0.5", "a.png 3 0"]


@pytest.mark.parametrize("text", [b"red\ngreen\nblue", b"\xef\xbb\xbfred\r\ngreen \r\nblue\r\n\r\n"])
def test_a_list_of_labels_says_nothing_of_the_range(tmp_path, text):
    save_colour_namer(tmp_path, {"labels.txt": text, "metadata.json": {"author": "someone"}})
    red = picture("red.png", [[(255, 0, 0)]])
    assert "--pixel-range" in run("-i", red, code=2)[0]
    assert run("-i", red, "--pixel-range", "-1,1")[-3:] == [
        "red.png red 1",
        "red.png green -1",
        "red.png blue -1",
    ]


def test_labels_that_do_not_fit_or_cannot_be_read(tmp_path):
    arguments = ["-i", picture("a.png", [[0]]), "--pixel-range", "0,1"]
    save_colour_namer(tmp_path, {"dict.txt": b"cat\ndog\n"})
    assert run(*arguments)[-1] == "No output has one score for each of the 2 labels."
    (tmp_path / "model" / "metadata.json").write_text("{")
    assert "metadata.json, beside the model, cannot be read" in run(*arguments, code=5)[0]


def test_labels_come_from_the_version_that_runs_also_over_http(tmp_path, nginx):
    save_colour_namer(tmp_path, {"metadata.json": TEACHABLE_MACHINE})
    folder, url = nginx.root / tmp_path.name, f"{nginx.url}/{tmp_path.name}/model.json"
    modelstow.copy("model", folder, label="old")
    (tmp_path / "model" / "metadata.json").write_text(json.dumps(TEACHABLE_MACHINE | {"labels": [*"RGB"]}))
    modelstow.copy("model", folder)
    red = picture("red.png", [[(254, 0, 0)]])

    assert "red.png R 1" in run("-i", red, model=url)
    assert "red.png red 1" in run("-i", red, "--version", "old", model=url)


def test_pictures_as_people_have_them():
    save_mirror(None, None, 3)
    grey = [[0, 255], [51, 102]]
    turned = require_module("PIL.Image").Exif()
    turned[0x0112] = 6  # The camera was on its side.
    files = [
        picture("grey.png", grey),
        picture("palette.png", grey, mode="P"),
        picture("deep.png", np.array(grey) * 257, np.uint16),
        picture("turned.png", np.rot90(grey), exif=turned),
        picture("no-suffix", grey, format="PNG"),
        picture("clear.png", [[(9, 0), (255, 255)], [(51, 255), (102, 255)]]),
    ]
    batch = seen(*(f"--input={name}" for name in files), "--pixel-range=0,255")
    np.testing.assert_array_equal(batch, np.broadcast_to(np.array(grey)[..., None], (len(files), 2, 2, 3)))


@pytest.mark.parametrize(
    ("shape", "values"),
    [
        ((2, 5, 4), [10, 20, 30, 255] * 10),
        ((3, 2, 5), [10] * 10 + [20] * 10 + [30] * 10),
        ((2, 5, 1), [18.149] * 10),
        ((2, 5), [18.149] * 10),
    ],
)
def test_a_picture_takes_the_shape_of_the_input(shape, values):
    save_mirror(*shape)
    batch = seen("-i", picture("a.png", [[(10, 20, 30)] * 7] * 7), "--pixel-range=0,255")
    np.testing.assert_allclose(batch, np.reshape(values, (1, *shape)), rtol=1e-5)


def test_bad_pictures_and_ranges(tmp_path, monkeypatch):
    save_mirror(None, None, 3)
    good = picture("good.png", np.random.default_rng(0).integers(0, 255, (40, 40, 3)))
    (tmp_path / "cut.png").write_bytes((tmp_path / good).read_bytes()[:200])
    picture("other.jpg", [[0]], format="GIF")
    ranged = "--pixel-range=0,1"

    assert "cut.png cannot be read" in run("-i", "cut.png", ranged, code=2)[0]
    assert "other.jpg is neither a JPEG nor a PNG" in run("-i", "other.jpg", ranged, code=2)[0]
    assert "one by one" in run("-i", good, "-i", picture("small.png", [[0]]), ranged, code=2)[0]
    for text in ("1", "1,0", "0,inf", "a,b"):
        assert "LOW,HIGH" in run("-i", good, f"--pixel-range={text}", code=2)[-1]
    save_mirror(784)
    assert "is no picture's" in run("-i", good, ranged, code=2)[0]
    save_mirror(2, 2, 3)
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert "modelstow[images]" in run("-i", good, ranged, code=1)[0]
