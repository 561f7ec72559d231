"""Plays both founding fights on a real API server, without and then with the webhook."""

import argparse
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.testbed import crds, tools
from tests.testbed.control_plane import ControlPlane
from tests.testbed.fights import Fight, ack_service, flagger_service
from tests.testbed.namespace import Namespace
from tests.testbed.webhooks import Webhook, Webhooks

FIGHTS = [("Flagger and kapp", flagger_service, "kapp"), ("ACK and Flux", ack_service, "flux")]
ROW = "{:<18}{:<9}{:>8}{:>12}{:>11}"


def measure(fight: Fight, rounds: int) -> tuple[object, ...]:
    """Counts from the moment the two have met: each has written, and the deployer has seen the result."""
    fight.round()
    fight.round()
    calls_before = getattr(fight.controller, "aws_calls", None)
    writes = fight.writes_in(rounds)
    calls = "-" if calls_before is None else fight.controller.aws_calls - calls_before
    # A core Service has no generation.
    return writes, fight.stored()["metadata"].get("generation", "-"), calls


def play(plane: ControlPlane, webhook: Webhook, rounds: int) -> None:
    without, kept = Namespace(plane, "without-webhook"), Namespace(plane, "with-webhook")
    kept.use(webhook)
    print(f"\n{rounds} rounds of deployer and controller, after two in which they meet:\n")
    print(ROW.format("Fight", "Webhook", "Writes", "Generation", "AWS calls"))
    for title, start, deployer in FIGHTS:
        for namespace in (without, kept):
            figures = measure(start(namespace, deployer), rounds)
            print(ROW.format(title, "on" if namespace.webhook else "off", *figures), flush=True)
    print(
        "\nA write is a turn that moved resourceVersion. The API server is real; the four tools are imitated."
    )


def stay(plane: ControlPlane, webhook: Webhook) -> None:
    print(
        f"""
Still running; Ctrl-C stops it. The webhook acts in the namespace with-webhook, and logs to
{webhook.process.log}. In another terminal:

  export KUBECONFIG={plane.kubeconfig}
  export PATH={tools.find("kubectl").parent}:$PATH
  kubectl -n with-webhook get service wiki -o yaml
  kubectl -n with-webhook create service clusterip wiki --tcp=80:3000 --dry-run=client -o yaml |
    kubectl -n with-webhook apply -f -
""",
        flush=True,
    )
    signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave it running, and print a kubeconfig's path")
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit(1))
    print("Starting etcd, kube-apiserver and the webhook on loopback...", flush=True)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="fieldkeeper-demo-") as directory,
        ControlPlane(Path(directory)) as plane,
        Webhooks(Path(directory)) as webhooks,
    ):
        crds.install(plane.api, crds.stand_ins())
        webhook = webhooks.serving()
        play(plane, webhook, options.rounds)
        if options.keep:
            stay(plane, webhook)


if __name__ == "__main__":
    main()
