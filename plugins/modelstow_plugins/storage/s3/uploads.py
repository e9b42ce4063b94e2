"""Uploads that the service checks."""

from __future__ import annotations

import base64
import hashlib
import io
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from modelstow.plugin import Upload

from .._buckets import FINGERPRINT
from .._web.parts import interruptible, parts_of
from .grants import Grants

_ONE_REQUEST = 16 << 20
_PART, _MOST_PARTS = 8 << 20, 10_000


class _Part(io.RawIOBase):
    """Chunks as the file that boto3 wants, with no copy. It seeks only to rewind and to measure."""

    def __init__(self, chunks: list[memoryview]) -> None:
        self._chunks = chunks
        self.size = sum(map(len, chunks))
        self.seek(0)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = self.size if whence == io.SEEK_END else 0
        self._pending = interruptible([] if whence == io.SEEK_END else self._chunks)
        self._rest = memoryview(b"")
        return self._position

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> Any:
        if size < 0:
            return b"".join(iter(lambda: self.read(self.size + 1), b""))
        rest = self._rest or next(self._pending, self._rest)
        data, self._rest = rest[:size], rest[size:]
        self._position += len(data)
        return data or b""


def object_settings(bucket: str, upload: Upload) -> dict[str, Any]:
    metadata = {FINGERPRINT: upload.fingerprint} if upload.fingerprint else {}
    grants = upload.access.parameters(bucket) if isinstance(upload.access, Grants) else {}
    return {
        "ContentType": upload.content_type,
        "CacheControl": upload.cache_control,
        "Metadata": metadata,
        **grants,
    }


def _checksum(chunks: list[memoryview], *, crc: bool) -> dict[str, str]:
    """Sent as a header: boto3's own would go in a trailer, which some S3 services reject."""
    value, md5 = 0, hashlib.md5(usedforsecurity=False)
    for chunk in chunks:
        if crc:
            value = zlib.crc32(chunk, value)
        else:
            md5.update(chunk)
    digest = base64.b64encode(value.to_bytes(4, "big") if crc else md5.digest()).decode()
    return {"ChecksumCRC32" if crc else "ContentMD5": digest}


def put(client: Any, bucket: str, key: str, upload: Upload, condition: Mapping[str, str]) -> None:
    crc = client.meta.config.request_checksum_calculation != "when_required"
    where = {"Bucket": bucket, "Key": key}
    settings = object_settings(bucket, upload)
    if upload.size <= _ONE_REQUEST:
        chunks = list(upload.chunks)
        client.put_object(**where, **condition, **settings, **_checksum(chunks, crc=crc), Body=_Part(chunks))
        return
    algorithm = {"ChecksumAlgorithm": "CRC32"} if crc else {}
    where["UploadId"] = client.create_multipart_upload(**where, **settings, **algorithm)["UploadId"]
    try:
        parts = []
        for number, chunks in enumerate(
            parts_of(upload.chunks, max(_PART, -(-upload.size // _MOST_PARTS))), 1
        ):
            checksum = _checksum(chunks, crc=crc)
            reply = client.upload_part(**where, **checksum, PartNumber=number, Body=_Part(chunks))
            parts.append({"PartNumber": number, "ETag": reply["ETag"], **(checksum if crc else {})})
        client.complete_multipart_upload(**where, **condition, MultipartUpload={"Parts": parts})
    except BaseException:
        with suppress(Exception):
            client.abort_multipart_upload(**where)
        raise
