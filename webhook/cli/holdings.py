"""Finding every object on which a controller's fields are kept."""

from collections.abc import Iterator

from webhook.cli.cluster import Cluster
from webhook.cluster.discovery import Resource
from webhook.cluster.live import LiveCluster
from webhook.core.cluster import ClusterCache
from webhook.core.explain import Kept, Survey, recorded, survey
from webhook.core.holds import HELD
from webhook.core.rules import Basis, Policy, Rule
from webhook.core.values import Json, metadata_map


def surveyed(obj: Json, resource: Resource, policy: Policy, cache: ClusterCache, unknown: bool) -> Survey:
    """Where the policy is not known, no hold is void for want of a rule."""
    found = survey(obj, resource.name, policy, cache)
    more = recorded(obj, resource.name, policy, found.void) if unknown else []
    void = [path for path in found.void if all(each.path != path for each in more)]
    return found._replace(kept=found.kept + more, void=void)


def holdings(
    cluster: Cluster, policy: Policy, unknown: bool = False
) -> Iterator[tuple[Resource, Json, list[Kept]]]:
    cache = LiveCluster(cluster.client)

    def rules(resource: Resource) -> list[Rule]:
        return [rule for rule in policy.rules_for(resource.name) if rule.basis is Basis.HOLD]

    # Where the policy is not known, any kind may have holds.
    for resource, listed in cluster.scan(each for each in cluster.listable() if unknown or rules(each)):
        metadata = listed["metadata"]
        namespace, name = metadata.get("namespace", ""), metadata["name"]
        managers = [entry.get("manager", "") for entry in metadata.get("managedFields") or ()]
        # Read the whole object only if its metadata, or an autoscaler, says that it may hold something.
        traced = HELD in metadata_map(listed, "annotations") or any(
            any(manager in rule.of_managers for manager in managers)
            or (
                rule.scale
                and any(cache.exists(each, resource.name, namespace, name) for each in rule.watched)
            )
            for rule in rules(resource)
        )
        if (
            traced
            and not cluster.ignores(namespace)
            and (obj := cluster.client.find(resource.path(namespace, name)))
        ):
            kept = [
                each
                for each in surveyed(obj, resource, policy, cache, unknown).kept
                if each.rule.basis is Basis.HOLD
            ]
            if kept:
                yield resource, obj, kept
    for name, error in cache.failures.items():
        if error.status != 404:
            cluster.cannot_read(name, error)
