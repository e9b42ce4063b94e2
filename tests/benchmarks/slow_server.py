"""A far-away web server on loopback: slow_server.py PORT FOLDER SECONDS BYTES_PER_SECOND.

Each new connection and each request costs one round trip, and each connection has its own cap.
"""

import asyncio
import re
import sys
import time
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

PORT, FOLDER, ROUND_TRIP, RATE = int(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]), float(sys.argv[4])
STEP = 64 << 10


@cache
def content(path):
    return memoryview((FOLDER / path).read_bytes())


async def answer(request, writer):
    data, status, extra = content(request.split()[1].lstrip("/")), "200 OK", ""
    if asked := re.search(r"(?i)\nrange: bytes=(\d+)-(\d*)", request):
        start, stop = int(asked[1]), min(int(asked[2] or len(data)) + 1, len(data))
        extra = f"Content-Range: bytes {start}-{stop - 1}/{len(data)}\r\n"
        data, status = data[start:stop], "206 Partial Content"
    await asyncio.sleep(ROUND_TRIP)
    extra += 'Accept-Ranges: bytes\r\nETag: "1"\r\n'
    writer.write(f"HTTP/1.1 {status}\r\nContent-Length: {len(data)}\r\n{extra}\r\n".encode())
    began = time.monotonic()
    for at in range(0, len(data) if request.startswith("GET") else 0, STEP):
        await asyncio.sleep(began + min(at + STEP, len(data)) / RATE - time.monotonic())
        writer.write(data[at : at + STEP])
        await writer.drain()


async def connection(reader, writer):
    await asyncio.sleep(ROUND_TRIP)
    with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
        while True:
            await answer((await reader.readuntil(b"\r\n\r\n")).decode(), writer)


async def serve():
    await (await asyncio.start_server(connection, "127.0.0.1", PORT, backlog=512)).serve_forever()


asyncio.run(serve())
