"""An upgrade from an earlier commit's chart and code under load, and a rollback to it."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.faults import print_heading, report
from benchmarks.load import Load, installed, verdict
from tests.testbed import REPOSITORY
from tests.testbed.installation import Installation

RELEASED = "e673b93"
SIDE_BY_SIDE_SECONDS = 15


def replace_replicas(release: Installation) -> None:
    for pod in release.pods:
        release.start()
        pod.stop()
        time.sleep(SIDE_BY_SIDE_SECONDS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--from", dest="commit", default=RELEASED)
    parser.add_argument("--objects", type=int, default=200)
    parser.add_argument("--rate", type=float, default=30, help="writes a second")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(
            ["git", "archive", options.commit, "webhook", "charts"], cwd=REPOSITORY
        )
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)

        def upgrade(release: Installation, load: Load) -> None:
            release.source = REPOSITORY
            release.upgrade()
            replace_replicas(release)
            release.test()

        def roll_back(release: Installation, load: Load) -> None:
            release.source = Path(earlier)
            release.roll_back()
            replace_replicas(release)

        print_heading()
        with installed(options.objects, options.rate, source=Path(earlier)) as (release, load):
            violations = report([upgrade, roll_back], release, load, 3)
    if through := load.counts()["through"]:
        violations.append(f"{through} reverts got through")
    print(f"{load.counts()['kept']} reverts undone, {load.counts()['changes']} changes in Git")
    return verdict(violations)


if __name__ == "__main__":
    sys.exit(main())
