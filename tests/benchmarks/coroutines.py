"""`modelstow.aio`, beside the blocking calls."""

import asyncio
from contextlib import closing
from functools import partial

import modelstow
from modelstow import aio
from tests.benchmarks.harness import US
from tests.benchmarks.workloads import MIB, emptied, same_as, tensors
from tests.support import servers

TITLE = "Coroutines"
AT_ONCE = 16


def rows(bench):
    run = bench.cleanup.enter_context(closing(asyncio.new_event_loop())).run_until_complete
    web = bench.cleanup.enter_context(servers.nginx(emptied(bench.folder / "nginx"), log=False))
    small = tensors(2.6e6 / MIB)
    yield from one_call(bench.race, run, "2.6 MB", small, web)
    yield many_loads(bench, run, "2.6 MB", small, web)
    bench.working_mib = 600
    yield from one_call(partial(bench.race, rounds=3), run, "256 MiB", tensors(256), web)


def one_call(race, run, size, values, web):
    """It leaves the model at `m` on the server."""
    folder, same = web.root / "m", same_as(values)

    def both_ways(verb, *arguments):
        return {
            US: lambda: run(getattr(aio, verb)(*arguments)),
            "our blocking call": partial(getattr(modelstow, verb), *arguments),
        }

    yield race(
        f"aio.save, local, {size}",
        both_ways("save", values, folder),
        lambda who, _: same(who, modelstow.load(folder).weights),
        reset=partial(emptied, folder),
    )
    for place, url in {"local": folder, "HTTP": f"{web.url}/m/model.json"}.items():
        yield race(
            f"aio.load, {place}, {size}", both_ways("load", url), lambda who, model: same(who, model.weights)
        )


def many_loads(bench, run, size, values, web):
    urls = [f"{web.url}/m/model.json"] * AT_ONCE

    async def gathered(load):
        return await asyncio.gather(*map(load, urls))

    def check(who, models):
        for _, model in zip(urls, models, strict=True):
            same_as(values)(who, model.weights)

    contestants = {
        US: lambda: run(gathered(aio.load)),
        "asyncio.to_thread": lambda: run(gathered(partial(asyncio.to_thread, modelstow.load))),
        "our blocking calls in turn": lambda: list(map(modelstow.load, urls)),
    }
    return bench.race(f"{AT_ONCE} loads at once, HTTP, {size}", contestants, check)
