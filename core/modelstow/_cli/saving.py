"""What the commands that save a model share: their options and their report."""

from __future__ import annotations

from typing import Any

import click

import modelstow

from .._text import listing, redact
from .options import (
    Command,
    if_version_option,
    json_option,
    progress_option,
    side_options,
    size,
    storage_options,
)
from .output import counted, echo, echo_json, echo_table, human_size, version_text


def transfer_options(command: Command) -> Command:
    for decorate in (
        json_option,
        progress_option,
        side_options,
        storage_options(),
        click.option(
            "--overwrite/--no-overwrite", default=True, help="Whether a model at the target may be replaced."
        ),
        if_version_option,
        click.option("--keep-previous", is_flag=True, help="Keep the replaced version, until it is pruned."),
        click.option(
            "--shard-names",
            type=click.Choice(["tagged", "plain"]),
            default="tagged",
            help="Plain names are reproducible, but overwrite nothing.",
        ),
        click.option("--shard-size", type=size, metavar="SIZE", help="Cut new shards, such as 4MiB."),
        click.argument("target"),
        click.argument("source"),
    ):
        command = decorate(command)
    return command


def new_version_options(command: Command) -> Command:
    quantize = click.option(
        "--quantize",
        multiple=True,
        metavar="DTYPE[=GLOB]",
        callback=_parse_quantize,
        help="Store float weights, or those that match, as uint8, uint16, float16 or float32. Repeatable.",
    )
    label = click.option(
        "--label", metavar="NAME", help="Name the new version, and keep it until it is removed."
    )
    return quantize(label(command))


def for_each_side(options: dict[str, Any]) -> dict[str, Any]:
    """Add the shared storage options to those of the source and of the target."""
    shared = options.pop("storage_options")
    return options | {side: shared | options[side] for side in ("source_options", "target_options")}


def _parse_quantize(context: click.Context, parameter: click.Parameter, rules: tuple[str, ...]) -> Any:
    globs: dict[str, list[str]] = {}
    for dtype, _, glob in (rule.partition("=") for rule in rules if "=" in rule):
        globs.setdefault(dtype, []).append(glob)
    return globs | {rule: True for rule in rules if "=" not in rule} or None


def _relative_error(weight: modelstow.QuantizedWeight) -> float:
    return weight.max_error / (weight.max_abs or 1)


def report(
    verb: str, result: modelstow.SaveResult, as_json: bool, about_left: str = "--include takes a file along"
) -> None:
    if as_json:
        echo_json(result)
        return
    if result.quantized:
        rows = (
            (
                w.name,
                w.dtype,
                human_size(w.bytes_before),
                human_size(w.bytes_after),
                f"{w.max_error:.2g}",
                f"{_relative_error(w):.3%}",
            )
            for w in result.quantized
        )
        echo_table(("NAME", "DTYPE", "BEFORE", "AFTER", "MAX ERROR", "OF MAX"), rows)
        worst = max(result.quantized, key=_relative_error)
        echo(f"The largest error is {_relative_error(worst):.3%}, in {worst.name}")
    shards = f" in {counted(len(result.shards), 'shard')}" if result.shards else ""
    saved = sum(weight.bytes_before - weight.bytes_after for weight in result.quantized)
    before = f" (was {human_size(result.weight_bytes + saved)})" if saved else ""
    echo(f"{verb} {human_size(result.weight_bytes)}{before}{shards} to {redact(result.url or '')}")
    if result.reused:
        echo(f"Already there, and not sent: {counted(len(result.reused), 'shard')}")
    if result.carried:
        echo(f"Carried: {listing(result.carried)}")
    if result.left:
        echo(f"Left behind ({about_left}): {listing(result.left)}")
    if result.version:
        echo(f"Version: {version_text(result.version, result.label)}")
