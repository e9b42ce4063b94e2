"""Stores for tests, and a side door to any backend's files."""

import modelstow
from modelstow._storage.opening import open_url

READS, WRITES = "read stow_download", "write stow_upload stow_swap"
LISTS, DELETES = "list stow_list_folder stow_list_stamps stow_list_times", "delete stow_delete_many"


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

    def save(self, model, path="", **options):
        return modelstow.save(model, f"{self.url}/{path}", **options, **self.options)

    def load(self, path="", **options):
        return modelstow.load(f"{self.url}/{path}", **options, **self.options)

    def move(self, source, target, **options):
        return modelstow.move(f"{self.url}/{source}", f"{self.url}/{target}", **options, **self.options)

    def remove(self, path="", **options):
        return modelstow.remove(f"{self.url}/{path}", **options, **self.options)

    def copy(self, source, path="", **options):
        """Copy any location that needs no options into this folder."""
        return modelstow.copy(
            source, f"{self.url}/{path}", **options, target_options=self.options["storage_options"]
        )

    def inspect(self, path="", **options):
        return modelstow.inspect(f"{self.url}/{path}", **options, **self.options)

    def versions(self, path=""):
        return modelstow.versions(f"{self.url}/{path}", **self.options)

    def restore(self, version, path="", **options):
        return modelstow.restore(f"{self.url}/{path}", version, **options, **self.options)

    def prune(self, path="", **options):
        """Return the names of what was deleted."""
        urls = modelstow.prune(f"{self.url}/{path}", **options, **self.options)
        return sorted(url.removeprefix(f"{self.home}/") for url in urls)

    def put(self, files):
        for name, data in files.items():
            self.store.write(f"{self.home}/{name}", data)

    def get(self, name):
        return self.store.read(f"{self.home}/{name}")

    def delete(self, name):
        self.store.delete(f"{self.home}/{name}")

    def names(self):
        return sorted(url.removeprefix(f"{self.home}/") for url in self.store.list(f"{self.home}/"))


def shards_among(names):
    return sorted(name for name in names if "-shard" in name)


def first_time(wanted, act):
    """A hook that calls `act()` once, for the first URL that has `wanted` in it."""
    done = []

    def hook(url):
        if wanted in url and not done:
            done.append(url)
            act()

    return hook


def fail(error):
    raise error


def watch(before, folder, methods):
    """Return a list that collects the name of each file on which one of the Store's methods is called."""
    names = []
    before(folder, methods, lambda url: names.append(url.rpartition("/")[2]))
    return names
