"""Conditions answered from a list of objects."""

from webhook.cluster.audit_holds import AuditHolds
from webhook.cluster.relations import is_about, mentions, target_among
from webhook.cluster.targets import best_fitting, identifiers_of
from webhook.core.cluster import ClusterCache, Target
from webhook.core.decision import Decision, Request
from webhook.core.references import References
from webhook.core.rules import Exists
from webhook.core.values import Json
from webhook.offline.store import resource_of


class ListedCluster(ClusterCache):
    """With no list nothing is known, as with no cluster access. With one, what it lacks does not exist."""

    def __init__(self, objects: list[Json] | None) -> None:
        self.objects = objects
        self._audit_holds = AuditHolds()

    def audit_holds(self, uid: str) -> str | None:
        return self._audit_holds.get(uid)

    def note(self, request: Request, decision: Decision) -> None:
        self._audit_holds.note(request, decision)

    def exists(self, condition: Exists, resource: str, namespace: str, name: str) -> bool | None:
        if self.objects is None:
            return None
        others = (obj for obj in self.objects if resource_of(obj) == condition.resource)
        return any(
            is_about(each, resource, namespace, name) for obj in others for each in mentions([condition], obj)
        )

    def lingers_by(self, condition: Exists, resource: str, namespace: str, name: str) -> str | None:
        others = (obj for obj in self.objects or () if resource_of(obj) == condition.resource)
        return target_among(condition, others, resource, namespace, name)

    def reference_target(self, references: References, stem: str, namespace: str, name: str) -> Target | None:
        found = self.identifiers(references, stem, namespace, name)
        return None if found is None else Target(found)

    def now(self) -> int | None:
        """Time stands still."""
        return None if self.objects is None else 1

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
