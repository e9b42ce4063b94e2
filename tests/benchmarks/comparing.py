"""`digest` and `diff`, through the API and the command."""

import hashlib
from functools import partial

import numpy as np

import modelstow
from tests.benchmarks import our_command
from tests.benchmarks.harness import US
from tests.benchmarks.workloads import MIB, emptied, tensors

TITLE = "Digests and differences"


def rows(bench):
    for size, mebibytes, rounds in (("2.6 MB", 2.6e6 / MIB, 5), ("256 MiB", 256, 2)):
        values, folder = tensors(mebibytes), emptied(bench.folder / "models")
        modelstow.save(values, folder / "old")
        modelstow.save({name: -value for name, value in values.items()}, folder / "new")
        race = partial(bench.race, rounds=rounds)
        yield race(f"digest, {size}", *digesting(values, folder / "old"))
        yield race(f"diff, every weight changed, {size}", *diffing(values, folder / "old", folder / "new"))


def digesting(values, folder):
    def hash_the_files():
        return [hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.iterdir()]

    def check(who, found):
        assert len(set(found)) == len(list(folder.iterdir())) if who == "hashlib" else found == pin, who

    pin = modelstow.digest(modelstow.ModelArtifacts(values))
    contestants = {
        US: partial(modelstow.digest, folder),
        "hashlib": hash_the_files,
        our_command.NAME: partial(our_command.run, "digest", folder),
    }
    return contestants, check


def diffing(values, old, new):
    """`new` holds the negatives of `values`."""

    def by_loading_both():
        first, second = (modelstow.load(folder).weights for folder in (old, new))
        return {name: float(np.abs(first[name] - second[name]).max()) for name in first}

    def check(who, changed):
        assert changed == expected, who

    expected = {name: 2 * float(np.abs(value).max()) for name, value in values.items()}
    contestants = {
        US: lambda: modelstow.diff(old, new).changed,
        "two loads and numpy": by_loading_both,
        our_command.NAME: lambda: our_command.run("diff", old, new)["changed"],
    }
    return contestants, check
