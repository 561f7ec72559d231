"""`fights`: watching a cluster for fields that flip between writers.

A watch shows field managers and no users, and it cannot see a write that was refused.
"""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import partial
from itertools import groupby
from typing import Annotated

import typer
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from webhook.background import Expected
from webhook.cli import flags, output
from webhook.cli.cluster import Cluster, display, left_out
from webhook.cli.policy_file import read_policy
from webhook.cli.suggest import Advice
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Resource
from webhook.cluster.watch import Key, Watch
from webhook.core.values import ABSENT, Json
from webhook.durations import duration
from webhook.fights.changes import spelled
from webhook.fights.choice import SCRIPT, may_be_a_script
from webhook.fights.tally import HIDDEN, Contest, Side, Subject, Tally, pack

_FOUND = 3
"""The exit status of `--exit-code`. A failure has 1, and bad usage 2."""
_LISTS_AT_ONCE = 6


def fights(
    kinds: Annotated[
        list[str] | None, typer.Argument(metavar="[KIND]...", help="Default: every kind.")
    ] = None,
    watch_for: Annotated[
        str, typer.Option("--duration", "-d", metavar="TIME", help="Such as 90s or 30m.")
    ] = "5m",
    min_flips: Annotated[int, typer.Option(min=2, help="Two can be one edit and its correction.")] = 3,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Print the annotation or policy that ends them.")
    ] = False,
    kubeconfig: flags.Kubeconfig = None,
    context: flags.Context = None,
    namespace: flags.Namespace = None,
    everywhere: flags.AllNamespaces = False,
    form: flags.Output = None,
    values: Annotated[
        bool, typer.Option("--values", help="Suggest Helm values, with the installed rules.")
    ] = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 3 if there is a fight.")] = False,
    policy: flags.PolicyFile = None,
) -> None:
    """Watch for fields that flip between writers. It needs no webhook and writes nothing."""
    try:
        seconds = duration(watch_for).total_seconds()
    except ValueError as error:
        raise Expected(str(error)) from None
    given = read_policy(policy) if policy else None
    cluster = Cluster(kubeconfig, context, namespace, everywhere)
    # Leases change hands by design.
    watchable = [each for each in cluster.listable() if "watch" in each.verbs and each.plural != "leases"]
    chosen = [cluster.resource(kind) for each in kinds or () for kind in each.split(",")]
    resources = {resource.name: resource for resource in chosen or watchable}
    tally = Tally(min_flips)
    seconds, missed = _watch(cluster, list(resources.values()), tally, seconds)
    contests = tally.contests()
    found = _report(contests, resources, seconds / 60)
    if suggest or values:
        if form is not flags.Format.JSON:
            with redirect_stdout(sys.stderr):
                _print(found, tally)
        Advice(cluster, resources, contests, tally, values, given).print(found, form)
    else:
        output.data(found, form) if form else _print(found, tally)
    if not (suggest or values) and any(may_be_a_script(each.sides) for each in contests):
        output.note(f"kubectl counts as a person, whose edits are not kept; {SCRIPT}")
    # In one namespace, few users may list every kind.
    forbidden = [w for w in missed if isinstance(w.failure, ApiError) and w.failure.status == 403]
    if forbidden and cluster.scope and not chosen:
        output.note(left_out([watch.label for watch in forbidden]))
        missed = [watch for watch in missed if watch not in forbidden]
    if missed:
        raise Expected(
            f"{len(missed)} kinds were not watched, such as {missed[0].label}: {missed[0].failure}"
        )
    if not chosen:
        cluster.require_all_read()
    if exit_code and found:
        raise typer.Exit(_FOUND)


