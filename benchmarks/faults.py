"""The installed chart under load, through one fault after another."""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.load import Load, installed, verdict
from tests.testbed.authority import issuer_of
from tests.testbed.installation import Installation
from tests.testbed.processes import wait_for

RESTART_SECONDS = 5
"""How long a killed replica stays away."""
STEADY_SECONDS = 3
"""Protection is back once it has lasted this long, with the fault over."""
PATIENCE_SECONDS = 120


def kill(release: Installation, count: int) -> None:
    for pod in release.pods[:count]:
        pod.kill()
    time.sleep(RESTART_SECONDS)
    release.start(count)


def kill_one_replica(release: Installation, load: Load) -> None:
    kill(release, 1)


def kill_both_replicas(release: Installation, load: Load) -> None:
    kill(release, 2)


def delete_the_ca_secret(release: Installation, load: Load) -> None:
    old = release.trusted()
    release.api.delete(release.reference("Secret", "fieldkeeper-ca"))

    def renewed() -> bool:
        leaves = [pod.certificate() for pod in release.pods]
        trusted = release.trusted()
        # The API server's pooled connections would hide a leaf that it does not trust.
        if not all(issuer_of(leaf, trusted) for leaf in leaves):
            load.violations.append("a replica served a certificate that caBundle does not trust")
        return not any(issuer_of(leaf, old) for leaf in leaves)

    wait_for(renewed, "both replicas to serve a leaf of a new CA", PATIENCE_SECONDS)


def restart_the_api_server(release: Installation, load: Load) -> None:
    load.api_server_down = True
    release.plane.restart_api_server()
    load.api_server_down = False
    wait_for(
        lambda: all(
            pod.metric("fieldkeeper_watch_up", resource="canaries.flagger.app") for pod in release.pods
        ),
        "the watches to resume",
        PATIENCE_SECONDS,
    )


def delete_the_config_map(release: Installation, load: Load) -> None:
    """A replica that starts meanwhile has only the last good policy. Helm then brings the ConfigMap back."""
    release.api.delete(release.policy_map)
    release.wait_for_policy_state("stale")
    kill(release, 1)
    release.wait_for_policy_state("stale")
    release.upgrade()
    release.wait_for_policy_state("current")


Fault = Callable[[Installation, Load], None]
FAULTS: list[Fault] = [
    kill_one_replica,
    kill_both_replicas,
    delete_the_ca_secret,
    restart_the_api_server,
    delete_the_config_map,
]


def suffer(fault: Fault, release: Installation, load: Load) -> tuple[float, float]:
    """Return the seconds until the fault was over, and those from the first lapse to the end of the last."""

    def timed() -> float:
        fault(release, load)
        return time.monotonic()

    load.fault, started = True, time.monotonic()
    lapses: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        over = pool.submit(timed)
        while not over.done() or time.monotonic() < max([over.result(), *lapses]) + STEADY_SECONDS:
            asked = time.monotonic()
            if asked > started + PATIENCE_SECONDS:
                load.violations.append(f"protection did not return after {fault.__name__}")
                break
            protected = load.is_protected()
            time.sleep(0.1)
            if not protected:
                lapses += [asked, time.monotonic()]
    load.fault = False
    return over.result() - started, lapses[-1] - lapses[0] if lapses else 0.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=200)
    parser.add_argument("--rate", type=float, default=30, help="writes a second")
    parser.add_argument("--calm", type=float, default=10, help="seconds of load after each fault")
    options = parser.parse_args()
    with installed(options.objects, options.rate) as (release, load):
        print("| Fault | Over after | Unprotected | Writes | Unanswered | Reverts through | Later |")
        print("|---" * 7 + "|")
        for fault in FAULTS:
            before = load.counts()
            with load.running():
                time.sleep(1)
                lasted, unprotected = suffer(fault, release, load)
                during = load.counts() - before
                time.sleep(options.calm)
            counts = load.counts() - before
            load.check_all_held()
            later = (load.counts() - before - during)["through"]
            cells = [fault.__name__.replace("_", " "), f"{lasted:.1f} s", f"{unprotected:.1f} s"]
            cells += map(str, (counts["writes"], counts["unanswered"], during["through"], later))
            print(f"| {' | '.join(cells)} |", flush=True)
        errors = [line for line in release.logs() if "allowed unchanged after an error" in line.values()]
        load.violations += [f"a review failed: {line}" for line in errors]
    print(f"{load.counts()['kept']} reverts undone, {load.counts()['changes']} changes in Git")
    return verdict(load.violations)


if __name__ == "__main__":
    sys.exit(main())
