"""Conditions answered from a list of objects."""

from webhook.cluster.relations import is_about, mentions
from webhook.cluster.targets import best_fitting, identifiers_of
from webhook.core.policy import Exists
from webhook.core.references import References
from webhook.core.values import Json
from webhook.offline.store import resource_of


class ListedWorld:
    """With no list nothing is known, as with no cluster access. With one, what it lacks does not exist."""

    def __init__(self, objects: list[Json] | None) -> None:
        self.objects = objects

    def exists(self, condition: Exists, resource: str, namespace: str, name: str) -> bool | None:
        if self.objects is None:
            return None
        others = (obj for obj in self.objects if resource_of(obj) == condition.resource)
        return any(
            is_about(each, resource, namespace, name) for obj in others for each in mentions([condition], obj)
        )

    def identifiers(
        self, references: References, stem: str, namespace: str, name: str
    ) -> frozenset[str] | None:
        if self.objects is None or not references.targets:
            return None
        kinds = best_fitting(stem, {obj["kind"] for obj in self.objects})
        return frozenset(
            text
            for obj in self.objects
            if obj["kind"] in kinds
            and (obj["metadata"].get("namespace"), obj["metadata"]["name"]) == (namespace, name)
            for text in identifiers_of(references, obj) or ()
        )
