"""A small server for the faults that real ones cannot give. It answers GETs in HTTP, S3 and GCS style."""

import copy
import email
import email.policy
import hashlib
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def answer(self):
        self.name = unquote(urlsplit(self.path).path).rpartition("/")[2]
        self.body = self.server.receive(self.rfile, int(self.headers.get("Content-Length", 0)))
        self.sent = 0
        self.server.requests.append(request := copy.copy(self))  # One handler serves a whole connection.
        request._headers_buffer = []  # After a 100 Continue, the copy would share it.
        request.act()
        self.close_connection = request.close_connection

    def act(self):
        for rule in self.server.rules:
            if re.search(rule["name"], self.name) and rule["times"]:
                rule["times"] -= 1
                return rule["act"](self)
        return self.serve()

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = do_CONNECT = answer

    def reply(self, status, body=b"", headers=None, *, length=True, keep=None):
        self.send_response(status)
        for name, value in {**({"Content-Length": len(body)} if length else {}), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.close_connection = not length or keep is not None
        self.sent = len(body[:keep])
        self.wfile.write(body[:keep])

    def serve(self, *, ranges=True, etag=True, share=None, length=True):
        """`share` is how much of the body is sent before hanging up."""
        if self.name not in self.server.files:
            return self.reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
        data, status = self.server.files[self.name], 200
        headers = {"ETag": f'"{hashlib.sha1(data).hexdigest()}"'} if etag else {}
        if ranges:
            headers["Accept-Ranges"] = "bytes"
        if ranges and (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            start, stop = int(asked[1]), min(int(asked[2] or len(data)) + 1, len(data))
            if start >= len(data):
                return self.reply(416)
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(data)}"
            data, status = data[start:stop], 206
        return self.reply(status, data, headers, length=length, keep=share and int(len(data) * share))

    def stall(self):
        self.server.closing.wait(30)


class Scripted(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.rules, self.requests = {}, [], []
        self.closing = threading.Event()

    def receive(self, file, size):
        return file.read(size)

    def on(self, name, act, times=-1):
        self.rules.append({"name": name, "act": act, "times": times})

    def asked(self, name):
        return [request for request in self.requests if re.search(name, request.name)]

    def address(self, scheme, **options):
        """The URL and options with which a plugin loads from here."""
        if scheme == "http":
            return f"{self.url}/m/model.json", options
        return f"{scheme}://bucket/m/model.json", {"endpoint_url": self.url, "anon": True, **options}


def uploaded_files(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + request.body, policy=email.policy.HTTP)
    return {part.get_filename(): part.get_payload(decode=True) for part in message.iter_parts()}


@contextmanager
def scripted():
    with Scripted() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
