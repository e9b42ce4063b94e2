"""Models in a SQLite file: `sqlite://path/to/models.db/name`."""

import os
import sqlite3
from contextlib import closing
from typing import Any

import modelstow


class SqliteStore:
    stow_remote = False  # There is no point in caching a local file.

    def __init__(self, url: str, *, timeout: float = 30) -> None:
        path, suffix, _ = f"{url.removeprefix('sqlite://')}/".partition(".db/")
        if not suffix:
            raise modelstow.UsageError("the URL must name a .db file, as in sqlite://models.db/name")
        self.file, self.root, self.timeout = f"{path}.db", f"sqlite://{path}.db/", timeout

    def _run(self, sql: str, url: str, *more: object, create: bool = False) -> list[Any]:
        if not create and not os.path.exists(self.file):
            return []
        # A connection for each call makes it safe across threads and forks.
        with closing(sqlite3.connect(self.file, timeout=self.timeout)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, data BLOB)")
            return [row[0] for row in db.execute(sql, (url.removeprefix(self.root), *more))]

    def read(self, url: str) -> bytes:
        for data in self._run("SELECT data FROM files WHERE name = ?", url):
            return bytes(data)
        raise FileNotFoundError(url)

    def write(self, url: str, data: bytes) -> None:
        self._run("REPLACE INTO files VALUES (?, ?)", url, data, create=True)

    def delete(self, url: str) -> None:
        self._run("DELETE FROM files WHERE name = ?", url)

    def list(self, url: str) -> list[str]:
        return [
            self.root + name for name in self._run("SELECT name FROM files WHERE instr(name, ?) = 1", url)
        ]


@modelstow.hookimpl
def modelstow_backends() -> list[modelstow.Backend]:
    return [modelstow.Backend(schemes=("sqlite",), open=SqliteStore)]
