"""`review`: what a policy would do, with no cluster.

An AdmissionReview is judged as the server would judge it if its trial were accepted.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from webhook.admission.review import NotAReview, NotUnderstood, read_request, unwrap
from webhook.background import Expected
from webhook.cli import flags, output, verdict
from webhook.cli.policy_file import read_policy
from webhook.core.limits import is_too_deep
from webhook.core.merge import decide
from webhook.core.rules import Policy
from webhook.core.values import Json, lookup
from webhook.manifests import documents, objects
from webhook.offline import scenario, writers
from webhook.offline.cluster import ListedCluster
from webhook.offline.model import Model
from webhook.offline.play import Play, Unmet
from webhook.offline.store import Client, Review, Store, resource_of
from webhook.policy import PolicyError, default_policy, parse_policy
from webhook.policy.document import suggest


def review(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE]...", help="AdmissionReviews or scenarios; - is standard input."),
    ] = None,
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: the default presets.")] = None,
    live: Annotated[
        str | None, typer.Option(metavar="FILE", help="From kubectl get -o yaml --show-managed-fields.")
    ] = None,
    manifest: Annotated[
        str | None, typer.Option("--manifest", "-f", metavar="FILE", help="What is sent.")
    ] = None,
    writer: Annotated[
        str,
        typer.Option(
            metavar="NAME", help=f"A writer of the policy, or one of: {', '.join(writers.DEPLOYERS)}."
        ),
    ] = "flux",
    others: Annotated[
        str | None, typer.Option(metavar="FILE", help="All other objects that exist, for `while` conditions.")
    ] = None,
    form: flags.Output = None,
) -> None:
    """Show what a policy would do to a write, or play scenarios. It needs no cluster."""
    if bool(live) != bool(manifest) or bool(files) == bool(live):
        raise Expected("give AdmissionReview or scenario files, or both --live and --manifest")
    chosen = read_policy(policy) if policy else None
    cache = ListedCluster(objects(_read(others), others) if others else None)
    reviews: list[Review] = []
    plays: list[Json] = []
    for file in files or ():
        content = _read(file)
        found = documents(content, file)
        with _well_formed(file):
            if found and lookup(found[0], ("kind",)) == "AdmissionReview":
                reviews += [_admission(each, file, chosen or default_policy(), cache) for each in found]
            else:
                plays += _play(scenario.load(content, file), file, chosen)
    if live and manifest:
        with _well_formed(f"{live} or {manifest}"):
            reviews += _sent(live, manifest, writer, chosen or default_policy(), cache)
    if form:
        output.data([*map(verdict.report, reviews), *plays], form)
    else:
        for each in reviews:
            verdict.show(each)
        for play in plays:
            result, style = (f"FAIL  {play['failure']}", "bold red") if play["failure"] else ("ok", "green")
            output.line(f"{play['file']}: {play['scenario']} under {play['deployer']}: {result}", style)
    if failed := sum(bool(play["failure"]) for play in plays):
        raise Expected(f"{failed} of {len(plays)} plays failed")


def _read(file: str) -> bytes:
    return sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()


@contextmanager
def _well_formed(source: str) -> Iterator[None]:
    """No API server has checked these objects, so any part can have the wrong type."""
    try:
        yield
    except PolicyError:
        raise
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        if is_too_deep(error):
            raise Expected(f"{source}: an object is nested too deeply") from None
        raise Expected(f"{source}: an object is not as an API server would have it ({error})") from None


def _admission(document: Json, file: str, policy: Policy, cache: ListedCluster) -> Review:
    try:
        request = read_request(unwrap(document))
    except (NotAReview, NotUnderstood) as error:
        raise Expected(f"{file}: {error}") from None
    if request is None:
        raise Expected(f"{file}: only CREATE and UPDATE are reviewed")
    return Review(request, decide(request, policy, cache))


def _play(scenarios: dict[str, scenario.Scenario], file: str, policy: Policy | None) -> Iterator[Json]:
    for name, each in scenarios.items():
        own = {"apiVersion": "fieldkeeper.io/v1", "kind": "Policy"} | (each.policy or {})
        used = policy or parse_policy(json.dumps(own), f"{file}: the policy of {name}")
        for deployer in each.deployers:
            yield {
                "file": file,
                "scenario": name,
                "deployer": deployer,
                "failure": _failure(Play(each, deployer, Model(each, used))),
            }


def _failure(play: Play[Model]) -> str | None:
    try:
        play.run()
    except Unmet as error:
        return str(error)
    return None


def _sent(live: str, manifest: str, writer: str, policy: Policy, cache: ListedCluster) -> Iterator[Review]:
    stored: dict[tuple[str, str], list[Json]] = {}
    for obj in objects(_read(live), live):
        stored.setdefault((resource_of(obj), obj["metadata"]["name"]), []).append(obj)
    deploy, matched = _deploy(writer, policy), False
    for sent in objects(_read(manifest), manifest):
        resource, name, namespace = (
            resource_of(sent),
            sent["metadata"]["name"],
            sent["metadata"].get("namespace"),
        )
        twins = [
            o
            for o in stored.get((resource, name), ())
            if namespace in (None, o["metadata"].get("namespace", namespace))
        ]
        if len(twins) != 1:
            output.note(
                f"{resource}/{name} is left out: {live} has {len(twins) or 'no'} objects of that name"
            )
            continue
        if "managedFields" not in twins[0]["metadata"]:
            output.note(f"{resource}/{name} has no managedFields; get it with --show-managed-fields")
        store, matched = Store(resource, policy, cache, twins[0]), True
        home = {key: value for key, value in twins[0]["metadata"].items() if key == "namespace"}
        deploy(store, writers.with_markers(sent | {"metadata": sent["metadata"] | home}, twins[0]), None)
        # A deployer's bookkeeping before or after its write is of no interest.
        yield max(store.reviews, key=lambda each: (len(each.decision.reasons), verdict.changes(each)))
    if not matched:
        raise Expected(f"no object of {manifest} is in {live}")


def _deploy(name: str, policy: Policy) -> writers.Deploy:
    """A deployer of the policy applies; a controller PUTs."""
    if name in writers.DEPLOYERS:
        return writers.DEPLOYERS[name]
    if name not in policy.writers:
        raise Expected(f"unknown writer {name!r}; {suggest(name, {*writers.DEPLOYERS, *policy.writers})}")
    writer = policy.writers[name]
    user, manager = (
        (*globs.patterns, name)[0].replace("*", "x") for globs in (writer.users, writer.field_managers)
    )
    if writer.deployer and writer.client_side != "replace":
        return lambda store, sent, _: store.apply(sent, Client(user, manager), force=True)
    return lambda store, sent, _: store.update(sent, Client(user, manager, names_manager=False))
