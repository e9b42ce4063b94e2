"""Making URLs and a model's own text safe to show."""

import re
from collections.abc import Iterable
from itertools import islice

from ._errors import UsageError

# Most URLs need none of these, so they are not compiled in advance.
_USERINFO = (
    r"(?i)(?<=://)[^/:]*:[^/]*@"
    r"|(?<=://)[^/:\[]+:(?!\d*(?:[/\\?#:]|$))[^@]*@"  # A password with a bare slash, as against a port.
    r"|(?:(?<=http://)|(?<=https://))[^/?#]*@"
)
# A URL that has lost its scheme is taken for a path.
_LOGIN_IN_A_PATH = r"(?<![^/\\\s])[^/\\:@\s]+:[^/\\@\s]+@(?=localhost|[\w-]+[.:]\w)"
_WEB_QUERY = r"(?is)(https?://[^?#]*)[?#].*"
# In a path or an object key `?` is an ordinary character, so there only `?name=` starts a query.
_OTHER_QUERY = r"(?s)\?[\w.%-]+=.*"


def redact(url: str) -> str:
    """Return a URL without its user, password and query, for messages and logs."""
    if "@" in url:
        url = re.sub(_USERINFO if "://" in url else _LOGIN_IN_A_PATH, "", url)
    return re.sub(_OTHER_QUERY, "", re.sub(_WEB_QUERY, r"\1", url)) if "?" in url or "#" in url else url


def printable(text: str, limit: int = 1000) -> str:
    """Escape whatever a terminal would act on, and cut text that is too long."""
    if len(text) > limit:
        text = text[: limit - 3] + "..."
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shown(url: str) -> str:
    return printable(redact(url))


def quoted(value: object) -> str:
    """Return a value from a file as short, safe text for a message."""
    return printable(repr(value), 200)


def listing(names: Iterable[object], most: int = 10) -> str:
    """Return the first few of these, each `quoted`."""
    head = [quoted(name) for name in islice(names, most + 1)]
    return ", ".join([*head[:most], "..."] if len(head) > most else head) or "none"


class Url(str):
    """A URL that still works, but whose `repr` shows no secret."""

    __slots__ = ()

    def __repr__(self) -> str:
        return repr(redact(str(self)))


def parse_size(text: str) -> int:
    """Read a size such as `4194304`, `4MiB` or `10 GB`."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?(b?)", text.strip().lower(), re.ASCII)
    if not found:
        raise UsageError(f"{quoted(text)} is not a size; write it like 4194304, 4MiB or 10GB")
    number, unit, binary, byte = found.groups()
    base = 1000 if byte and not binary else 1024
    return int(float(number) * base ** " kmgt".index(unit or " "))
