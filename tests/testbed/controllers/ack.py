"""The reconcile of an AWS Controllers for Kubernetes (ACK) controller."""

from collections.abc import Iterator
from typing import Any

from tests.testbed.api import Api, reference
from tests.testbed.controllers import aws
from tests.testbed.controllers.generic import Controller
from tests.testbed.documents import ABSENT, Object, merge_patch, merged, value_at
from tests.testbed.outcome import Outcome, observe

# The field that each Ref resolves into. The same Ref maps differently from one service to another.
SIBLINGS = {
    "ecs": {
        "clusterRef": "cluster",
        "roleRef": "role",
        "taskDefinitionRef": "taskDefinition",
        "taskRoleRef": "taskRoleARN",
        "targetGroupRef": "targetGroupARN",
        "loadBalancerRef": "loadBalancerName",
        "subnetRefs": "subnets",
        "securityGroupRefs": "securityGroups",
    },
    "eks": {"roleRef": "roleARN", "subnetRefs": "subnetIDs", "securityGroupRefs": "securityGroupIDs"},
    "elbv2": {"listenerRef": "listenerARN", "targetGroupRef": "targetGroupARN", "vpcRef": "vpcID"},
    "rds": {"kmsKeyRef": "kmsKeyID"},
}


class BothSetError(AssertionError):
    """ACK found a Ref beside its value. It would make no AWS call until somebody repaired the object."""


class Ack(Controller):
    """A Ref named NAME resolves to `arn:aws:STEM/NAME` for an ARN, and otherwise to `STEM-NAME`.

    STEM is the Ref's field in lower case, without Ref or Refs. A TargetGroup that exists gives its own ARN.
    """

    def __init__(self, api: Api, service: str, user: str | None = None, reorder: bool = False) -> None:
        user = user or f"system:serviceaccount:ack-system:ack-{service}-controller"
        super().__init__(api, user, "controller", "patch")
        self._siblings = SIBLINGS[service]
        self._reorder = reorder
        self.seen: dict[str, int] = {}
        self.in_aws: dict[str, Object] = {}
        # Calls that create or update; reads are not counted.
        self.aws_calls = 0

    def reconcile(self, target: Object) -> Outcome:
        """Runs for as long as the generation moves, as it does after ACK's own patch."""
        return observe(self.api, target, lambda: self.drain(target))

    def resync(self, target: Object) -> Outcome:
        """The periodic reconcile, which needs no new generation."""
        self.seen.clear()
        return self.reconcile(target)

    def drain(self, target: Object) -> list[str]:
        warnings = []
        for _ in range(10):
            stored = self.api.get(target)
            uid, generation = stored["metadata"]["uid"], stored["metadata"]["generation"]
            if self.seen.get(uid) == generation:
                return warnings
            warnings += self.sync(stored)
            self.seen[uid] = generation
        raise AssertionError("ACK is in a hot loop: each of its patches makes a new generation")

    def sync(self, stored: Object) -> list[str]:
        metadata, kind = stored["metadata"], stored["kind"]
        desired = self._resolved(stored)
        if "finalizers" not in metadata:
            finalizer = f"finalizers.{stored['apiVersion'].partition('/')[0]}/{kind}"
            self.api.patch(stored, {"metadata": {"finalizers": [finalizer]}})
        known = self.in_aws.get(metadata["uid"])
        # AWS's answer replaces each top-level field whole, so only top-level Refs are left beside it.
        if known is not None and desired == desired | known:
            return []
        self.aws_calls += 1
        request = merged(desired, {})
        for struct, ref, _ in self._refs(request):
            del struct[ref]
        answer = self.in_aws[metadata["uid"]] = aws.respond(kind, request, self._reorder)
        patch = merge_patch(self._cleared(desired), self._cleared(desired | answer))
        warnings = self.api.patch(stored, {"spec": patch}).warnings if patch else []
        synced = {"conditions": [{"type": "ACK.ResourceSynced", "status": "True"}]}
        self.api.patch(stored, {"status": synced}, subresource="status")
        return warnings

    def _resolved(self, stored: Object) -> Object:
        spec, namespace = merged(stored["spec"], {}), stored["metadata"]["namespace"]
        for struct, ref, sibling in self._refs(spec):
            if struct.get(sibling):
                raise BothSetError(
                    f"both resource reference wrapper and ID cannot be used together: {sibling},{ref}"
                )
            if isinstance(struct[ref], list):
                struct[sibling] = [
                    self._look_up(ref, sibling, each["from"], namespace) for each in struct[ref]
                ]
            else:
                struct[sibling] = self._look_up(ref, sibling, struct[ref]["from"], namespace)
        return spec

    def _look_up(self, ref: str, sibling: str, source: Object, namespace: str) -> str:
        stem, name = ref.rpartition("Ref")[0].lower(), source["name"]
        if stem == "targetgroup":
            version = "elbv2.services.k8s.aws/v1alpha1"
            group = self.api.find(reference(version, "TargetGroup", name, source.get("namespace", namespace)))
            if (arn := value_at(group, "/status/ackResourceMetadata/arn")) != ABSENT:
                return arn
        return f"arn:aws:{stem}/{name}" if sibling.endswith("ARN") else f"{stem}-{name}"

    def _cleared(self, spec: Object) -> Object:
        result = merged(spec, {})
        for struct, _, sibling in self._refs(result):
            struct.pop(sibling, None)
        return result

    def _refs(self, value: Any) -> Iterator[tuple[Object, str, str]]:
        """Each struct that holds a Ref, with the names of the Ref and of its sibling."""
        if isinstance(value, list):
            for element in value:
                yield from self._refs(element)
        elif isinstance(value, dict):
            for key, child in list(value.items()):
                if key in self._siblings and child:
                    yield value, key, self._siblings[key]
                else:
                    yield from self._refs(child)
