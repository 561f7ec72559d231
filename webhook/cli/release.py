"""`release`: letting Git win once, or removing every hold before an uninstall.

- The mark overrides all evidence until the deployer's next real write removes it. The deployer must still
  send its value, which client-side Helm does not for an unchanged custom resource.
- While the webhook is enforcing, controllers make new holds after `--all`. So run it after the uninstall, or
  put the policy in audit mode first.
"""

from typing import Annotated

import orjson
import typer

from webhook.background import Expected
from webhook.cli import flags, output
from webhook.cli.cluster import Cluster, display, split_target
from webhook.cli.installed import find_policy
from webhook.cli.policy_file import read_policy
from webhook.cli.reach import Reach, registered
from webhook.cli.traces import clear, has_traces, in_use, owns_a_count
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Resource
from webhook.cluster.live import LiveCluster
from webhook.core.cluster import ClusterCache
from webhook.core.explain import survey
from webhook.core.holds import HELD, RELEASE, internal
from webhook.core.paths import PathError, is_within, key_of, key_token, split
from webhook.core.review import at_rest
from webhook.core.rules import MANUAL, NO_POLICY, Policy
from webhook.core.values import Json, lookup, metadata_map
from webhook.policy import default_policy


def release(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KIND/NAME [PATH]]",
            help="Or KIND NAME. PATH is as `explain` shows it, or a parent. "
            "Default: a manual hold, or else all fields.",
        ),
    ] = None,
    everything: Annotated[
        bool,
        typer.Option(
            "--all",
            help="Remove fieldkeeper's annotations and field managers everywhere, or in -n. "
            "Without --unused it does not read the installed policy.",
        ),
    ] = False,
    dry_run: flags.DryRun = False,
    policy: flags.PolicyFile = None,
    kubeconfig: flags.Kubeconfig = None,
    context: flags.Context = None,
    namespace: flags.Namespace = None,
    everywhere: flags.AllNamespaces = False,
    form: flags.Output = None,
    unused: Annotated[
        bool, typer.Option("--unused", help="With --all: only the holds that no enforced rule uses.")
    ] = False,
    service_account_dir: Annotated[
        str | None, typer.Option(metavar="DIR", help="In a pod: use the token that is mounted there.")
    ] = None,
    # From the uninstall's hook, which runs once the registration is gone: those of its entry, as JSON.
    selectors: Annotated[str, typer.Option(hidden=True)] = "{}",
) -> None:
    """Let the deployer's next write win, once."""
    target, paths = split_target(words or [], 1)
    path = paths[0] if paths else None
    if bool(target) == everything or (target and everywhere):
        raise Expected("give either KIND/NAME or --all")
    if unused and target:
        raise Expected("--unused goes with --all")
    cluster = Cluster(kubeconfig, context, namespace, everywhere or not namespace, service_account_dir)
    if unused:
        in_force, unknown = find_policy(cluster.client, policy)
        if unknown or in_force is NO_POLICY:
            raise Expected("--unused has to know the policy; give it with --policy")
        reach = Reach(cluster.client, registered(cluster.client))
        return _purge(cluster, in_force, reach, dry_run, form, unused=True)
    if not target:
        reach = Reach(cluster.client, orjson.loads(selectors))
        return _purge(cluster, read_policy(policy) if policy else default_policy(), reach, dry_run, form)
    resource, obj = cluster.object(target)
    if path is not None:
        marked = what = _known(path, obj, resource, *find_policy(cluster.client, policy))
    elif "until" in at_rest(obj, resource.name, NO_POLICY, ClusterCache()).holds.manual:
        # At the end of an incident, an autoscaler's count and the like must not go with the edits.
        marked, what = MANUAL, "its manual hold, and nothing else"
    else:
        marked, what = "*", "all fields"
    marks = dict.fromkeys([*metadata_map(obj, "annotations").get(RELEASE, "").splitlines(), marked])
    name = obj["metadata"]["name"]
    patch = {"metadata": {"uid": obj["metadata"]["uid"], "annotations": {RELEASE: "\n".join(marks)}}}
    cluster.client.patch(resource.path(cluster.namespace, name), patch, dryRun="All" if dry_run else None)
    if form:
        return output.data(
            {"object": display(resource, name), "released": list(marks), "dryRun": dry_run}, form
        )
    output.line(
        f"{display(resource, name)}: released {what}; the deployer's next write wins{_suffix(dry_run)}"
    )


def _suffix(dry_run: bool) -> str:
    return " (dry run)" if dry_run else ""


def _known(path: str, obj: Json, resource: Resource, policy: Policy, unknown: str | None) -> str:
    """Spell a path as holds do. A mark that matches nothing would look like success and do nothing."""
    try:
        tokens = split(path.removeprefix("."))
        address = "".join(token if (key := key_of(token)) is None else key_token(key) for token in tokens)
    except PathError as error:
        raise Expected(f"bad path {path!r}: {error}") from None
    if unknown:  # A rule can keep a field that has no hold.
        return address.removeprefix(".")
    found = survey(obj, resource.name, policy, ClusterCache())
    kept = [*(each.path for each in found.kept), *found.void]
    # What only a watch shows, such as an autoscaler's count, is known here by its rule's path.
    kept += [
        each.text
        for rule in policy.rules_for(resource.name)
        for each in rule.paths
        if rule.scale and lookup(obj, each.leading_keys)
    ]
    if not any(is_within(internal(each), address) or is_within(address, internal(each)) for each in kept):
        others = f"kept are: {', '.join(dict.fromkeys(kept))}" if kept else "nor is anything else"
        raise Expected(f"{path} is not kept on this object; {others}")
    return address.removeprefix(".")


def _has_unused(cluster: Cluster, resource: Resource, listed: Json, policy: Policy) -> bool:
    metadata = listed["metadata"]
    if HELD not in metadata_map(listed, "annotations"):
        return False
    obj = cluster.client.find(resource.path(metadata.get("namespace"), metadata["name"]))
    return bool(obj) and in_use(obj, resource.name, policy) != metadata_map(obj, "annotations").get(HELD)


def _purge(
    cluster: Cluster,
    policy: Policy,
    reach: Reach,
    dry_run: bool,
    form: flags.Format | None,
    unused: bool = False,
) -> None:
    results, live = [], LiveCluster(cluster.client)
    # Deployments copy their annotations to their ReplicaSets, so those come last.
    resources = sorted(cluster.listable(), key=lambda resource: resource.plural == "replicasets")
    try:
        for resource, listed in cluster.scan(resources):
            # No rule is in force where the webhook is not called.
            only_unused = unused and listed in reach
            if (
                _has_unused(cluster, resource, listed, policy)
                if only_unused
                else has_traces(resource, listed)
                or (not unused and owns_a_count(resource, listed, policy, live) and listed in reach)
            ):
                namespace, name = listed["metadata"].get("namespace", ""), listed["metadata"]["name"]
                result = {"namespace": namespace, "object": display(resource, name), "error": ""}
                results.append(result)
                try:
                    if not clear(cluster.client, resource, listed, policy, dry_run, only_unused):
                        result["error"] = "the webhook still guards it; run this again after the uninstall"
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
        raise Expected(
            f"{failed} of {len(results)} objects still have fieldkeeper's annotations or field managers"
        )
    cluster.require_all_read()
    if not results:
        output.note("no object has unused holds" if unused else "no object has fieldkeeper's annotations")
