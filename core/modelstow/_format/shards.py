"""How a model's files are cut and named."""

import os
import posixpath
import re
import time
from collections.abc import Sequence
from itertools import pairwise

from .._errors import CorruptModelError
from .._text import quoted, redact
from . import limits

MANIFEST = "model.json"
BARE_MANIFEST = "weights_manifest.json"
LEGACY_TOPOLOGY = "tensorflowjs_model.pb"
DEFAULT_SIZE = 4 << 20

TAG = "[0-9a-f]{11}-[0-9a-f]{16}"
_KINDS = r"group\d+-shard\d+of\d+|topology|version|history|beside|\.modelstow"
# A load needs neither of these, so they are not compiled in advance.
_TAGGED = rf"(?a)(?:{_KINDS})\.({TAG})\.(?:bin|pb|json|tmp)"
_PLAIN = r"(?a)group\d+-shard\d+of\d+(?:\.bin)?|topology\.pb"

_NUMBERED = re.compile(r"(.*shard)(\d{1,9})((?:of\d+)?(?:\..*)?)", re.ASCII)
_SIMPLE_NAME = re.compile(r"\w[\w.-]*")
_OUTSIDE = re.compile(r"^(/|[A-Za-z]:|\.\.(/|$)|\.$)|[\x00-\x1f\x7f]")


def new_tag() -> str:
    return f"{time.time_ns() // 1_000_000:011x}-{os.urandom(8).hex()}"


def temporary_name() -> str:
    """Return a unique name for a temporary file. If a crash leaves the file behind, `prune` removes it."""
    return f".modelstow.{new_tag()}.tmp"


def tag_of(name: str) -> str | None:
    """The tag of the save that wrote a file. None for a name that has none."""
    found = re.fullmatch(_TAGGED, name)
    return found[1] if found else None


def is_shard_name(name: str) -> bool:
    """Return whether only a converter or modelstow would give a file this name."""
    return bool(re.fullmatch(_PLAIN, name) or tag_of(name))


def looks_like_shard(name: str) -> bool:
    return name.endswith((".bin", ".pb", ".tmp")) or (".json" not in name and bool(_NUMBERED.fullmatch(name)))


def shard_name(group: int, index: int, count: int, tag: str | None) -> str:
    return f"group{group + 1}-shard{index + 1}of{count}{f'.{tag}' if tag else ''}.bin"


def topology_name(tag: str | None) -> str:
    return f"topology.{tag}.pb" if tag else "topology.pb"


def new_kept_name() -> str:
    """A name for the manifest of a kept version. Some web servers hide names that begin with a dot."""
    return f"version.{new_tag()}.json"


def new_history_name() -> str:
    return f"history.{new_tag()}.json"


def new_companion_name() -> str:
    return f"beside.{new_tag()}.bin"


def is_kept_name(name: str) -> bool:
    return name.startswith("version.") and bool(tag_of(name))


def is_history_name(name: str) -> bool:
    return name.startswith("history.") and bool(tag_of(name))


def cut(total: int, size: int) -> list[int]:
    limits.check(-(-total // size), limits.SHARDS, "shards")
    full, tail = divmod(total, size)
    return [size] * full + ([tail] if tail else [])


def readable_by_tfjs(groups: Sequence[Sequence[int]]) -> list[list[int]]:
    """Halve a last shard that follows equal, smaller ones: TF.js would read zeros from it.

    Its model loaders join the shards of all groups, and `tf.io.loadWeights` those of each group.
    """
    safe = [list(sizes) for sizes in groups]
    for joined in (*([group] for group in safe), safe):
        sizes = [size for group in joined for size in group]
        if len(set(sizes[:-1])) == 1 and sizes[-1] > sizes[0]:
            last = next(group for group in reversed(joined) if group)
            last[-1:] = [sizes[-1] - sizes[-1] // 2, sizes[-1] // 2]
    return safe


def _unescaped(path: str) -> str:
    if "%" not in path:
        return path
    from urllib.parse import unquote  # Slow to import, for the few paths that need it.

    return unquote(path)


def inside_folder(path: str) -> str | None:
    """The normal form of a manifest's path, or None if any storage could take it to lead elsewhere."""
    if _SIMPLE_NAME.fullmatch(path):
        return path
    # Browsers and Windows take a backslash for a slash, and web servers undo percent-escapes.
    normal, decoded = (posixpath.normpath(form.replace("\\", "/")) for form in (path, _unescaped(path)))
    if "://" in path or "::" in path or _OUTSIDE.search(normal) or _OUTSIDE.search(decoded):
        return None
    name, mark, query = path.partition("?")
    if mark and "=" in query and ".." not in query:  # A signature must reach the server as it is.
        normal_name = inside_folder(name)
        return normal_name and normal_name + mark + query
    return normal


def check_order(paths: Sequence[str]) -> None:
    """Refuse a list that was sorted as text or has repeats: its bytes would decode, as the wrong weights."""
    if len(paths) < 2:
        return
    found = [match for path in paths if (match := _NUMBERED.fullmatch(path.partition("?")[0]))]
    if len(found) == len(paths) and len({(match[1], match[3]) for match in found}) == 1:
        for first, second in pairwise(found):
            if int(first[2]) >= int(second[2]):
                raise CorruptModelError(
                    f"shard {quoted(first[0])} is listed before {quoted(second[0])}, which would scramble "
                    "the weights; put the paths in numeric order"
                )


def check_distinct(paths: Sequence[str]) -> None:
    """Refuse a file that is named twice: a small upload could otherwise fill any amount of memory."""
    seen = set()
    for path in paths:
        normal = inside_folder(_unescaped(path)) or path
        if normal in seen:
            raise CorruptModelError(f"it names the shard {quoted(redact(path))} more than once")
        seen.add(normal)
