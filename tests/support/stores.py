"""Stores for tests, and a side door to any backend's files."""

from modelstow._storage.opening import open_url


class DictStore:
    """The least that a third party writes to have saving and management."""

    def __init__(self, objects):
        self.objects = objects

    def read(self, url):
        if url not in self.objects:
            raise FileNotFoundError(url)
        return self.objects[url]

    def write(self, url, data):
        self.objects[url] = data

    def delete(self, url):
        self.objects.pop(url, None)

    def list(self, url):
        return [found for found in self.objects.copy() if found.startswith(url)]


class Folder:
    """An empty folder. `readable_at` is where loads go, if not where the files are written."""

    def __init__(self, url, options=None, readable_at=None):
        self.home, self.url = url, readable_at or url
        self.options = {"storage_options": options or {}}
        self.store = open_url(url, options or {}).backend

    def put(self, files):
        for name, data in files.items():
            self.store.write(f"{self.home}/{name}", data)

    def get(self, name):
        return self.store.read(f"{self.home}/{name}")

    def delete(self, name):
        self.store.delete(f"{self.home}/{name}")

    def names(self):
        return sorted(url.removeprefix(f"{self.home}/") for url in self.store.list(f"{self.home}/"))
