"""`release`: letting Git win once, or removing every hold before an uninstall."""

from typing import Annotated

import typer

from webhook.background import Expected
from webhook.cli import flags, output
from webhook.cli.cluster import Cluster, display, split_target
from webhook.cli.installed import policy_in_force
from webhook.cluster.client import MERGE_PATCH, ApiError
from webhook.core.conditions import UnknownWorld
from webhook.core.holds import HELD, PURGE_MANAGER, RELEASE, internal
from webhook.core.paths import PathError, is_within, key_of, key_token, split
from webhook.core.policy import Policy
from webhook.core.survey import survey
from webhook.core.values import Json, lookup, metadata_map


def release(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KIND/NAME [PATH]]",
            help="Or KIND NAME. PATH is as `explain` shows it, or a parent. Default: all fields.",
        ),
    ] = None,
    everything: Annotated[
        bool,
        typer.Option("--all", help="Remove fieldkeeper's annotations from every object, or those in -n."),
    ] = False,
    dry_run: flags.DryRun = False,
    policy: flags.PolicyFile = None,
    kubeconfig: flags.Kubeconfig = None,
    context: flags.Context = None,
    namespace: flags.Namespace = None,
    everywhere: flags.AllNamespaces = False,
    form: flags.Output = None,
) -> None:
    """Let the deployer's next write win, once."""
    target, paths = split_target(words or [], 1)
    path = paths[0] if paths else None
    if bool(target) == everything or (target and everywhere):
        raise Expected("give either KIND/NAME or --all")
    cluster = Cluster(kubeconfig, context, namespace, everywhere or not namespace)
    if not target:
        return _purge(cluster, dry_run, form)
    resource, obj = cluster.object(target)
    marked = (
        "*" if path is None else _known(path, obj, resource.name, policy_in_force(cluster.client, policy))
    )
    marks = dict.fromkeys([*metadata_map(obj, "annotations").get(RELEASE, "").splitlines(), marked])
    name = obj["metadata"]["name"]
    patch = {"metadata": {"uid": obj["metadata"]["uid"], "annotations": {RELEASE: "\n".join(marks)}}}
    cluster.client.patch(resource.path(cluster.namespace, name), patch, dryRun="All" if dry_run else None)
    if form:
        return output.data(
            {"object": display(resource, name), "released": list(marks), "dryRun": dry_run}, form
        )
    what = "all fields" if path is None else marked
    output.line(
        f"{display(resource, name)}: released {what}; the deployer's next write wins{_suffix(dry_run)}"
    )


def _suffix(dry_run: bool) -> str:
    return " (dry run)" if dry_run else ""


def _known(path: str, obj: Json, resource: str, policy: Policy) -> str:
    """Spell a path as holds do. A mark that matches nothing would look like success and do nothing."""
    try:
        tokens = split(path.removeprefix("."))
        address = "".join(token if (key := key_of(token)) is None else key_token(key) for token in tokens)
    except PathError as error:
        raise Expected(f"bad path {path!r}: {error}") from None
    found = survey(obj, resource, policy, UnknownWorld())
    kept = [*(each.path for each in found.kept), *found.void]
    # What only a watch shows, such as an autoscaler's count, is known here by its rule's path.
    kept += [
        each.text
        for rule in policy.rules_for(resource)
        for each in rule.paths
        if rule.scale and lookup(obj, each.leading_keys)
    ]
    if not any(is_within(internal(each), address) or is_within(address, internal(each)) for each in kept):
        others = f"kept are: {', '.join(dict.fromkeys(kept))}" if kept else "nor is anything else"
        raise Expected(f"{path} is not kept on this object; {others}")
    return address.removeprefix(".")


def _purge(cluster: Cluster, dry_run: bool, form: flags.Format | None) -> None:
    results = []
    patch = {"metadata": {"annotations": {HELD: None, RELEASE: None}}}
    query = {"fieldManager": PURGE_MANAGER, "dryRun": "All" if dry_run else None}
    # Deployments copy their annotations to their ReplicaSets, so those come last.
    resources = sorted(cluster.listable(), key=lambda resource: resource.plural == "replicasets")
    try:
        for resource, listed in cluster.scan(resources):
            if metadata_map(listed, "annotations").keys() & {HELD, RELEASE}:
                namespace, name = listed["metadata"].get("namespace", ""), listed["metadata"]["name"]
                result = {"namespace": namespace, "object": display(resource, name), "error": ""}
                results.append(result)
                try:
                    cluster.client.patch(resource.path(namespace, name), patch, MERGE_PATCH, **query)
                except ApiError as error:
                    result["error"] = "" if error.status == 404 else str(error)
                if not form:
                    where = f" in {namespace}" if namespace else ""
                    done = f"failed: {result['error']}" if result["error"] else f"cleared{_suffix(dry_run)}"
                    output.line(f"{result['object']}{where}: {done}")
    finally:
        if form:
            output.data(results, form)
    if failed := sum(bool(result["error"]) for result in results):
        raise Expected(f"{failed} of {len(results)} objects still have fieldkeeper's annotations")
    cluster.require_all_read()
    if not results:
        output.note("no object has fieldkeeper's annotations")
