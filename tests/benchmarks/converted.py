"""How large and how quick converted models are in TF.js, beside those of the official converter."""

from concurrent.futures import ThreadPoolExecutor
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
    """The official converter works meanwhile, and is done before anything is timed."""
    with ThreadPoolExecutor(2) as background:
        prepared = [_prepare(name, bench.folder / name, background) for name, _, _ in MODELS]
    for (name, backend, calls), (ours, theirs, inputs, expected) in zip(MODELS, prepared, strict=True):
        folders = {US: ours, official.NAME: theirs.result()} if theirs else {US: ours}
        sizes = {
            who: sum(file.stat().st_size for file in folder.iterdir()) / 1024
            for who, folder in folders.items()
        }
        yield Row(f"Size, {name}", sizes, unit="KiB")

        contestants = {
            who: partial(_call, in_tfjs.job(folder, inputs, calls), bench.folder, backend)
            for who, folder in folders.items()
        }
        check = partial(_check, expected)
        yield bench.long_race(f"One call, {name}, {backend}", contestants, check)


def _prepare(name, saved, background):
    model = zoo.build(name)
    model.export(saved, verbose=False)
    theirs = official.COMMAND and background.submit(official.convert, saved, saved.with_suffix(".official"))
    modelstow.convert(saved, ours := saved.with_suffix(".ours"))
    inputs = zoo.inputs_for(model, batch=1)
    return ours, theirs, inputs, zoo.outputs_for(model, inputs)


def _call(job, folder, backend):
    (answer,) = in_tfjs.run_jobs({"": job}, folder, backend).values()
    return SelfTimed(answer["seconds"], answer)


def _check(expected, name, answer):
    in_tfjs.check(answer, expected, 5e-4)
