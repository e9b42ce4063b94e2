"""`modelstow run`."""

import math
from typing import Any

import click

from ..._errors import UsageError
from ..._text import quoted, shown
from ..options import graph_options, json_option
from ..output import echo, echo_json
from .exporters import ExporterNotes, PixelRange, read_notes


def _pixel_range(text: str) -> PixelRange:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise click.BadParameter("write it as LOW,HIGH, such as 0,255 or 0,1 or -1,1")
    return low, high


def _notes_beside(url: str, version: str | None, options: dict[str, Any]) -> ExporterNotes:
    """Those of the version that was loaded, even if another has been published since."""
    from ..._handlers.cache.settings import is_offline
    from ..._handlers.opening import open_handler

    handler = open_handler(url, options["storage_options"])
    if options["manifest"] is not None:
        handler = handler.with_weights_manifest(options["manifest"])
    offline = is_offline(options["cache"], options["offline"])
    return read_notes(handler.at_version(version).label_files(offline=offline))


@click.command()
@click.argument("url")
@click.option(
    "-i",
    "--input",
    "files",
    multiple=True,
    metavar="[KEY=]FILE",
    help="A .npy file, a JPEG or PNG picture, or another file, which counts as one text. Repeatable.",
)
@click.option(
    "-t",
    "--text",
    "texts",
    multiple=True,
    metavar="[KEY=]TEXT",
    help="A string, or JSON for numbers. Repeat it for a batch. KEY= is for models of several inputs.",
)
@click.option(
    "--pixel-range",
    type=_pixel_range,
    metavar="LOW,HIGH",
    help="What black and white are to the model, such as 0,1. Default: what the model's exporter says.",
)
@click.option("--fetch", "names", multiple=True, metavar="NAME", help="An output or inner node. Repeatable.")
@click.option("--save", "target", metavar="FILE.npz", help="Write the outputs to this file.")
@graph_options
@json_option
def run(
    url: str,
    files: tuple[str, ...],
    texts: tuple[str, ...],
    pixel_range: PixelRange | None,
    names: tuple[str, ...],
    target: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run a model once, and summarize or save its outputs."""
    from ..._frozen.model import load_with_version
    from .inputs import read_given, to_inputs
    from .results import echo_summaries, echo_top_labels, plain_values, save_results

    if target is not None and not target.lower().endswith(".npz"):  # A slip must not overwrite an input.
        raise UsageError(f"{shown(target)}: the file to write must have a name that ends in .npz")
    model, version = load_with_version(url, **options)
    with model:
        if not files and not texts and (needed := [info for info in model.inputs if not info.optional]):
            described = ", ".join(f"{quoted(info.key)} ({info.dtype}, shape {info.shape})" for info in needed)
            raise UsageError(f"give the model's inputs with --input or --text: {described}")
        given = read_given(model, files, texts)
        notes = _notes_beside(url, version, options) if given.pictures else ExporterNotes()
        inputs = to_inputs(given, model, notes._replace(pixel_range=pixel_range or notes.pixel_range))
        keys = names or [info.key for info in model.outputs]
        results = dict(zip(keys, model.execute(inputs, keys), strict=True))
    if target is not None:
        save_results(results, target)
    if as_json:
        echo_json({key: plain_values(tensor) for key, tensor in results.items()})
        return
    echo_summaries(results)
    if notes.labels:
        echo_top_labels(
            results, notes.labels, [picture.path for picture in next(iter(given.pictures.values()))]
        )
    if target is not None:
        echo(f"Wrote {shown(target)}")
