"""`modelstow plugins`."""

import click

from .options import json_option
from .output import echo, echo_json, echo_table


@click.command()
@json_option
def plugins(as_json: bool) -> None:
    """Show each scheme's package and abilities, and the formats."""
    from .._plugins.survey import survey, survey_formats

    statuses = sorted(survey(), key=lambda status: (status.scheme == "*", status.scheme))
    if as_json:
        echo_json(statuses)
        return
    rows = (
        (
            s.scheme,
            s.package or "-",
            "unavailable" if s.problem else "?" if s.abilities is None else " ".join(s.abilities),
        )
        for s in statuses
    )
    echo_table(("SCHEME", "PACKAGE", "ABILITIES"), rows)
    echo("(* is any other scheme that fsspec knows)")
    formats = survey_formats()
    echo("")
    echo_table(
        ("FORMAT", "PACKAGE", "FILES", "ABILITIES"),
        ((f.format, f.package, " ".join(f.files) or "-", " ".join(f.abilities)) for f in formats),
    )
    problems = [*((s.scheme, s.problem) for s in statuses), *((f.format, f.problem) for f in formats)]
    for name, problem in problems:
        if problem:
            echo(f"{name}: {problem}")
