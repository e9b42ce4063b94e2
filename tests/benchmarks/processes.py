"""Start-up time and peak memory, which need a fresh process."""

import subprocess
import sys
from functools import partial

import modelstow
from tests.benchmarks import peers
from tests.benchmarks.harness import US, Row
from tests.benchmarks.workloads import emptied, tensors
from tests.support import servers
from tests.support.processes import peak_growth

TITLE = "Start-up, and peak memory above the interpreter's"


def rows(bench):
    def start(*arguments):
        return partial(subprocess.run, [sys.executable, *arguments], capture_output=True)

    def succeeded(name, done):
        assert done.returncode == 0, name

    for work, arguments in {
        "import modelstow": ("-c", "import modelstow"),
        "modelstow --help": ("-m", "modelstow", "--help"),
    }.items():
        row = bench.race(
            work, {US: start(*arguments), "import numpy": start("-c", "import numpy")}, succeeded, rounds=15
        )
        row.most = row.figures["import numpy"] + 0.05
        yield row

    web = bench.cleanup.enter_context(servers.nginx(emptied(bench.folder / "nginx"), log=False))
    values, url = tensors(), f"{web.url}/m/model.json"
    modelstow.save(values, web.root / "m")
    safe = peers.safetensors_save(values, bench.folder / "safe")
    figures = {
        US: peak_growth(f"for _ in range(4): modelstow.load({url!r})"),
        "TF.js": peers.run_tfjs_loads(url, 4)[2],
        "safetensors": peak_growth(
            f"from safetensors.numpy import load_file\nfor _ in range(4): load_file({str(safe)!r})"
        ),
    }
    yield Row("Four loads of 512 MiB in a row", figures, unit="MiB", most=1.1 * 512 + 64)
    s3 = bench.cleanup.enter_context(servers.minio(emptied(bench.folder / "minio")))
    for work, options in {
        "": {},
        ", into one shard": {"shard_size": 1 << 30},
        ", as uint8": {"quantize": "uint8"},
    }.items():
        code = f"modelstow.copy({url!r}, 's3://{servers.BUCKET}/m', target_options={s3.options}, **{options})"
        yield Row(f"Copy of 512 MiB from HTTP to S3{work}", {US: peak_growth(code)}, unit="MiB", most=256)
