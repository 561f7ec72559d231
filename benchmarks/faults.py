"""The installed chart under load, through one fault after another."""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from benchmarks.load import Load, installed, verdict
from tests.testbed.api import reference
from tests.testbed.authority import issuer_of
from tests.testbed.documents import Object, labels, merged
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for

RESTART_SECONDS = 5
"""How long a killed replica stays away."""
STEADY_SECONDS = 3
"""Protection is back once it has lasted this long, with the fault over."""
PATIENCE_SECONDS = 120
EDIT_SECONDS = 2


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


def report(faults: list[Fault], release: Installation, load: Load, calm: float, note: str = "") -> list[str]:
    """Print a row for each, and return the violations."""
    for fault in faults:
        before = load.counts()
        with load.running():
            time.sleep(1)
            lasted, unprotected = suffer(fault, release, load)
            during = load.counts() - before
            time.sleep(calm)
        counts = load.counts() - before
        load.check_all_held()
        since = load.counts() - before - during
        cells = [fault.__name__.replace("_", " ") + note, f"{lasted:.1f} s", f"{unprotected:.1f} s"]
        cells += map(str, (counts["writes"], counts["unanswered"], counts["refused"], during["through"]))
        cells.append(str(since["through"] + since["unheld"] + during["unheld"]))
        print(f"| {' | '.join(cells)} |", flush=True)
    errors = [line for line in release.logs() if "allowed unchanged after an error" in line.values()]
    return load.violations + [f"a review failed: {line}" for line in errors]


def print_heading() -> None:
    print("| Fault | Over after | Unprotected | Writes | Unanswered | Refused | Reverts through | Later |")
    print("|---" * 8 + "|")


def time_policy_edits(release: Installation, namespace: Namespace, edits: int = 10) -> list[float]:
    """Each pins a field of a resource that was not registered, until every replica and the API server act."""
    policy = release.values["policy"]
    account = namespace.create(merged(reference("v1", "ServiceAccount", "timed"), _labelled("old")))
    pin = {"name": "timed", "resources": ["serviceaccounts"], "keep": ["metadata.labels.timed"]}

    def pins() -> bool:
        reply = release.api.patch(account, _labelled("new"), manager="helm", dry_run=True)
        return labels(reply.object)["timed"] == "old"

    def is_in_force(wanted: bool) -> bool:
        return pins() == wanted and applied() >= before + len(release.pods)

    def applied() -> int:
        return sum(line["message"] == "policy in force" for line in release.logs())

    seconds = []
    for on in [True, False] * (edits // 2):
        before, started = applied(), time.monotonic()
        release.write_policy(policy | {"rules": [*policy["rules"], *[pin] * on]})
        wait_for(partial(is_in_force, on), "the edit to be in force")
        seconds.append(time.monotonic() - started)
        time.sleep(1)
    return seconds


def _labelled(value: str) -> Object:
    return {"metadata": {"labels": {"timed": value}}}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=200)
    parser.add_argument("--rate", type=float, default=30, help="writes a second")
    parser.add_argument("--calm", type=float, default=10, help="seconds of load after each fault")
    options = parser.parse_args()
    print_heading()
    with installed(options.objects, options.rate) as (release, load):
        violations = report(FAULTS, release, load, options.calm)
    with installed(options.objects, options.rate, guarded=True) as (release, load):
        with load.running():
            seconds = time_policy_edits(release, Namespace(release.plane))
        violations += report([kill_both_replicas], release, load, options.calm, ", `outage: refuse`")
    print(f"a policy edit is in force after {median(seconds):.2f} s, and {max(seconds):.2f} s at most")
    if max(seconds) > EDIT_SECONDS:
        violations.append(f"a policy edit took more than {EDIT_SECONDS} s")
    return verdict(violations)


if __name__ == "__main__":
    sys.exit(main())
