"""Explore concurrent verbs in full: python -m tests.explorer [--seeds N] [--support KIND]"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import combinations_with_replacement

from tests.explorer.search import explore_all, explore_seed
from tests.explorer.verbs import VERBS

SUPPORTS = ["full", "writes", "none"]
_SEEDS_AT_A_TIME = 500


def _pair(support, budgets, names):
    return sum(explore_all(support, names, interruptions=i, faults=f) for i, f in budgets)


def _budget(text):
    interruptions, faults = map(int, text.split(","))
    return interruptions, faults


def _seeds(support, seeds):
    return len([explore_seed(support, seed) for seed in seeds])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20_000, help="seeded runs for each kind of store")
    parser.add_argument("--no-pairs", action="store_true", help="leave out the systematic search of pairs")
    parser.add_argument("--support", choices=SUPPORTS, help="explore only this kind of store")
    parser.add_argument("--verb", action="append", choices=VERBS, help="make pairs of only these verbs")
    parser.add_argument(
        "--budget", action="append", type=_budget, metavar="INTERRUPTIONS,FAULTS", help="default: 2,0 and 1,1"
    )
    arguments = parser.parse_args()
    budgets, verbs = arguments.budget or [(2, 0), (1, 1)], arguments.verb or VERBS
    pairs = [] if arguments.no_pairs else list(combinations_with_replacement(verbs, 2))
    batches = [
        range(arguments.seeds)[at : at + _SEEDS_AT_A_TIME]
        for at in range(0, arguments.seeds, _SEEDS_AT_A_TIME)
    ]
    with ProcessPoolExecutor() as pool:
        for support in [arguments.support] if arguments.support else SUPPORTS:
            seeded = sum(pool.map(_seeds, [support] * len(batches), batches))
            systematic = sum(pool.map(partial(_pair, support, budgets), pairs))
            print(f"{support}: {seeded:,} seeded runs, and {systematic:,} of {len(pairs)} pairs", flush=True)


if __name__ == "__main__":
    main()
