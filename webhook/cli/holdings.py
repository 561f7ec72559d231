"""Finding every object on which a controller's fields are kept."""

from collections.abc import Iterator

from webhook.cli.cluster import Cluster
from webhook.cluster.discovery import Resource
from webhook.cluster.live import LiveWorld
from webhook.core.holds import HELD
from webhook.core.policy import Basis, Policy, Rule
from webhook.core.survey import Kept, survey
from webhook.core.values import Json, metadata_map


def holdings(cluster: Cluster, policy: Policy) -> Iterator[tuple[Resource, Json, list[Kept]]]:
    world = LiveWorld(cluster.client)

    def rules(resource: Resource) -> list[Rule]:
        return [rule for rule in policy.rules_for(resource.name) if rule.basis is Basis.HOLD]

    for resource, listed in cluster.scan(filter(rules, cluster.listable())):
        metadata = listed["metadata"]
        namespace, name = metadata.get("namespace", ""), metadata["name"]
        managers = [entry.get("manager", "") for entry in metadata.get("managedFields") or ()]
        # Read the whole object only if its metadata, or an autoscaler, says that it may hold something.
        traced = HELD in metadata_map(listed, "annotations") or any(
            any(manager in rule.of_managers for manager in managers)
            or (
                rule.scale
                and any(world.exists(each, resource.name, namespace, name) for each in rule.watched)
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
                for each in survey(obj, resource.name, policy, world).kept
                if each.rule.basis is Basis.HOLD
            ]
            if kept:
                yield resource, obj, kept
