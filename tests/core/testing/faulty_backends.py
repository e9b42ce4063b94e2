"""Backends that are wrong on purpose. test_contract.py runs the suites on them."""

import fnmatch
import io
import time

import pytest

from modelstow.plugin import Download
from modelstow.testing import IOHandlerContract, StoreContract
from tests.support.stores import DictStore


class ReturnsNone(DictStore):
    def read(self, url):
        return self.objects.get(url)


class StripsBytes(DictStore):
    def write(self, url, data):
        super().write(url, data.removesuffix(b"\r"))


class Globs(DictStore):
    def delete(self, url):
        for found in fnmatch.filter(list(self.objects), url):
            super().delete(found)


class CachesListings(DictStore):
    def list(self, url):
        return vars(self).setdefault(url, super().list(url))


class WritesInPlace(DictStore):
    def write(self, url, data):
        super().write(url, data[: len(data) // 2])
        time.sleep(0.002)
        super().write(url, data)


class ListsRelativeNames(DictStore):
    def list(self, url):
        return [found.removeprefix(url) for found in super().list(url)]


class IgnoresRanges(DictStore):
    def stow_download(self, url, start, stop):
        return Download(stream=io.BytesIO(self.read(url)), size=None, start=start)


class IgnoresConditions(DictStore):
    def stow_swap(self, url, expected, upload):
        self.delete(url) if upload is None else self.write(url, b"".join(upload.chunks))
        return True


class ChecksThenActs(DictStore):
    def stow_swap(self, url, expected, upload):
        if self.objects.get(url) != (expected and expected.data):
            return False
        time.sleep(0.002)
        return IgnoresConditions.stow_swap(self, url, expected, upload)


class Misspelt(DictStore):
    stow_concurency = 1


class TestStores(StoreContract):
    @pytest.fixture(params=DictStore.__subclasses__(), ids=lambda kind: kind.__name__)
    def url(self, request, register):
        objects = {}
        register("kv", lambda url: request.param(objects))
        return "kv://folder"


class TestDequantizes(IOHandlerContract):
    @pytest.fixture
    def url(self, register):
        models = []

        class Handler:
            def load(self):
                return models[-1]

            def save(self, artifacts):
                models.append(artifacts.with_weights(artifacts.weights))

        register("whole", lambda url: Handler())
        return "whole://m"
