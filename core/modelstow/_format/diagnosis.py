"""Working out the likely cause when a file is not what it should be."""

import re
from collections import Counter
from collections.abc import Sequence

from .buffers import Bytes

HEAD_BYTES = 256

_MARKUP = rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?"
_WEB_PAGE = re.compile(_MARKUP + rb"<(?:!doctype html|html[\s>]|head>|body>|!--[\s\w]{4})", re.IGNORECASE)
_WRONG_FILES = {
    _WEB_PAGE: (
        "it is an HTML page; the host probably answers a missing file, or a missing login, with a web page"
    ),
    re.compile(rb"version https://git-lfs\.github\.com/spec/"): (
        "it is a Git LFS pointer, not the file itself; run `git lfs pull`"
    ),
}


def detect_wrong_file(data: Bytes) -> str | None:
    """Say what the file is instead, if its first bytes give that away."""
    head = bytes(data[:HEAD_BYTES])
    return next((cause for pattern, cause in _WRONG_FILES.items() if pattern.match(head)), None)


def detect_gzip(data: Bytes) -> str | None:
    """For a file that is known to be wrong, since weights may begin with the same bytes."""
    if bytes(data[:3]) != b"\x1f\x8b\x08":
        return None
    return "it is compressed with gzip; unzip it, or serve it with `Content-Encoding: gzip`"


def looks_like_json(head: bytes) -> bool:
    return head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"{", b"["))


def is_web_page(data: bytes) -> bool:
    return bool(_WEB_PAGE.match(data[:HEAD_BYTES]))


def wrong_size(actual: int | str, expected: int) -> str:
    return (
        f"it has {actual} bytes, but should have {expected}; it was cut short, or changed as text in transfer"
    )


def suspects(sizes: Sequence[int], missing: int) -> list[int]:
    """The shards that would be of a usual size with `missing` more bytes.

    Writers cut a group into equal shards and a tail, usually at a round size.
    """
    last = len(sizes) - 1
    counts = Counter(sizes[:last])

    def explains(index: int) -> bool:
        fixed = sizes[index] + missing
        if index == last:
            return len(counts) <= 1 and 0 < fixed <= (sizes[0] if last else fixed)
        return counts[fixed] == last - 1 and fixed >= sizes[last]

    found = [index for index in range(len(sizes)) if explains(index)]
    round_ones = [index for index in found if (sizes[0] + missing if index == 0 else sizes[0]) % 1024 == 0]
    return round_ones or found


def irregular(sizes: Sequence[int]) -> list[int]:
    """The shards to show when no single one explains a mismatch, the unusual ones first."""
    usual = Counter(sizes[:-1]).most_common(1)[0][0] if len(sizes) > 3 else None
    return [index for index, size in enumerate(sizes) if size != usual] or [len(sizes) - 1]
