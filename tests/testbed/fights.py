"""The two founding fights, played round by round."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.testbed.api import reference
from tests.testbed.controllers import Ack, Flagger
from tests.testbed.deployers import DEPLOYERS, Deployer
from tests.testbed.documents import Object
from tests.testbed.namespace import Namespace
from tests.testbed.outcome import Outcome


@dataclass(frozen=True)
class Fight:
    manifest: Object
    deployer: Deployer
    controller: Ack | Flagger

    def round(self) -> tuple[Outcome, Outcome]:
        """The deployer's turn, then the controller's."""
        deployed = self.deployer.deploy(self.manifest)
        return deployed, self.controller.reconcile(deployed.after)

    def writes_in(self, rounds: int) -> int:
        """The number of turns that moved resourceVersion."""
        return sum(turn.wrote for _ in range(rounds) for turn in self.round())

    def stored(self) -> Object:
        namespace = self.deployer.namespace
        return namespace.api.get(namespace.place(self.manifest))


def flagger_service(namespace: Namespace, deployer: str) -> Fight:
    """Flagger has created the Service, so each side wipes something of the other's."""
    canary = reference("flagger.app/v1beta1", "Canary", "wiki")
    canary["spec"] = {
        "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "wiki"},
        "service": {"port": 80, "targetPort": 3000},
        "analysis": {"interval": "30s", "threshold": 3, "iterations": 2},
    }
    service = reference("v1", "Service", "wiki")
    service["metadata"]["labels"] = {"team": "search"}
    service["spec"] = {
        "selector": {"app": "wiki"},
        "ports": [{"name": "http", "port": 80, "targetPort": 3000}],
    }
    # Flux would skip a Service with the markers, and there would be no fight to end.
    flagger = Flagger(namespace.api, markers=not deployer.startswith("flux"))
    namespace.create(canary)
    flagger.reconcile(namespace.place(service))
    return Fight(service, DEPLOYERS[deployer](namespace), flagger)


def ack_service(namespace: Namespace, deployer: str) -> Fight:
    service = reference("ecs.services.k8s.aws/v1alpha1", "Service", "orders")
    balancer = {"containerName": "api", "containerPort": 9000, "targetGroupRef": {"from": {"name": "blue"}}}
    service["spec"] = {
        "name": "orders",
        "taskDefinitionRef": {"from": {"name": "orders"}},
        "loadBalancers": [balancer],
    }
    return Fight(service, DEPLOYERS[deployer](namespace), Ack(namespace.api, "ecs"))


def ack_rule(namespace: Namespace, deployer: str) -> Fight:
    rule = reference("elbv2.services.k8s.aws/v1alpha1", "Rule", "media")
    rule["spec"] = {
        "listenerRef": {"from": {"name": "edge"}},
        "priority": 7,
        "actions": [{"type": "forward", "targetGroupRef": {"from": {"name": "blue"}}}],
        "conditions": [{"field": "host-header", "hostHeaderConfig": {"values": ["media.example.org"]}}],
    }
    return Fight(rule, DEPLOYERS[deployer](namespace), Ack(namespace.api, "elbv2"))


StartFight = Callable[[Namespace, str], Fight]
