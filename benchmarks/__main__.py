"""Runs the benchmarks side by side, and prints their tables in Markdown."""

import argparse
import os
import platform
import statistics
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks import calls, cpu, fights, interval, latency, memory, samples, scaling
from benchmarks.peers import PATCH, Peers
from tests.testbed import crds, recorded, tools
from tests.testbed.control_plane import ControlPlane

PARTS = ("interval", "calls", "cpu", "latency", "scaling", "memory", "fights")


def table(headings: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def speed(directory: Path, parts: list[str]) -> None:
    with (
        ControlPlane(directory / "speed", *latency.API_SERVER_FLAGS) as plane,
        Peers(directory / "peers") as peers,
    ):
        crds.install(plane.api, crds.stand_ins())
        ours = peers.fieldkeeper(plane.kubeconfig, "--no-verify-merges")
        empty, opa = peers.empty(), peers.opa(PATCH)
        reviews = samples.record(plane, empty, ours)

        def cpu_row(name: str, review: bytes) -> list[str]:
            patched = name != samples.NO_PATCH
            rivals = {"opa": (opa if patched else peers.opa(None), patched), "empty": (empty, False)}
            took = cpu.microseconds(review, {"ours": (ours, patched)} | rivals)
            times = (f"{each:.0f} µs" for each in took.values())
            return [name, f"{len(review) / 1000:.1f} KB", *times, f"{took['ours'] / took['opa']:.2f}"]

        if "cpu" in parts:
            headings = ["Review", "Size", "fieldkeeper", "OPA", "Empty webhook", "fieldkeeper / OPA"]
            table(headings, (cpu_row(*each) for each in reviews.items()))
        if "latency" in parts:
            took = latency.milliseconds(plane, peers, ours)
            rows = ([name, f"{ms:.2f} ms", f"{ms - bare:.2f} ms"] for name, (ms, bare) in took.items())
            table(["Set-up", "One apply", "Added"], rows)
    if "scaling" in parts:
        grown = scaling.growth(reviews[samples.SELECTOR]).items()
        rows = ([name, f"{a * 1000:.2f} ms", f"{b * 1000:.2f} ms", f"{b / a:.2f}"] for name, (a, b) in grown)
        table(["Change", "Before", "After", "Ratio"], rows)


def headline(directory: Path) -> None:
    costs = interval.costs(directory)
    rows = (
        [
            name,
            *(f"{seconds:.2f} s" for seconds in (*cost[:3], cost.total)),
            f"{cost.total / costs[interval.NONE].total:.2f}",
            f"{cost.written:,}",
        ]
        for name, cost in costs.items()
    )
    table(
        ["Set-up", "API server", "etcd", "Webhook", "Together", "Against no webhook", "Services written"],
        rows,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    parts = parser.parse_args().only or list(PARTS)
    machine = f"{os.cpu_count()} cores, {platform.machine()}"
    print(f"{machine}, Python {platform.python_version()}, Kubernetes {tools.KUBERNETES}")
    if "interval" in parts:
        with tempfile.TemporaryDirectory() as name:
            headline(Path(name))
    if "calls" in parts:
        counts = [calls.count(review) for review in recorded.reviews()]
        row = [f"{each:,.0f}" for each in (len(counts), statistics.median(counts), statistics.mean(counts))]
        table(["Recorded reviews", "Median function calls", "Mean"], [row])
    with tempfile.TemporaryDirectory() as name:
        directory, sizes = Path(name), {}
        if {"cpu", "latency", "scaling"} & set(parts):
            speed(directory, parts)
        if "memory" in parts:
            with ControlPlane(directory / "memory") as plane:
                crds.install(plane.api, crds.stand_ins())
                measured = memory.mebibytes(plane).items()
                sizes |= {f"A replica, {state}": size for state, size in measured}
        if "fights" in parts:
            with ControlPlane(directory / "fights") as plane:
                sizes[f"`fieldkeeper fights` over {fights.OBJECTS:,} Deployments, at its peak"] = fights.peak(
                    plane
                )
        if sizes:
            table(["Process", "Resident memory"], ([name, f"{size:.0f} MiB"] for name, size in sizes.items()))


if __name__ == "__main__":
    main()
