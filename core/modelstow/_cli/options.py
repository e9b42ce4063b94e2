"""Options that several commands take."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from .._errors import UsageError
from .._text import parse_size

type Command = Callable[..., Any]

# These may look like JSON, as a password of digits does.
_ALWAYS_TEXT = {"key", "secret", "password", "username", "profile", "project", "account_key", "account_name"}


def _parse_options(
    context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for pair in pairs:
        path, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter("write it as NAME=VALUE")
        outer, dot, inner = path.partition(".")
        value: Any = text
        if (inner or outer) not in _ALWAYS_TEXT and not (dot and outer == "headers"):
            with suppress(ValueError):
                value = json.loads(text.lower() if text.lower() in ("true", "false") else text)
        if dot and not isinstance(options.setdefault(outer, {}), dict):
            raise click.BadParameter("one option is given both a value and parts")
        (options[outer] if dot else options)[inner or outer] = value
    return options


def storage_options(
    name: str = "storage_options", *flags: str, help: str | None = None
) -> Callable[[Command], Command]:
    return click.option(
        *(flags or ("-o", "--option")),
        name,
        multiple=True,
        metavar="NAME=VALUE",
        callback=_parse_options,
        help=help or "A storage option, such as anon=true or headers.Authorization=TOKEN. Repeatable.",
    )


def side_options(command: Command) -> Command:
    source = storage_options(
        "source_options", "--source-option", help="A storage option for the source alone."
    )
    target = storage_options(
        "target_options", "--target-option", help="A storage option for the target alone."
    )
    return source(target(command))


def cache_options(command: Command) -> Command:
    offline = click.option(
        "--offline", is_flag=True, default=None, help="Use the cache, and make no request."
    )
    cache = click.option("--cache/--no-cache", default=None, help="Keep remote models on disk.")
    return cache(offline(command))


def version_option(command: Command) -> Command:
    return click.option(
        "--version", metavar="VERSION", help="A version or a label. Default: the current one."
    )(command)


def digest_option(command: Command) -> Command:
    return click.option("--digest", metavar="sha256:HEX", help="Fail unless the model has this digest.")(
        command
    )


def if_version_option(command: Command) -> Command:
    help = "Do it only if this version or label is the target's current one."
    return click.option("--if-version", metavar="VERSION", help=help)(command)


def json_option(command: Command) -> Command:
    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)


def progress_option(command: Command) -> Command:
    return click.option(
        "--progress/--no-progress",
        default=None,
        callback=lambda _context, _parameter, value: sys.stderr.isatty() if value is None else value,
        help="Show a progress bar. Default: in a terminal.",
    )(command)


def allow_op_option(command: Command) -> Command:
    help = "Accept an op that is not on the allow-list, if you trust the model. Repeatable."
    return click.option("--allow-op", "allow_ops", multiple=True, metavar="OP", help=help)(command)


def graph_options(command: Command) -> Command:
    """Those of a command that loads a model in order to run it."""
    manifest = click.option("--manifest", metavar="URL", help="The weights manifest of a legacy .pb.")
    loading = version_option(digest_option(storage_options()(cache_options(progress_option(command)))))
    return manifest(allow_op_option(loading))


def size(text: str) -> int:
    try:
        return parse_size(text)
    except UsageError as error:
        raise click.BadParameter(str(error)) from None
