"""From what a format has read to a model that is ready to be saved, and is known to be right."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import modelstow

from .._errors import OptionError, UsageError
from .._format.artifacts import ModelArtifacts
from .._format.quantization import Quantize, QuantizedWeight, choose_dtypes, quantized
from .._frozen.errors import UnsupportedModelError
from .._frozen.model import FrozenModel
from .._frozen.preparation import as_graph
from .._log import info, warn
from .._plugins.exchange import Imported, Run
from .._plugins.format import CustomLayers
from .agreement import (
    TOLERANCE,
    TOLERANCE_FOR_HALVES,
    differences,
    is_repeatable,
    largest_of,
    require_agreement,
)
from .samples import Sample, find_sample, run_of


class Choices(NamedTuple):
    """The options of `convert` that shape the result."""

    custom_layers: CustomLayers
    allow_ops: frozenset[str]
    outputs: Sequence[str] | None
    sample: Any
    quantize: Quantize | None


class Translated(NamedTuple):
    """A model for TF.js, and how close it is to its original."""

    model: ModelArtifacts
    quantized: tuple[QuantizedWeight, ...]
    max_difference: float
    max_abs: float


def translate(source: Imported, choices: Choices) -> Translated:
    is_model = source.model.model_topology is not None
    translated = _translate_model(source, choices) if is_model else _translate_weights(source.model, choices)
    marked = translated.model.replace(converted_by=f"modelstow {modelstow.__version__}")
    return translated._replace(model=marked)


def _translate_weights(model: ModelArtifacts, choices: Choices) -> Translated:
    if choices.outputs is not None or choices.sample is not None:
        raise OptionError("the source has only weights, so it has no outputs and takes no sample")
    model, reports = quantized(model, choose_dtypes(choices.quantize, list(model.weights)))
    return Translated(
        model, reports, *max(((one.max_error, one.max_abs) for one in reports), default=(0.0, 0.0))
    )


def _translate_model(source: Imported, choices: Choices) -> Translated:
    from .browser.compiling import compile_for_tfjs  # needs protobuf, which is optional

    graph = as_graph(source.model, choices.custom_layers)
    compiled = compile_for_tfjs(graph, choices.allow_ops, choices.outputs)
    exact = compiled.model.replace(
        generated_by=source.model.generated_by, user_defined_metadata=_metadata(source.model, compiled.model)
    )
    with FrozenModel(exact) as result:
        keys = [one.key for one in result.outputs]
        run_original, sample = _run_original(source.run, graph, result, choices)
        found = differences(sample, run_of(result, keys)(sample.inputs))
    tolerance = TOLERANCE_FOR_HALVES if compiled.had_halves else TOLERANCE
    if any(one.exceeds(tolerance) for one in found) and not is_repeatable(run_original, sample):
        raise UnsupportedModelError(
            "the model is random: it gives other outputs each time, so no result can be checked"
        )
    require_agreement(found, tolerance, "the converted model")

    model, reports = quantized(exact, _dtypes_for(exact, choices.quantize))
    if reports:
        with FrozenModel(model) as result:
            found = differences(sample, run_of(result, keys)(sample.inputs))
        require_agreement([one for one in found if one.largest == math.inf], tolerance, "the quantized model")
    worst = largest_of(found)
    return Translated(model, reports, worst.largest, worst.yardstick)


def _run_original(
    own: Run | None, graph: ModelArtifacts, result: FrozenModel, choices: Choices
) -> tuple[Run, Sample]:
    """modelstow stands in where the model's own library cannot run it, as with a form that needs a GPU."""
    try:
        if own is not None:
            return own, find_sample(own, result.inputs, choices.sample)
    except UsageError as error:
        info("%s", error)
    run = run_of(FrozenModel(graph, allow_ops=choices.allow_ops), [one.key for one in result.outputs])
    sample = find_sample(run, result.inputs, choices.sample)
    if own is not None:
        warn(
            "The model's own library cannot run it here, so the result is compared with modelstow's run of it"
        )
    return run, sample


def _dtypes_for(model: ModelArtifacts, quantize: Quantize | None) -> dict[str, str]:
    """A lone number, such as an epsilon or a mask's -1e9, saves nothing and may not survive."""
    dtypes = choose_dtypes(quantize, list(model.weights))
    return {name: dtype for name, dtype in dtypes.items() if model.weights[name].size > 1}


def _metadata(source: ModelArtifacts, result: ModelArtifacts) -> Any:
    """TF.js pairs `structuredOutputKeys` with the outputs in their order, so they must be the new keys."""
    metadata = source.user_defined_metadata
    if not isinstance(metadata, dict):
        return metadata
    kept = {key: value for key, value in metadata.items() if key != "signature"}
    if "structuredOutputKeys" in kept:
        kept["structuredOutputKeys"] = list((result.signature or {})["outputs"])
    return kept or None