def _watch(
    cluster: Cluster, resources: list[Resource], tally: Tally, seconds: float
) -> tuple[float, list[Watch[bytes]]]:
    """Return how long they were watched, and those that were not. Ctrl-C ends it early."""

    def observe(resource: str, key: Key, old: bytes | None, new: bytes | None) -> None:
        tally.observe(Subject(resource, *key), old, new)

    watches = [
        Watch(
            cluster.client,
            resource,
            partial(observe, resource.name),
            namespace=cluster.scope,
            project=partial(pack, secret=resource.name == "secrets"),
        )
        for resource in resources
    ]
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn())
    terminal = output.console(stderr=True)
    with Progress(*columns, console=terminal, transient=True, disable=not terminal.is_terminal) as progress:
        task = progress.add_task("listing", total=len(watches))
        _start(watches, lambda done: progress.update(task, completed=done))
        working = [watch for watch in watches if watch.synced]
        if not working:
            raise Expected(f"cannot watch anything: {watches[0].failure if watches else 'nothing is served'}")
        objects = sum(len(watch.objects) for watch in working)
        progress.console.print(
            f"watching {objects} object{'s' * (objects != 1)} "
            f"of {len(working)} kind{'s' * (len(working) != 1)} for {seconds:g} s",
            style="yellow",
            soft_wrap=True,
        )
        progress.reset(task, total=seconds)
        started = time.monotonic()
        with suppress(KeyboardInterrupt):
            while (elapsed := time.monotonic() - started) < seconds:
                seen = f"{tally.writes} writes, {len(tally.contests())} fields in a fight"
                progress.update(task, completed=elapsed, description=seen)
                time.sleep(min(0.25, seconds - elapsed))
    missed = [watch for watch in watches if not watch.up]
    if len(missed) == len(watches) and not tally.contests():
        raise Expected(f"cannot watch anything: {missed[0].failure}")
    for watch in watches:
        watch.stop()
    return time.monotonic() - started, missed


def _start(watches: list[Watch[bytes]], report: Callable[[int], None]) -> None:
    """A few lists at a time, to go easy on the API server."""
    waiting, listing = watches[::-1], list[Watch[bytes]]()
    while waiting or listing:
        while waiting and len(listing) < _LISTS_AT_ONCE:
            listing.append(waiting.pop())
            listing[-1].start()
        time.sleep(0.01)
        for watch in [each for each in listing if each.tried]:
            listing.remove(watch)
            if isinstance(watch.failure, ApiError) and watch.failure.status in (401, 403, 404, 405):
                watch.stop()
        report(len(watches) - len(waiting) - len(listing))


def _report(contests: list[Contest], resources: dict[str, Resource], minutes: float) -> list[Json]:
    """One entry for each object in a fight."""
    return [
        {
            "namespace": subject.namespace,
            "object": display(resources[subject.resource], subject.name),
            "fields": [
                {
                    "path": spelled(contest.address),
                    "writers": [_side(side) for side in contest.sides],
                    "flips": contest.flips,
                    "flipsPerMinute": round(contest.flips / minutes, 1),
                }
                for contest in fields
            ],
        }
        for subject, fields in groupby(contests, key=lambda contest: contest.subject)
    ]


def _side(side: Side) -> Json:
    entry = {"manager": side.manager.name, "guessed": side.guessed}
    return entry if side.value is ABSENT else entry | {"value": side.value}


def _print(found: list[Json], tally: Tally) -> None:
    if not found:
        return output.note(
            f"no fights in {tally.writes} writes; a slow one needs two of its deployer's intervals"
        )
    rows = []
    for fight in found:
        for field in fight["fields"]:
            row = [fight["namespace"] or "-", fight["object"], field["path"]]
            for writer in field["writers"]:
                value = writer.get("value", ABSENT)
                row += [
                    writer["manager"] + "?" * writer["guessed"],
                    value if value == HIDDEN else output.brief(value, 40),
                ]
            rows.append([*row, field["flipsPerMinute"]])
    output.table(("NAMESPACE", "OBJECT", "PATH", "WRITER", "VALUE", "WRITER", "VALUE", "FLIPS/MIN"), rows)
