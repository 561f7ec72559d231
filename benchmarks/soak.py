"""The installed chart under steady load: memory must stay flat, and every revert be undone."""

import argparse
import sys
import time
from statistics import median

from benchmarks.load import LONGEST_SECONDS, installed, verdict
from tests.testbed.usage import cpu_seconds, memory_mib

SAMPLES = 20
MAX_GROWTH_MIB = 2.0
"""From the run's second quarter to its last. The first is for caches to fill."""
_OWN = "RssAnon"
"""The kernel drops and reloads the pages of files as it likes, which would hide a leak or feign one."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--objects", type=int, default=200)
    parser.add_argument("--rate", type=float, default=30, help="writes a second")
    options = parser.parse_args()
    if not 0 < options.seconds < LONGEST_SECONDS:
        parser.error(f"--seconds must be positive and below {LONGEST_SECONDS}")
    with installed(options.objects, options.rate) as (release, load):
        pids = [pod.process.child.pid for pod in release.pods]
        samples: list[list[float]] = []
        before, cpu = load.counts(), sum(map(cpu_seconds, pids))
        with load.running():
            for number in range(1, SAMPLES + 1):
                time.sleep(options.seconds / SAMPLES)
                samples.append([memory_mib(pid, _OWN) for pid in pids])
                memory = "  ".join(f"{each:.1f} MiB" for each in samples[-1])
                print(f"{number * options.seconds / SAMPLES:5.0f} s  {memory}", flush=True)
        counts, cpu = load.counts() - before, sum(map(cpu_seconds, pids)) - cpu
        load.check_all_held()
    print(f"{counts['writes']} writes, {counts['kept']} reverts undone, {counts['through']} let through")
    print(f"both replicas together used {cpu / options.seconds:.1%} of a core")
    quarter = SAMPLES // 4
    for number, series in enumerate(zip(*samples, strict=True), 1):
        growth = median(series[-quarter:]) - median(series[quarter : 2 * quarter])
        print(f"replica {number} changed by {growth:+.1f} MiB from the second quarter to the last")
        if growth > MAX_GROWTH_MIB:
            load.violations.append(f"replica {number} grew by more than {MAX_GROWTH_MIB} MiB")
    return verdict(load.violations)


if __name__ == "__main__":
    sys.exit(main())
