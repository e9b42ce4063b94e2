"""Explore concurrent verbs in full: python -m tests.explorer [--seeds N] [--support KIND]"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations_with_replacement

from tests.explorer.search import explore_all, explore_seed
from tests.explorer.verbs import VERBS

SUPPORTS = ["full", "writes", "none"]
_SEEDS_AT_A_TIME = 500


def _pair(support, names):
    without_faults = explore_all(support, names, interruptions=2, faults=0)
    return without_faults + explore_all(support, names, interruptions=1, faults=1)


def _seeds(support, seeds):
    return len([explore_seed(support, seed) for seed in seeds])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20_000, help="seeded runs for each kind of store")
    parser.add_argument("--no-pairs", action="store_true", help="leave out the systematic search of pairs")
    parser.add_argument("--support", choices=SUPPORTS, help="explore only this kind of store")
    arguments = parser.parse_args()
    pairs = [] if arguments.no_pairs else list(combinations_with_replacement(VERBS, 2))
    batches = [
        range(arguments.seeds)[at : at + _SEEDS_AT_A_TIME]
        for at in range(0, arguments.seeds, _SEEDS_AT_A_TIME)
    ]
    with ProcessPoolExecutor() as pool:
        for support in [arguments.support] if arguments.support else SUPPORTS:
            seeded = sum(pool.map(_seeds, [support] * len(batches), batches))
            systematic = sum(pool.map(_pair, [support] * len(pairs), pairs))
            print(f"{support}: {seeded:,} seeded runs, and {systematic:,} of {len(pairs)} pairs", flush=True)


if __name__ == "__main__":
    main()
