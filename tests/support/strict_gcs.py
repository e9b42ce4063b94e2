"""The generations, conditions and ACLs of Cloud Storage's JSON API, which its emulator does not have."""

import itertools
import json
import re
import threading
from urllib.parse import parse_qsl, unquote, urlsplit


class StrictGcs:
    """Makes a scripted server hold the objects of one bucket. It takes only uploads of one request."""

    def __init__(self, server):
        self.objects, self.options = {}, {"endpoint_url": server.url, "anon": True}
        self._generations, self._lock = itertools.count(1_700_000_000_000_000), threading.Lock()
        server.on("", self._answer)

    def _answer(self, request):
        parts = urlsplit(request.path)
        with self._lock:
            status, body, *headers = self._route(request, parts.path, dict(parse_qsl(parts.query)))
        request.reply(status, body if isinstance(body, bytes) else json.dumps(body).encode(), *headers)

    def _route(self, request, path, query):
        if path.startswith("/batch/"):
            names = re.findall(r"DELETE \S+/o/(\S+)", request.body.decode())
            found = [self.objects.pop(unquote(name), None) for name in names]
            return 200, b"".join(b"HTTP/1.1 %d\r\n" % (204 if stored else 404) for stored in found)
        if path.startswith("/upload/"):
            boundary = request.headers["Content-Type"].partition("boundary=")[2].encode()
            resource, data = (
                part.partition(b"\r\n\r\n")[2][:-2] for part in request.body.split(b"--" + boundary)[1:3]
            )
            return self._store(json.loads(resource), data, query)
        if path.endswith("/o"):
            prefix = query.get("prefix", "")
            names = [name for name in self.objects if name.startswith(prefix)]
            shown = [
                name for name in names if "delimiter" not in query or "/" not in name.removeprefix(prefix)
            ]
            return 200, {
                "items": [
                    {"name": name, "generation": self.objects[name]["generation"]} for name in sorted(shown)
                ]
            }
        name, *target = (unquote(part) for part in re.findall("/o/([^/]+)", path))
        if (stored := self.objects.get(name)) is None:
            return 404, {}
        if target:
            self._store({**json.loads(request.body), "name": target[0]}, stored["data"], {})
            return 200, {"done": True}
        if request.command == "DELETE":
            return (204, self.objects.pop(name) and b"") if self._allows(name, query) else (412, {})
        if query.get("alt") == "media":
            return 200, stored["data"], {"X-Goog-Generation": stored["generation"]}
        hidden = {"data"} if query.get("projection") == "full" else {"data", "acl"}
        return 200, {key: value for key, value in stored.items() if key not in hidden}

    def _allows(self, name, query):
        return query.get("ifGenerationMatch") in (None, self.objects.get(name, {}).get("generation", "0"))

    def _store(self, resource, data, query):
        if not self._allows(resource["name"], query):
            return 412, {}
        generation = str(next(self._generations))
        self.objects[resource["name"]] = {
            **resource,
            "data": data,
            "size": len(data),
            "generation": generation,
        }
        return 200, {}
