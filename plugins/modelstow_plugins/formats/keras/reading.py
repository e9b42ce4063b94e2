"""A `.keras` file."""

import json
import zipfile
from collections.abc import Iterator
from typing import Any

import modelstow
from modelstow.plugin import Imported, ReadRequest, check_unpacked, listing

from .as_layers import WEIGHTS, layers_model_of, version_of


def read(request: ReadRequest) -> Imported:
    """Keras 3 reads its own files. It would compute some layers of Keras 2 differently."""
    path = request.fetch("")
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(entry.file_size for entry in archive.infolist()), path.stat().st_size)
        config, version = json.loads(archive.read("config.json")), version_of(archive)
        if WEIGHTS not in archive.namelist():  # Keras would turn to a .npz, which may hold pickles.
            raise modelstow.CorruptModelError(f"it is not a whole Keras model: it has no {WEIGHTS}")
    if request.has_custom_layers or version.startswith("2."):
        return Imported(layers_model_of(path))
    if refused := sorted(set(_layers_with_code(config))):
        raise modelstow.UnsupportedModelError(
            f"the model has layers whose code convert never runs: {listing(refused)}; say what they "
            "compute in custom_layers or, if you trust the file, load it with Keras and convert the "
            "live model",
            refused,
        )
    from .live import adopt_file

    return adopt_file(path)


def _layers_with_code(part: Any) -> Iterator[str]:
    """Keras refuses most of these too, unless the program has switched that off."""
    if isinstance(part, dict):
        if part.get("class_name") in ("Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper"):
            yield part["class_name"]
        part = [value for key, value in part.items() if key != "compile_config"]
    for item in part if isinstance(part, list) else ():
        yield from _layers_with_code(item)
