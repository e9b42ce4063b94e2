"""`convert`: another format, or a live model, into a TF.js model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .._format.quantization import Quantize
from .._format.selection import as_patterns
from .._frozen.model import naming_model
from .._frozen.preparation import check_custom_layers, check_ops
from .._handlers.opening import Location
from .._log import timed
from .._plugins.format import CustomLayers
from .._storage.opening import StorageOptions
from .._storage.progress import ProgressOption, reporting
from .._stored.results import SaveResult
from .._stored.save_options import SaveOptions, ShardNames
from . import sources
from .sides import open_side, refuse_the_source_as_target
from .translating import Choices, translate


@dataclass(frozen=True)
class ConvertResult(SaveResult):
    """What `convert` wrote: a `SaveResult`, and how close the model is to its original.

    Attributes:
        max_difference: The largest difference in an output on the sample input, that of quantizing included.
            For weights alone, the largest difference in a weight.
        max_abs: The largest magnitude in that output or weight, as a yardstick.
    """

    max_difference: float = 0.0
    max_abs: float = 0.0


def convert(
    source: Any,
    target: Location,
    *,
    custom_layers: CustomLayers | None = None,
    allow_ops: Iterable[str] = (),
    signature: str | None = None,
    outputs: str | Iterable[str] | None = None,
    sample: Any = None,
    quantize: Quantize | None = None,
    shard_size: int | None = None,
    shard_names: ShardNames = "tagged",
    keep_previous: bool = False,
    label: str | None = None,
    if_version: str | None = None,
    overwrite: bool = True,
    progress: ProgressOption = None,
    storage_options: StorageOptions | None = None,
    source_options: StorageOptions | None = None,
    target_options: StorageOptions | None = None,
) -> ConvertResult:
    """Make a TF.js model of another library's model or weights, check it, and save it.

    A model becomes a graph model that stock TF.js runs. Before anything is written, the original and the
    result run on one input, and must agree. The options are those of `save`, and:

    Args:
        source: A live Keras model, `ModelArtifacts`, or the URL of a `.keras`, `.h5`, `.pb`, `.safetensors`
            or `.npz` file, of a SavedModel or of a layers model.
        target: As for `save`.
        custom_layers: Maps a layer's class name to a function that builds it from ops.
        allow_ops: Ops to accept in the source beyond the allow-list.
        signature: Which signature of a SavedModel to convert. Default: `serving_default`, or the only one.
        outputs: The outputs to keep, by key. For a frozen `.pb`, the names of any nodes.
        sample: The input for the check, as for `predict`. Default: one that is made up.
        storage_options: For each side that is not a local path.
        source_options: For the source, in place of `storage_options`.
        target_options: For the target, in place of `storage_options`.

    Raises:
        UnsupportedModelError: TF.js lacks an op, a layer is unknown, or the result disagrees with the source.
        CorruptModelError: The source is damaged.

    Example:
        ```python
        result = modelstow.convert("docs/examples/colours", "web/colours", quantize="float16")
        print(result.max_difference)
        ```
    """
    options = SaveOptions(
        shard_size=shard_size,
        shard_names=shard_names,
        keep_previous=keep_previous,
        label=label,
        if_version=if_version,
        overwrite=overwrite,
    )
    names = None if outputs is None else as_patterns(outputs, "outputs")
    choices = Choices(check_custom_layers(custom_layers), check_ops(allow_ops), names, sample, quantize)
    destination = open_side(target, target_options, storage_options)
    with timed(f"Converting to {destination.name}"):
        with naming_model(source), TemporaryDirectory(prefix="modelstow-") as scratch:
            if (read := sources.adopt(source, signature)) is None:
                origin = open_side(source, source_options, storage_options)
                refuse_the_source_as_target(origin, destination)
                with reporting(progress) as reporter:
                    read = sources.read(
                        origin,
                        Path(scratch),
                        reporter,
                        signature=signature,
                        has_custom_layers=bool(custom_layers),
                    )
            translated = translate(read.imported, choices)
        with reporting(progress) as reporter:
            saved = destination.save_with_files(translated.model, read.files, options, reporter)
    fields = vars(replace(saved, quantized=translated.quantized))
    return ConvertResult(**fields, max_difference=translated.max_difference, max_abs=translated.max_abs)
