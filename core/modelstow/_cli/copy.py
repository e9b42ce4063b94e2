"""`modelstow copy` and `move`."""

import json
from contextlib import suppress
from typing import Any

import click

import modelstow

from .options import (
    digest_option,
    version_option,
)
from .saving import for_each_side, new_version_options, report, transfer_options

_include_option = click.option(
    "--include", multiple=True, metavar="GLOB", help="Take these files beside the model too. Repeatable."
)


def _parse_metadata(
    context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    metadata: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise click.BadParameter("write it as KEY=VALUE")
        metadata[key] = text
        # Text that would not come back as it was typed, such as the version 1.10, stays text.
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
            if isinstance(value, dict | list | str) or json.dumps(value, allow_nan=False) == text:
                metadata[key] = value
    return metadata


@click.command()
@version_option
@digest_option
@click.option(
    "--metadata",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_parse_metadata,
    help="Set a key of userDefinedMetadata to JSON or text. null removes it. Repeatable.",
)
@_include_option
@new_version_options
@transfer_options
def copy(as_json: bool, **options: Any) -> None:
    """Copy a model, all or nothing."""
    result = modelstow.copy(**for_each_side(options))
    if options["quantize"] and not result.quantized:
        click.echo("Nothing was quantized: no chosen weight is a float that is stored otherwise.", err=True)
    report("Copied", result, as_json)


@click.command()
@_include_option
@transfer_options
def move(as_json: bool, **options: Any) -> None:
    """Copy a model, verify the copy, remove the source."""
    report("Moved", modelstow.move(**for_each_side(options)), as_json)
