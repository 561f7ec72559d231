"""`make corpus`"""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path

from tests.corpus import reviews
from tests.corpus.answers import ANSWERS, as_text

_MOST = 150
"""Reviews of one test. A property test makes thousands."""
_LARGEST = 400_000


def gathered(directory):
    found = [each for path in sorted(directory.glob("*.jsonl")) for each in reviews.read(path.open())]
    found = sorted((each for each in found if len(each.request) < _LARGEST), key=lambda each: each.test)
    tests = {test: list(group) for test, group in groupby(found, lambda each: each.test)}
    return [each for group in tests.values() for each in group[:: len(group) // _MOST + 1]]


def recorded(arguments):
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "pytest", "-p", "tests.corpus.recorder", *arguments]
        subprocess.run(command, env=os.environ | {reviews.DIRECTORY: directory}, check=False)
        return gathered(Path(directory))


def main():
    parser = argparse.ArgumentParser(description="Write down the answers that the core gives now.")
    parser.add_argument(
        "--record", nargs=argparse.REMAINDER, help="first run pytest with these arguments, for new reviews"
    )
    arguments, corpus = parser.parse_args().record, reviews.load()
    if arguments:
        new = recorded(arguments)
        replaced = {each.test for each in new}
        corpus = [each for each in corpus if each.test not in replaced] + new
        corpus.sort(key=lambda each: each.test)
        reviews.save(corpus)
    ANSWERS.write_text(as_text(corpus), encoding="utf-8")
    print(f"{len(corpus):,} reviews")


if __name__ == "__main__":
    main()
