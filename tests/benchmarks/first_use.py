"""A new process that loads one model, which is how scripts and serverless functions meet a library."""

import subprocess
import sys
from functools import partial

from tests.benchmarks import our_command
from tests.benchmarks.harness import US
from tests.benchmarks.workloads import emptied, median_model, publish
from tests.support import servers

TITLE = "A new process that loads a published model of 2.6 MB"
NUMPY = "import numpy alone"
URLLIB3, BOTOCORE = "numpy and urllib3 alone", "numpy and a botocore client alone"
BARE = {
    NUMPY: "import numpy",
    URLLIB3: "import numpy, urllib3",
    BOTOCORE: "import numpy, botocore.session; botocore.session.Session().create_client('s3')",
}
"""Programs that load nothing. They show what our libraries cost."""
ROUNDS = 15

# Each program leaves the arrays in `values`. A peer's has no import that it could do without.
OURS = "import modelstow; values = modelstow.load(url, storage_options=options).weights"
SAFETENSORS = "from safetensors.numpy import load_file; values = load_file(url)"
URLLIB = """
from urllib.request import urlopen
from safetensors.numpy import load
values = load(urlopen(url).read())
"""
OBSTORE = """
from obstore.store import S3Store
from safetensors.numpy import load
store = S3Store(options["bucket"], endpoint=options["endpoint"], client_options={"allow_http": True})
values = load(bytes(store.get(url).bytes()))
"""
WITHOUT_ITS_INIT = """
import importlib.util, json, os, sys
sys.modules["tensorflowjs"] = importlib.util.module_from_spec(importlib.util.find_spec("tensorflowjs"))
from tensorflowjs import read_weights
"""
TENSORFLOWJS = f"""{WITHOUT_ITS_INIT}
groups = json.load(open(url))["weightsManifest"]
weights = read_weights.read_weights(groups, os.path.dirname(url), flatten=True)
values = {{w["name"]: w["data"] for w in weights}}
"""
S3FS = f"""{WITHOUT_ITS_INIT}
import s3fs
files = s3fs.S3FileSystem(**options)
groups = json.loads(files.cat_file(url))["weightsManifest"]
buffers = [b"".join(files.cat_file(f"{{os.path.dirname(url)}}/{{p}}") for p in g["paths"]) for g in groups]
values = {{w["name"]: w["data"] for w in read_weights.decode_weights(groups, buffers, flatten=True)}}
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True).stdout


def program(code, url, **options):
    report = "print(len(values), sum(float(value.flat[-1]) for _, value in sorted(values.items())))"
    return partial(python, "-c", f"url, options = {str(url)!r}, {options!r}\n{code}\n{report}")


def bare(name):
    return {name: partial(python, "-c", BARE[name])}


def rows(bench):
    web = bench.cleanup.enter_context(servers.nginx(emptied(bench.folder / "nginx"), log=False))
    s3 = bench.cleanup.enter_context(servers.minio(emptied(bench.folder / "minio")))
    values = median_model(web.root)
    publish(web.root, s3)
    answer = f"{len(values)} {sum(float(value.flat[-1]) for _, value in sorted(values.items()))}\n"

    def check(name, printed):
        if name == our_command.NAME:
            assert len(printed["weights"]) == len(values)
        elif name not in BARE:
            assert printed == answer, name

    def race(work, url, options, others, most):
        contestants = {
            US: program(OURS, url, **options),
            **bare(NUMPY),
            **others,
            our_command.NAME: partial(our_command.run, "verify", url, storage_options=options),
        }
        row = bench.race(work, contestants, check, rounds=ROUNDS)
        row.most = most * row.figures[NUMPY]
        return row

    path, safe = web.root / "theirs/model.json", "m.safetensors"
    others = {
        "safetensors": program(SAFETENSORS, web.root / safe),
        "tensorflowjs": program(TENSORFLOWJS, path),
    }
    yield race("Local", path, {}, others, 1.5)
    others = bare(URLLIB3) | {"urllib + safetensors": program(URLLIB, f"{web.url}/{safe}")}
    yield race("HTTP", f"{web.url}/theirs/model.json", {}, others, 1.8)
    url = f"s3://{servers.BUCKET}/theirs/model.json"
    others = bare(BOTOCORE) | {
        "obstore + safetensors": program(OBSTORE, safe, bucket=servers.BUCKET, endpoint=s3.endpoint),
        "s3fs + tensorflowjs": program(S3FS, url, **s3.options),
    }
    yield race("S3", url, s3.options, others, 3.8)
