import os

import numpy as np
import pytest

import modelstow
from tests.support.servers import BUCKET


@pytest.mark.skipif(not os.environ.get("MODELSTOW_TEST_HUGE"), reason="slow; set MODELSTOW_TEST_HUGE=1")
def test_one_shard_of_more_than_5_gib(minio, nginx):
    block = np.random.default_rng(0).integers(0, 2**31, 30_000_001, np.int32)
    values = {f"w{index}": block[index:] for index in range(46)}
    folder, url, options = nginx.root / "huge", f"s3://{BUCKET}/huge", {"storage_options": minio.options}
    assert modelstow.save(values, folder, shard_size=1 << 33).weight_bytes > 5 << 30
    assert len(modelstow.copy(f"{nginx.url}/huge/", url, target_options=minio.options).shards) == 1
    for load in (lambda: modelstow.load(url, **options), lambda: modelstow.load(folder, mmap=True)):
        weights = load().weights
        assert all(np.array_equal(weights[name], value) for name, value in values.items())
        del weights
    modelstow.remove(folder)
    modelstow.remove(url, **options)
