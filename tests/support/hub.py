"""One repository of the Hugging Face Hub, as far as its client needs it."""

import base64
import hashlib
import json
import re
import threading
from urllib.parse import unquote, urlsplit

REPO = "team/models"


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


class Hub:
    """Makes a scripted server answer for the branch `main`. `before_commit()` runs ahead of each commit."""

    def __init__(self, server):
        self.files, self.titles = {}, ["first"]
        self.options = {"endpoint": server.url, "token": "dummy-token"}
        self.before_commit, self.loses_replies = lambda: None, 0
        self._server, self._large, self._lock = server, {}, threading.RLock()
        server.on("", self._answer)

    @property
    def head(self):
        return f"{len(self.titles):040x}"

    def _answer(self, request):
        path = unquote(urlsplit(request.path).path)
        if found := re.fullmatch(f"/{REPO}/resolve/main/(.*)", path):
            return self._resolve(request, found[1])
        if path.startswith("/large/") and request.command == "GET":
            return request.serve()
        if "/commit/" in path:
            self.before_commit()
        with self._lock:
            status, body, *headers = self._route(request, path)
        return request.reply(status, json.dumps(body).encode(), *headers)

    def _resolve(self, request, name):
        if (data := self.files.get(name)) is None:
            return request.reply(404)
        self._server.files[_sha256(data)] = data
        return request.reply(302, headers={"Location": f"/large/{_sha256(data)}"})

    def _route(self, request, path):
        if path.startswith("/large/"):
            self._large[_sha256(request.body)] = request.body
            return 200, {}
        if path.endswith("/objects/batch"):
            return 200, {"objects": list(map(self._where_to_upload, json.loads(request.body)["objects"]))}
        action, _, rest = path.removeprefix(f"/api/models/{REPO}").lstrip("/").partition("/")
        if action in ("", "revision"):
            return 200, {"id": REPO, "sha": self.head}
        if action == "tree":
            return self._tree(rest.partition("/")[2], "recursive=true" in request.path.lower())
        if action == "paths-info":
            asked = map(unquote, re.findall(r"paths=([^&]*)", request.body.decode().replace("+", " ")))
            return 200, [self._entry(name) for name in asked if name in self.files]
        if action == "preupload":
            return 200, {"files": list(map(self._upload_mode, json.loads(request.body)["files"]))}
        if action == "commits":
            known = {"id": self.head, "authors": [], "date": "2026-01-01T00:00:00.000Z", "message": ""}
            return 200, [{**known, "title": title} for title in self.titles]
        if action == "commit":
            return self._commit([json.loads(line) for line in request.body.splitlines()])
        return 404, {}

    def _where_to_upload(self, wanted):
        return {**wanted, "actions": {"upload": {"href": f"{self._server.url}/large/{wanted['oid']}"}}}

    def _upload_mode(self, file):
        mode = "lfs" if file["path"].endswith(".bin") else "regular"
        return {"path": file["path"], "uploadMode": mode, "shouldIgnore": False}

    def _entry(self, name):
        data = self.files[name]
        large = {"lfs": {"oid": _sha256(data), "size": len(data), "pointerSize": 1}} if ".bin" in name else {}
        return {"type": "file", "path": name, "size": len(data), "oid": _sha256(data)[:40], **large}

    def _tree(self, folder, recursive):
        prefix = f"{folder}/".lstrip("/")
        below = [name for name in self.files if name.startswith(prefix)]
        if folder and not below:
            return 404, {}, {"X-Error-Code": "EntryNotFound"}
        return 200, [self._entry(name) for name in below if recursive or "/" not in name.removeprefix(prefix)]

    def _commit(self, lines):
        header, files = lines[0]["value"], dict(self.files)
        if header.get("parentCommit", self.head) != self.head:
            return 412, {}
        for kind, value in ((line["key"], line["value"]) for line in lines[1:]):
            if kind != "deletedFile":
                is_large = kind == "lfsFile"
                files[value["path"]] = (
                    self._large[value["oid"]] if is_large else base64.b64decode(value["content"])
                )
            elif files.pop(value["path"], None) is None:
                return 404, {}
        self.files = files
        self.titles.append(header["summary"])
        if self.loses_replies:
            self.loses_replies -= 1
            return 504, {}
        return 200, {"commitUrl": f"{self._server.url}/{REPO}/commit/{self.head}", "commitOid": self.head}
