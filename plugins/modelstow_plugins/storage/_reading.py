"""`read` for a Store that has `stow_download`."""

from contextlib import closing

from modelstow.plugin import Download, TransientError


def read_all(download: Download) -> bytes:
    data, buffer = bytearray(), memoryview(bytearray(1 << 20))
    with closing(download.stream) as stream:
        while count := stream.readinto(buffer):
            data += buffer[:count]
    if download.size not in (None, len(data)):
        raise TransientError("the connection closed early")
    return bytes(data)
