"""`make model-check`"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.model.run import LENGTH, Report, play, serve
from tests.testbed import crds
from tests.testbed.control_plane import ControlPlane
from tests.testbed.deployers import DEPLOYERS
from tests.testbed.webhooks import Webhooks


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare random histories with a model of the promises.")
    parser.add_argument("--steps", type=int, default=10_000, help=f"in all; a history has {LENGTH}")
    parser.add_argument("--seed", type=int, default=0, help="of the first history; the next has the next")
    parser.add_argument("--deployer", choices=DEPLOYERS, help="use only this one")
    parser.add_argument("--jobs", type=int, default=2, help="histories at a time")
    options, report = parser.parse_args(), Report()
    pool = ThreadPoolExecutor(options.jobs)
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane(Path(directory, "plane")) as plane,
        Webhooks(Path(directory)) as webhooks,
    ):
        crds.install(plane.api, crds.stand_ins())
        webhook = serve(plane, webhooks)
        histories = [
            pool.submit(play, plane, webhook, seed, min(LENGTH, options.steps - done), options.deployer)
            for seed, done in enumerate(range(0, options.steps, LENGTH), options.seed)
        ]
        try:
            for history in histories:
                report.add(history.result())
                for fault in history.result().faults:
                    print(fault, end="\n\n", flush=True)
        except KeyboardInterrupt:
            print("Interrupted; this covers the histories that had ended.")
        finally:
            pool.shutdown(cancel_futures=True)
    sections = {"Histories": report.deployers, "Steps and checks": report.counts, "Limits": report.limits}
    for title, counts in sections.items():
        print(title, *(f"{count:7} {name}" for name, count in sorted(counts.items())), sep="\n")
    print(f"Faults: {len(report.faults)}")
    return 1 if report.faults else 0


if __name__ == "__main__":
    sys.exit(main())
