"""Zip and tar archives. Only their names are known here, so that other loads import no more."""

import re

ZIP_START, GZIP_START = b"PK", b"\x1f\x8b"

_SUFFIXES = (".zip", ".tar.gz", ".tgz")
_THROUGH_AN_ARCHIVE = rf"(?is)([^?]*(?:{'|'.join(map(re.escape, _SUFFIXES))}))[/\\]([^?]*)(.*)"


def is_archive_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def mentions_an_archive(url: str) -> bool:
    """A quick test, after which the URL is worth splitting."""
    return any(suffix in url.lower() for suffix in _SUFFIXES)


def split_at_archive(url: str) -> tuple[str, str]:
    """Split `a.zip/path?query` into `a.zip?query` and `path`. Any other URL comes back with no path."""
    found = mentions_an_archive(url) and re.fullmatch(_THROUGH_AN_ARCHIVE, url)
    return (found[1] + found[3], found[2]) if found else (url, "")
