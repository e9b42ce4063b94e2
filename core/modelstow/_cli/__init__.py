"""The `modelstow` command. Each command imports the library when it runs, so `--help` stays quick."""

import os
import sys
from typing import Any

import click

from .. import __version__, _errors as errors
from .._text import printable, redact
from .cache import cache
from .compare import diff, digest
from .convert import convert, export
from .copy import copy, move
from .inspect import inspect, list_models, verify
from .plugins import plugins
from .remove import prune, remove
from .run import run
from .verbosity import verbose_option
from .versions import restore, versions

_EXIT_CODES = {
    errors.ConflictError: 6,
    errors.CorruptModelError: 5,
    errors.AccessDeniedError: 4,
    errors.ModelNotFoundError: 3,
    errors.UsageError: 2,
}
_INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            raise click.UsageError(_scrubbed(error.format_message()), error.ctx) from None
        except click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError:
            raise
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(_INTERRUPTED)
        except Exception as error:
            if os.environ.get("MODELSTOW_TRACEBACK"):
                raise
            expected = isinstance(error, errors.ModelstowError | OSError)
            text = (
                str(error)
                if expected
                else f"{type(error).__name__}: {error} (MODELSTOW_TRACEBACK=1 shows where)"
            )
            click.echo("Error: " + "\n".join(printable(line, 4000) for line in text.split("\n")), err=True)
            sys.exit(next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), 1))


def _scrubbed(message: str) -> str:
    return printable(" ".join(map(redact, message.split(" "))))


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__)
def main() -> None:
    """Load, save and run TensorFlow.js-format models at any URL.

    Exit codes: 0 done, 2 wrong usage or refused, 3 not found, 4 access denied, 5 corrupt model,
    6 a condition failed or a label is taken, 1 any other failure.
    """


for _command in (
    cache,
    convert,
    copy,
    diff,
    digest,
    export,
    inspect,
    list_models,
    move,
    plugins,
    prune,
    remove,
    restore,
    run,
    verify,
    versions,
):
    _command.params.append(verbose_option())
    main.add_command(_command)
main.params.append(verbose_option())
