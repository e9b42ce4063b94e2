"""Writing a folder as an archive. The same files give the same bytes.

Weights are not compressed: they would shrink by a few percent, and that would take most of the time.
"""

import gzip
import shutil
import tarfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from ..._workers import checkpoint
from ..reader import SLICE

_TEXT = (".json", ".txt", ".yaml")
_UNCOMPRESSED = 0


def pack(files: Mapping[str, Path], path: Path, *, as_zip: bool) -> None:
    """`files` gives the local file for each member's name."""
    (_pack_zip if as_zip else _pack_tar)(files, path)


def _pack_zip(files: Mapping[str, Path], path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, file in files.items():
            checkpoint()
            entry = zipfile.ZipInfo(name)
            entry.file_size, entry.external_attr = file.stat().st_size, 0o100644 << 16
            entry.compress_type = zipfile.ZIP_DEFLATED if name.endswith(_TEXT) else zipfile.ZIP_STORED
            with file.open("rb") as source, archive.open(entry, "w") as member:
                shutil.copyfileobj(source, member, SLICE)


def _pack_tar(files: Mapping[str, Path], path: Path) -> None:
    with (
        path.open("wb") as packed,
        gzip.GzipFile("", "wb", _UNCOMPRESSED, packed, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for name, file in files.items():
            checkpoint()
            entry = tarfile.TarInfo(name)
            entry.size = file.stat().st_size
            with file.open("rb") as source:
                archive.addfile(entry, source)
