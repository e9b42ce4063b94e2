"""Every verb, through the API and the command, on every scheme."""

import time
from pathlib import Path
from statistics import median

import modelstow
from tests.benchmarks import our_command
from tests.benchmarks.harness import Grid
from tests.benchmarks.workloads import emptied, same_as, tensors
from tests.support import servers

TITLE = "Every verb on a 16 MiB model, in ms (the command includes Python's start)"


def command(verb, *urls, options):
    extra = ["--grace", "0"] if verb == "prune" else []
    return our_command.run(verb.removesuffix("_models"), *urls, *extra, storage_options=options)


def api(verb, *urls, options):
    return getattr(modelstow, verb)(
        *urls, storage_options=options, **({"grace": 0} if verb == "prune" else {})
    )


def timed(times, verb, call, *arguments, **options):
    began = time.perf_counter()
    result = call(*arguments, **options)
    times.setdefault(verb, []).append(time.perf_counter() - began)
    return result


def cycle(times, call, base, options, values, local):
    """One pass through the verbs. What each leaves behind is what the next one checks."""
    shared, web = {"storage_options": options}, base.startswith("http")
    model = f"{base}/a/model.json"
    if web:
        emptied(Path(local))  # A copy must find no shards to reuse.
    else:
        old = modelstow.save({name: value + 1 for name, value in values.items()}, model, **shared)
        saved = timed(
            times if call is api else {}, "save", modelstow.save, values, model, keep_previous=True, **shared
        )
        assert not saved.reused
    if call is api:
        same_as(values)(base, timed(times, "load", modelstow.load, model, **shared).weights)
    for verb in ("inspect", "verify", "versions", "digest"):
        assert timed(times, verb, call, verb, model, options=options)
    assert timed(
        times, "diff", call, "diff", model, api("versions", model, options=options)[1].url, options=options
    )
    if not web:
        timed(times, "restore", call, "restore", model, old.version, options=options)
        assert api("restore", model, saved.version, options=options).version == saved.version
    timed(times, "copy", call, "copy", model, local if web else f"{base}/b", options=options)
    if not web:
        timed(times, "move", call, "move", f"{base}/b", f"{base}/c", options=options)
        assert len(timed(times, "list_models", call, "list_models", base, options=options)) == 2
        timed(times, "prune", call, "prune", base, options=options)
        assert api("prune", base, options=options) == []
    same_as(values)(base, modelstow.load(local if web else f"{base}/c", **shared).weights)
    if not web:
        timed(times, "remove", call, "remove", f"{base}/c", options=options)
        assert len(api("list_models", base, options=options)) == 1
        api("remove", model, options=options)


def rows(bench):
    enter, values = bench.cleanup.enter_context, tensors(16, 40, seed=3)
    web = enter(servers.nginx(emptied(bench.folder / "nginx"), log=False))
    modelstow.save({name: value + 1 for name, value in values.items()}, web.root / "a")
    modelstow.save(values, web.root / "a", keep_previous=True)
    places = {
        "local": (str(bench.folder / "local"), {}),
        "memory": ("memory://verbs", {}),
        "HTTP": (web.url, {}),
        "S3": (f"s3://{servers.BUCKET}", enter(servers.minio(emptied(bench.folder / "minio"))).options),
        "GCS emulator": (f"gs://{servers.BUCKET}", enter(servers.gcs_emulator()).options),
        "fsspec local://": (f"local://{bench.folder}/fsspec", {}),
    }
    lines = {}
    for name, (base, options) in places.items():
        for label, call in {"API": api, "command": command}.items():
            if (name, label) != ("memory", "command"):
                times = {}
                for _ in range(3):
                    cycle(times, call, base, options, values, str(bench.folder / "copied"))
                lines[f"{name}, {label}"] = {
                    verb: f"{1000 * median(found):.1f}" for verb, found in times.items()
                }
    yield Grid(lines)
