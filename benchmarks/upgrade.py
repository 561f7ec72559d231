"""An upgrade from an earlier commit's chart and code under load, and a rollback to it."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.faults import print_heading, report
from benchmarks.load import Load, installed, verdict
from tests.testbed import REPOSITORY
from tests.testbed.command import fieldkeeper
from tests.testbed.installation import CHART, Installation
from webhook import __version__

RELEASED = "cfcb45a"
SIDE_BY_SIDE_SECONDS = 15


def versions(release: Installation) -> set[str]:
    """What the running replicas say that they are."""
    return {line["version"] for pod in release.pods for line in pod.logs() if line["message"] == "starting"}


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
            (old,) = before = versions(release)
            # With the old tag in the values no replica gets new code, and both checks must say so.
            release.chart = CHART
            release.upgrade({"image": {"tag": old}})
            doctor = fieldkeeper("doctor", plane=release.plane).stdout
            for said in (doctor, release.test(passes=False)):
                assert f"version {old}, which is older than its chart" in said, said
            release.upgrade({"image": {"tag": ""}})
            release.roll(SIDE_BY_SIDE_SECONDS)
            assert versions(release) == {__version__} != before
            release.test()
            assert "older" not in fieldkeeper("doctor", plane=release.plane).stdout

        def roll_back(release: Installation, load: Load) -> None:
            release.roll_back(1)
            release.roll(SIDE_BY_SIDE_SECONDS)
            assert __version__ not in versions(release)

        print_heading()
        with installed(options.objects, options.rate, earlier=Path(earlier)) as (release, load):
            violations = report([upgrade, roll_back], release, load, 3)
    if through := load.counts()["through"]:
        violations.append(f"{through} reverts got through")
    print(f"{load.counts()['kept']} reverts undone, {load.counts()['changes']} changes in Git")
    return verdict(violations)


if __name__ == "__main__":
    sys.exit(main())
