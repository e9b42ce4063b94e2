"""The examples of docs/deploying.md."""

import asyncio
import importlib

import numpy as np
import pytest

import modelstow
from tests.support.needs import ROOT, require_module
from tests.support.processes import python
from tests.support.servers import BUCKET

LANGID = ROOT / "docs/examples/langid"


@pytest.fixture
def example(monkeypatch):
    require_module("google.protobuf")
    monkeypatch.syspath_prepend(ROOT / "docs/examples")
    return importlib.import_module


def test_a_service_swaps_versions_while_it_serves(example, s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.endpoint)
    url, first = f"s3://{BUCKET}/served", modelstow.load(LANGID)
    (labels,) = [
        name
        for name, value in first.weights.items()
        if value.dtype == "string" and b"python" in value.bytes() and value.size < 10
    ]
    second = first.with_weights({labels: [label.upper() for label in first.weights[labels].data()]})
    modelstow.save(first, url)

    async def main():
        service = example("service").Service(url)
        await service.reload()

        async def client():
            answers = [await service.language_of("import os")]
            while answers[-1] == "python":
                answers.append(await service.language_of("import os"))
            return set(answers)

        clients = asyncio.gather(*(client() for _ in range(4)))
        await asyncio.sleep(0.1)
        await asyncio.to_thread(modelstow.save, second, url)
        await service.reload()
        return await asyncio.wait_for(clients, 60)

    assert asyncio.run(main()) == [{"python", "PYTHON"}] * 4


def test_a_cluster_of_processes(example, minio):
    require_module("distributed")
    tables = {f"table{i}": np.random.default_rng(i).standard_normal((4096, 64), np.float32) for i in range(6)}
    tables["table3"][17] = 9
    modelstow.save(tables, f"s3://{BUCKET}/tables", storage_options=minio.options)
    modelstow.copy(LANGID, f"s3://{BUCKET}/langid", target_options=minio.options)
    python("from tests.interop.cluster_run import main; import sys; main(*sys.argv[1:])", minio.endpoint)
