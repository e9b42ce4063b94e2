"""How a shard's URL follows from its model's."""

import re
from contextlib import suppress
from urllib.parse import quote, urlsplit

import modelstow

_PARTS = re.compile(r"([^/]*//[^/?#]*)([^?#]*)(\?[^#]*)?", re.DOTALL)
# Firebase Storage and others write an object's folders as `dir%2Fname`.
_LAST_SEPARATOR = re.compile(r"(.*(?:/|%2[fF]))(.*)", re.DOTALL)
_HUB_QUERY = "tfjs-format=file"


def parts_of(url: str) -> tuple[str, str, str]:
    """The origin, the path, and the query with its `?`."""
    found = _PARTS.match(url.strip())
    with suppress(ValueError):  # Its message may quote a part of a password.
        if found and (parts := urlsplit(url)).hostname and parts.port != 0:
            return found[1], found[2] or "/", found[3] or ""
    raise modelstow.UsageError("it is not a valid URL; in a password, write / as %2F")


def normalize(url: str, *, from_tfhub: bool = False) -> str:
    origin, path, query = parts_of(url)
    host = (urlsplit(url).hostname or "").removeprefix("www.")
    if from_tfhub or host == "tfhub.dev" or (host == "kaggle.com" and path.startswith("/models/")):
        if not path.endswith((".json", ".pb")):
            path = f"{path.removesuffix('/')}/model.json"
        if "tfjs-format=" not in query:
            query = f"{query}&{_HUB_QUERY}" if query else f"?{_HUB_QUERY}"
    return origin + path + query


def split(url: str) -> tuple[str, str]:
    origin, path, query = parts_of(url)
    folder, name = _LAST_SEPARATOR.findall(path)[0]
    return origin + folder + query, name


def join(folder: str, path: str, home: str) -> str:
    """Resolve a path as TF.js does. One with no query gets the folder's, or that of `home` at its origin."""
    origin, prefix, query = parts_of(folder)
    name, mark, own_query = path.partition("?")
    # TF.js adds the path as it is, so its escapes stay; the rest is what a browser would escape.
    escaped = quote(name, safe="/%!$&'()*+,;=:@", errors="surrogatepass")
    if "%2f" in name.lower():  # It was edited to hold its folder, since TF.js knows only real slashes.
        prefix = prefix[: prefix.rindex("/") + 1]
    elif not prefix.endswith("/"):
        escaped = escaped.replace("/", "%2F")
    return origin + prefix + escaped + (mark + own_query or query or _inherited_query(origin, home))


def _inherited_query(origin: str, home: str) -> str:
    home_origin, _, query = parts_of(home)
    return query if origin.rpartition("@")[2].lower() == home_origin.rpartition("@")[2].lower() else ""
