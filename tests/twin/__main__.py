"""`make twin`"""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.testbed import crds
from tests.testbed.webhooks import Webhooks
from tests.twin.bed import Bed
from tests.twin.history import LENGTH, STORIES, History, draw
from tests.twin.run import Result, play, shrink
from tests.twin.thrift import ThriftyPlane
from tests.twin.twins import ENDED


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Play random histories without the webhook and with it.")
    add = parser.add_argument
    add("--steps", type=int, default=20_000, help=f"in all; a history has {LENGTH}")
    add("--seed", type=int, default=0, help="of the first history; the next has the next")
    add("--jobs", type=int, default=4, help="histories at a time")
    add("--story", default="", metavar="PREFIX", help="draw only stories whose names start so")
    add(
        "--history",
        action="append",
        metavar="JSON",
        help="play this one, as a fault prints it; can be repeated",
    )
    add("--no-shrink", action="store_true", help="print a fault's history as it was played")
    options = parser.parse_args()
    if not any(name.startswith(options.story) for name in STORIES):
        parser.error(f"no story starts with {options.story!r}; there are {', '.join(STORIES)}")
    return options


def histories(options: argparse.Namespace) -> dict[int, History]:
    if options.history:
        return {number: History(*json.loads(text)) for number, text in enumerate(options.history)}
    starts = enumerate(range(0, options.steps, LENGTH), options.seed)
    return {seed: draw(seed, min(LENGTH, options.steps - done), options.story) for seed, done in starts}


def run(bed: Bed, pool: ThreadPoolExecutor, options: argparse.Namespace) -> int:
    began, drawn = time.monotonic(), histories(options)
    results: dict[int, Result] = {}
    for seed, result in zip(drawn, pool.map(partial(play, bed), drawn.values()), strict=True):
        results[seed] = result
        if result.fault:
            print(f"seed {seed}: {result.history.story}: {result.fault}", file=sys.stderr, flush=True)
    counts = sum((result.counts for result in results.values()), Counter(histories=len(results)))
    print(*(f"{count:7} {name}" for name, count in sorted(counts.items())), sep="\n")
    kinds: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for seed, result in results.items():
        if result.fault:
            kinds[result.kind].append(seed)
    faults = sum(map(len, kinds.values()))
    print(f"{faults} faults of {len(kinds)} kinds, in {time.monotonic() - began:.0f} s", flush=True)

    def example(seeds: list[int]) -> str:
        seed = min(seeds, key=lambda each: len(results[each].history.steps))
        shortest: Result = results[seed] if options.no_shrink else shrink(bed, results[seed])
        others = ", ".join(str(each) for each in seeds if each != seed)
        return f"\nseed {seed}{f' (also {others})' if others else ''}: {shortest}"

    for text in pool.map(example, kinds.values()):
        print(text, flush=True)
    toothless = not counts[ENDED] and not options.history
    if toothless:
        print("The webhook kept nothing, so this run shows nothing.")
    return 1 if faults or toothless else 0


def main() -> int:
    options = parse()
    pool = ThreadPoolExecutor(options.jobs)
    with (
        tempfile.TemporaryDirectory() as directory,
        ThriftyPlane(Path(directory, "plane")) as plane,
        Webhooks(Path(directory)) as webhooks,
    ):
        crds.install(plane.api, crds.stand_ins())
        try:
            return run(Bed(plane, webhooks), pool, options)
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    sys.exit(main())
