"""How long small reviews wait, and how much memory a replica takes, while huge ones arrive together."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.testbed.large_reviews import CHART_LIMIT_MIB, MIB, POLICY, SMALL, densest, elements, is_held, post
from tests.testbed.usage import memory_mib
from tests.testbed.webhooks import Webhook

TIMEOUT_SECONDS = 3
SHAPES = {
    "50,000 keyed elements, one changed": lambda: elements("keyed", 50_000, 1, pad=46),
    "100,000 keyless elements, 12,000 changed": lambda: elements("keyless", 100_000, 12_000, pad=8),
    "10,000 changed fields": lambda: elements("map", 10_000, 10_000, pad=350),
    "50,000 changed fields": lambda: elements("map", 50_000, 50_000, pad=60),
    "980,000 nested maps": densest,
}


def measure(body: bytes, count: int) -> tuple[float, float, float, Counter[int]]:
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(count) as pool:
        server = Webhook(Path(directory, "server"), POLICY)
        try:
            started = time.monotonic()
            post(server, body)
            alone, longest = time.monotonic() - started, 0.0
            answers = [pool.submit(post, server, body) for _ in range(count)]
            while not all(answer.done() for answer in answers):
                started = time.monotonic()
                assert is_held(post(server, SMALL))
                longest = max(longest, time.monotonic() - started)
                time.sleep(0.05)
            statuses = Counter(answer.result().status_code for answer in answers)
            return alone, longest, memory_mib(server.process.child.pid, "VmHWM"), statuses
        finally:
            server.process.kill()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at-once", type=int, default=8)
    count, failed = parser.parse_args().at_once, False
    print(f"| 7 MiB with | One alone | Slowest small review, beside {count} | Peak memory | Answered |")
    print("|---" * 5 + "|")
    for name, make in SHAPES.items():
        alone, longest, peak, statuses = measure(make().ljust(7 * MIB), count)
        print(f"| {name} | {alone:.1f} s | {longest:.2f} s | {peak:.0f} MiB | {statuses[200]} |", flush=True)
        failed |= longest > TIMEOUT_SECONDS or peak > CHART_LIMIT_MIB or bool(statuses.keys() - {200, 503})
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
