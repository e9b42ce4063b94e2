"""`modelstow convert` and `export`."""

import os
from typing import Any

import click

import modelstow

from .._text import shown
from .options import Command, allow_op_option, graph_options, json_option, side_options
from .output import echo, echo_json, human_size
from .saving import new_version_options, report, transfer_options


def _parse_sample(context: click.Context, parameter: click.Parameter, files: tuple[str, ...]) -> Any:
    if not files:
        return None
    from .run.inputs import read_array

    if len(files) == 1 and (os.path.exists(files[0]) or "=" not in files[0]):
        return read_array(files[0])
    if not all("=" in one for one in files):
        raise click.BadParameter("write each as KEY=FILE.npy")
    return {key: read_array(path) for key, _, path in (one.partition("=") for one in files)}


def _parse_custom_layers(context: click.Context, parameter: click.Parameter, name: str | None) -> Any:
    if name is None:
        return None
    from runpy import run_path

    path, _, variable = name.rpartition(":")
    if not path:
        raise click.BadParameter("write it as FILE.py:NAME")
    if variable not in (names := run_path(path)):
        raise click.BadParameter(f"{path} does not define {variable}")
    return names[variable]


def _checking_options(command: Command) -> Command:
    sample = click.option(
        "--sample",
        multiple=True,
        metavar="[KEY=]FILE.npy",
        callback=_parse_sample,
        help="The input on which the result is checked. Default: one that is made up. Repeatable.",
    )
    custom_layers = click.option(
        "--custom-layers",
        metavar="FILE.py:NAME",
        callback=_parse_custom_layers,
        help="Run this file of yours, and take the dict of this name as the custom layers.",
    )
    return sample(custom_layers(command))


def _with_shared(options: dict[str, Any]) -> dict[str, Any]:
    """A side without options of its own is left to the function, which gives a local path none."""
    shared = options["storage_options"]
    return options | {
        side: shared | options[side] if options[side] else None
        for side in ("source_options", "target_options")
    }


@click.command()
@click.option("--signature", metavar="NAME", help="The signature of a SavedModel. Default: serving_default.")
@click.option(
    "--output",
    "outputs",
    multiple=True,
    metavar="NAME",
    help="An output to keep, or a node of a .pb. Repeatable.",
)
@_checking_options
@allow_op_option
@new_version_options
@transfer_options
def convert(as_json: bool, outputs: tuple[str, ...], **options: Any) -> None:
    """Make a TF.js model of a Keras model, a SavedModel, a .pb, or weights.

    SOURCE is a .keras, .h5, .pb, .safetensors or .npz file, a SavedModel, or a layers model. The result is
    checked against it before anything is written.

    \b
    Example:
      modelstow convert model.keras site/model --quantize float16
    """
    result = modelstow.convert(outputs=outputs or None, **_with_shared(options))
    report("Converted", result, as_json, about_left="the target takes only the model")
    if not as_json:
        yardstick = f", in values of up to {result.max_abs:.3g}" if result.max_abs else ""
        echo(f"The largest difference from the source is {result.max_difference:.2g}{yardstick}")


@click.command()
@click.argument("source")
@click.argument("target")
@click.option(
    "--format", metavar="NAME", help="The format, such as saved_model. Default: by TARGET's suffix."
)
@_checking_options
@graph_options
@side_options
@json_option
def export(as_json: bool, **options: Any) -> None:
    """Write a model as .pb, a SavedModel, .tflite, .onnx, .safetensors or .npz.

    \b
    Example:
      modelstow export site/model model.tflite
    """
    result = modelstow.export(**_with_shared(options))
    if as_json:
        echo_json(result)
        return
    echo(f"Wrote {shown(result.url)} ({human_size(result.bytes)})")
    if result.max_difference is not None:
        echo(f"The largest difference from the source is {result.max_difference:.2g}")
