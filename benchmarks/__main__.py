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
            took = latency.beside_rivals(plane, peers, ours)
            added = {name: ms - took[latency.NONE] for name, ms in took.items()}
            rows = (
                [name, f"{took[name]:.2f} ms", f"{ms:.2f} ms", f"{ms / added[latency.OPA]:.2f}"]
                for name, ms in added.items()
            )
            table(["Set-up", "One apply", "Added", "Against OPA"], rows)
    if "latency" in parts:
        rows = (
            [name, f"{bare:.2f} ms", f"{ms:.2f} ms", f"{ms - bare:.2f} ms, {ms / bare - 1:.0%}"]
            for name, (bare, ms) in latency.with_the_chart(directory).items()
        )
        table(["An apply of", "No webhook", "The chart's defaults", "Added"], rows)
    if "scaling" in parts:
        grown = scaling.growth(reviews[samples.SELECTOR]).items()
        rows = ([name, *(f"{ratio:.1f} x" for ratio in ratios)] for name, ratios in grown)
        table(["Change", "Time", "Peak memory"], rows)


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
        directory = Path(name)
        if {"cpu", "latency", "scaling"} & set(parts):
            speed(directory, parts)
        if "memory" in parts:
            with ControlPlane(directory / "memory") as plane:
                crds.install(plane.api, crds.stand_ins())
                rows = (
                    [state, *(f"{size:.0f} MiB" for size in sizes)]
                    for state, sizes in memory.mebibytes(plane)
                )
                table(["A replica with", "Resident", "Of that, anonymous", "Peak"], rows)
        if "fights" in parts:
            with ControlPlane(directory / "fights") as plane:
                row = [f"{fights.OBJECTS:,} Deployments", f"{fights.peak(plane):.0f} MiB"]
                table(["`fieldkeeper fights` over", "Peak"], [row])


if __name__ == "__main__":
    main()
