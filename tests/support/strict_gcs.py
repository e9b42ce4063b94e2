"""The generations, conditions, ACLs and keys of Cloud Storage's JSON API, which its emulator lacks."""

import base64
import itertools
import json
import re
import threading
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.needs import require_module

_PREDEFINED = {"publicRead": [{"entity": "allUsers", "role": "READER"}]}


def crc32c(data):
    return base64.b64encode(require_module("google_crc32c").value(data).to_bytes(4, "big")).decode()


class StrictGcs:
    """Makes a scripted server hold the objects of one bucket. `flaky(name)` fails a deletion in a batch."""

    def __init__(self, server):
        self.objects, self.options = {}, {"endpoint_url": server.url, "anon": True}
        self.flaky = lambda name: False
        self._url, self._sessions = server.url, {}
        self._generations, self._lock = itertools.count(1_700_000_000_000_000), threading.Lock()
        server.on("", self._answer)

    def _answer(self, request):
        parts = urlsplit(request.path)
        with self._lock:
            status, body, *headers = self._route(request, parts.path, dict(parse_qsl(parts.query)))
        request.reply(status, body if isinstance(body, bytes) else json.dumps(body).encode(), *headers)

    def _route(self, request, path, query):
        if path.startswith("/batch/"):
            return self._delete_batch(re.findall(r"DELETE \S+/o/([^?\s]+)", request.body.decode()))
        if path.startswith("/upload/"):
            return self._begin_upload(request, query)
        if path in self._sessions:
            return self._continue_upload(request, *self._sessions[path])
        if path.endswith("/o"):
            return self._list(query.get("prefix", ""), "delimiter" in query)
        name, *target = (unquote(part) for part in re.findall("/o/([^/]+)", path))
        if (stored := self.objects.get(name)) is None:
            return 404, {}
        if target:
            query = {"kmsKeyName": query.get("destinationKmsKeyName")}
            _, copy = self._store({**json.loads(request.body), "name": target[0]}, stored["data"], query)
            return 200, {"done": True, "totalBytesRewritten": 0, "objectSize": 0, "resource": copy}
        if request.command == "DELETE":
            return (204, self.objects.pop(name) and b"") if self._allows(name, query) else (412, {})
        if query.get("alt") == "media":
            headers = {"X-Goog-Generation": stored["generation"], "X-Goog-Hash": f"crc32c={stored['crc32c']}"}
            return 200, stored["data"], headers
        return 200, _described(stored, with_acl=query.get("projection") == "full")

    def _delete_batch(self, quoted_names):
        parts = []
        for name in map(unquote, quoted_names):
            status = 503 if self.flaky(name) else 204 if self.objects.pop(name, None) else 404
            parts.append(f"--b\r\nContent-Type: application/http\r\n\r\nHTTP/1.1 {status} X\r\n\r\n{{}}\r\n")
        return 200, "".join([*parts, "--b--"]).encode(), {"Content-Type": "multipart/mixed; boundary=b"}

    def _begin_upload(self, request, query):
        if query["uploadType"] == "resumable":
            path = f"/session/{next(self._generations)}"
            self._sessions[path] = (json.loads(request.body), bytearray(), query)
            return 200, {}, {"Location": self._url + path}
        boundary = request.headers["Content-Type"].partition("boundary=")[2].strip('"').encode()
        parts = request.body.split(b"--" + boundary)[1:3]
        resource, data = (part.partition(b"\r\n\r\n")[2][:-2] for part in parts)
        return self._store(json.loads(resource), data, query)

    def _continue_upload(self, request, resource, data, query):
        data += request.body
        if len(data) < int(request.headers["Content-Range"].partition("/")[2]):
            return 308, b"", {"Range": f"bytes=0-{len(data) - 1}"}
        return self._store(resource, bytes(data), query)

    def _list(self, prefix, only_the_folder):
        names = [name for name in sorted(self.objects) if name.startswith(prefix)]
        shown = [name for name in names if not (only_the_folder and "/" in name.removeprefix(prefix))]
        return 200, {"items": [_described(self.objects[name]) for name in shown]}

    def _allows(self, name, query):
        return query.get("ifGenerationMatch") in (None, self.objects.get(name, {}).get("generation", "0"))

    def _store(self, resource, data, query):
        if not self._allows(resource["name"], query):
            return 412, {}
        stored = {**resource, "data": data, "size": len(data), "crc32c": crc32c(data)}
        stored["generation"] = str(next(self._generations))
        if query.get("kmsKeyName"):
            stored["kmsKeyName"] = f"{query['kmsKeyName']}/cryptoKeyVersions/1"
        if "predefinedAcl" in query:
            stored["acl"] = _PREDEFINED[query["predefinedAcl"]]
        self.objects[resource["name"]] = stored
        return 200, _described(stored)


def _described(stored, with_acl=False):
    return {key: value for key, value in stored.items() if key != "data" and (with_acl or key != "acl")}
