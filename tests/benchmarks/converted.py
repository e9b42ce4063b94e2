"""How large and how quick converted models are in TF.js, beside those of the official converter."""

from functools import partial

import modelstow
from tests.benchmarks import official
from tests.benchmarks.harness import US, Row, SelfTimed
from tests.converting import in_tfjs
from tests.with_tensorflow.converting import zoo

TITLE = "Converted models in TF.js"

# The official converter's results run for these, on this backend. The last is how many calls are timed.
MODELS = [
    ("tabular", "wasm", 2001),
    ("keyword_spotter", "wasm", 2001),
    ("MobileNetV2", "wasm", 101),
    ("MobileNetV3Small", "wasm", 101),
    ("ResNet50", "wasm", 31),
    ("Xception", "wasm", 15),
    ("EfficientNetB0", "cpu", 7),
]


def rows(bench):
    for name, backend, calls in MODELS:
        model, saved = zoo.build(name), bench.folder / name
        model.export(saved, verbose=False)
        modelstow.convert(saved, ours := saved.with_suffix(".ours"))
        folders = {US: ours}
        if official.COMMAND:
            folders[official.NAME] = official.convert(saved, saved.with_suffix(".official"))
        sizes = {
            who: sum(file.stat().st_size for file in folder.iterdir()) / 1024
            for who, folder in folders.items()
        }
        yield Row(f"Size, {name}", sizes, unit="KiB")

        inputs = zoo.inputs_for(model, batch=1)
        contestants = {
            who: partial(_call, in_tfjs.job(folder, inputs, calls), bench.folder, backend)
            for who, folder in folders.items()
        }
        check = partial(_check, zoo.outputs_for(model, inputs))
        yield bench.race(f"One call, {name}, {backend}", contestants, check, rounds=5)


def _call(job, folder, backend):
    (answer,) = in_tfjs.run_jobs({"": job}, folder, backend).values()
    return SelfTimed(answer["seconds"], answer)


def _check(expected, name, answer):
    in_tfjs.check(answer, expected, 5e-4)
