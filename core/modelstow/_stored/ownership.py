"""Which files may be deleted: a model's own, and only if no other manifest names them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from urllib.parse import unquote

from .._errors import CorruptModelError, ModelNotFoundError
from .._format import limits, manifest
from .._format.diagnosis import HEAD_BYTES
from .._format.jsontext import NotJsonError
from .._format.shards import MANIFEST, inside_folder, looks_like_shard
from .._storage.reader import Reader
from .._storage.storage import Storage
from .._workers import run_all

_BEFORE_JSON = b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n"
_WORD = re.compile(r"[^\"/\\]+")


def names_in_use(storage: Storage, urls: Iterable[str]) -> tuple[set[str], dict[str, str]]:
    """Read the manifests among `urls`, which may have any name.

    Return the file names that they mention, in lower case, and by folder any that is beyond reading.
    """
    unreadable: dict[str, str] = {}

    def names_in(url: str) -> list[str]:
        folder, name = storage.split(url)
        is_json = name.lower().endswith(".json")
        try:
            with Reader(storage, url) as reader:
                data = reader.read_up_to(HEAD_BYTES)
                too_large = (reader.first.size or 0) > limits.MANIFEST_BYTES
                if too_large or not (is_json or data.lstrip(_BEFORE_JSON)[:1] in (b"{", b"[")):
                    return []
                data += reader.read_up_to(limits.MANIFEST_BYTES)
        except ModelNotFoundError:
            return []
        try:
            paths = manifest.outline(data).paths
        except CorruptModelError as error:
            if is_json and (name == MANIFEST or isinstance(error, NotJsonError)):
                unreadable[folder] = url
            # Someone may yet mend a damaged manifest, so whatever it mentions is in use.
            text = data.replace(b"\0", b"").decode(errors="replace")
            return _WORD.findall(text) if '"paths"' in text else []
        return [_name(form) for path in paths for form in (path, unquote(path))]

    manifests = [url for url in urls if not looks_like_shard(storage.split(url)[1])]
    found = run_all(names_in, manifests, storage.workers)
    return {name.lower() for names in found for name in names}, unreadable


def _name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def unshared(
    storage: Storage, folder: str, paths: Sequence[str], ignoring: Collection[str] = ()
) -> list[str]:
    """The URLs of those `paths` that exist inside `folder`, and that no manifest but `ignoring` names."""
    inside = {normal for path in paths if (normal := inside_folder(path))}
    if not inside:
        return []
    parents = {
        "".join(f"{part}/" for part in path.split("/")[:depth])
        for path in inside
        for depth in range(path.count("/") + 1)
    }
    root = storage.identity(folder)
    # A subfolder may be a link to somewhere else.
    folders = [
        url for parent in parents if storage.identity(url := storage.join(folder, parent)).startswith(root)
    ]
    present = {url for each in folders for url in storage.list(each, deep=False)}
    used, _ = names_in_use(storage, present.difference(ignoring))
    names = {storage.join(folder, path): _name(path).lower() for path in sorted(inside)}
    return [
        url
        for url, name in names.items()
        if url in present and url not in ignoring and name not in used and not name.endswith(".json")
    ]
