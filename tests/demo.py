"""Plays both founding fights on a real API server, without and then with the webhook.

With --keep it leaves a cluster running instead, with the chart installed, on which to try the manual.
"""

import argparse
import shlex
import signal
import sys
import tempfile
from pathlib import Path

from tests.testbed import REPOSITORY, crds, tools, tunnel
from tests.testbed.command import succeeded
from tests.testbed.control_plane import ControlPlane
from tests.testbed.fights import Fight, ack_service, flagger_service
from tests.testbed.installation import CHART, RELEASE
from tests.testbed.namespace import Namespace
from tests.testbed.node import Node
from tests.testbed.webhooks import Webhook, Webhooks

FIGHTS = [("Flagger and kapp", flagger_service, "kapp"), ("ACK and Flux", ack_service, "flux")]
ROW = "{:<18}{:<9}{:>8}{:>12}{:>11}"
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
CONTROLLERS = [
    "clusterrole-aggregation",
    "deployment",
    "disruption",
    "garbagecollector",
    "namespace",
    "replicaset",
    "serviceaccount",
]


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


def show(directory: Path, rounds: int) -> None:
    print("Starting etcd, kube-apiserver and the webhook on loopback...", flush=True)
    with ControlPlane(directory) as plane, Webhooks(directory) as webhooks:
        crds.install(plane.api, crds.stand_ins())
        play(plane, webhooks.serving(), rounds)


def programs(directory: Path) -> Path:
    """A directory with kubectl, helm, and the commands of this checkout."""
    directory.mkdir()
    for name, tool in (("kubectl", "kubectl"), ("helm", "helm4")):
        (directory / name).symlink_to(tools.find(tool))
    for name in ("fieldkeeper", "kubectl-fieldkeeper"):
        source, script = (shlex.quote(str(path)) for path in (REPOSITORY, Path(sys.executable).parent / name))
        (directory / name).write_text(f'#!/bin/sh\nPYTHONPATH={source} exec {script} "$@"\n')
        (directory / name).chmod(0o755)
    return directory


def keep(directory: Path) -> None:
    print("Starting a cluster on loopback, and installing the chart...", flush=True)
    with (
        ControlPlane(directory, tunnel.api_server_flag(directory)) as plane,
        Node(plane) as node,
        tunnel.serving(plane, node),
    ):
        crds.install(plane.api, crds.stand_ins())
        plane.start_controller_manager(*CONTROLLERS)
        home = ("--namespace", RELEASE)
        succeeded(plane.run("helm4", "install", RELEASE, CHART, *home, "--create-namespace", "--wait"))
        succeeded(plane.run("helm4", "test", RELEASE, *home))
        print(
            f"""
fieldkeeper is installed with the chart's defaults. In another terminal, in {REPOSITORY}:

  export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}
  export PATH={shlex.quote(str(programs(directory / "bin")))}:"$PATH"

Then follow docs/tutorial.md, or a page in docs/tasks. The control plane is real, and the node is imitated:
fieldkeeper's pods run as processes, and other pods run nothing. Ctrl-C stops it and removes everything.""",
            flush=True,
        )
        signal.pause()


def end(number: int, _: object) -> None:
    # A second Ctrl-C must not cut the clean-up short.
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(0 if number == signal.SIGINT else 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave a cluster running, with the chart")
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    for ending in ENDINGS:
        signal.signal(ending, end)
    with tempfile.TemporaryDirectory(prefix="fieldkeeper-demo-") as directory:
        if options.keep:
            keep(Path(directory))
        else:
            show(Path(directory), options.rounds)


if __name__ == "__main__":
    main()
