"""A change in a Ref's target reaches ACK with the deployer's next apply, as it does through the fight."""

import time

import pytest

from tests.testbed.api import reference
from tests.testbed.arena import Arena
from tests.testbed.controllers import Ack
from tests.testbed.documents import merged
from tests.testbed.processes import wait_for
from tests.testbed.stage import WATCH_DELAY

ECS = "ecs.services.k8s.aws/v1alpha1"
EC2 = "ec2.services.k8s.aws/v1alpha1"
TARGETS = {
    "TargetGroup": reference("elbv2.services.k8s.aws/v1alpha1", "TargetGroup", "blue"),
    "TaskDefinition": reference(ECS, "TaskDefinition", "orders"),
}


def identify(namespace, target, status):
    if namespace.api.find(namespace.place(target)):
        namespace.api.patch(namespace.place(target), {"status": status}, subresource="status")
    else:
        namespace.create(target | {"spec": {}, "status": status})
    time.sleep(WATCH_DELAY * 3)


def arn(text):
    return {"ackResourceMetadata": {"arn": text}}


def service(top_level, **source):
    balancer = {"containerName": "api", "targetGroupRef": {"from": {"name": "blue"} | source}}
    spec = {"loadBalancers": [balancer]}
    if top_level:
        spec["taskDefinitionRef"] = {"from": {"name": "orders"} | source}
    return reference(ECS, "Service", "orders") | {"spec": spec}


def settled(namespace, manifest, deployer):
    for target in TARGETS.values():
        identify(namespace, target, arn("arn:aws:first"))
    arena, ack = Arena(namespace, manifest, deployer), Ack(namespace.api, "ecs")
    arena.deploy()
    ack.reconcile(arena.address)
    return arena, ack


def wakes(arena):
    before = arena.live["metadata"]["generation"]
    return arena.deploy()["metadata"]["generation"] > before


def serve(namespace, webhooks, preset):
    namespace.use(webhooks.serving({"presets": [preset]}, namespace.plane.kubeconfig))


def test_with_no_webhook_every_apply_wakes_ack(namespace):
    arena, ack = settled(namespace, service(True), "flux")
    for _ in range(2):
        assert wakes(arena)
        ack.reconcile(arena.address)


@pytest.mark.parametrize("explicit", [False, True], ids=["no-namespace", "own-namespace"])
@pytest.mark.parametrize(
    ("preset", "kind", "top_level", "deployer"),
    [
        ("ack", "TaskDefinition", True, "kubectl"),
        *(
            (*case, deployer)
            for deployer in ("flux", "pulumi")
            for case in (
                ("ack", "TaskDefinition", True),
                ("ack-refs", "TaskDefinition", True),
                ("ack-refs", "TargetGroup", True),
                ("ack-refs", "TargetGroup", False),
            )
        ),
    ],
)
def test_a_new_identifier_wakes_ack_once(namespace, webhooks, preset, kind, top_level, explicit, deployer):
    serve(namespace, webhooks, preset)
    source = {"namespace": namespace.name} if explicit else {}
    arena, ack = settled(namespace, service(top_level, **source), deployer)
    for revision in ("second", "third"):
        arena.assert_at_peace()
        identify(namespace, TARGETS[kind], arn(f"arn:aws:{revision}"))
        wait_for(lambda: wakes(arena), "a new generation")
        ack.reconcile(arena.address)
    arena.assert_at_peace()
    changed = merged(arena.git["spec"]["loadBalancers"][0], {"containerName": "web"})
    assert arena.deploy({"spec": {"loadBalancers": [changed]}})["spec"]["loadBalancers"] == [changed]


def test_a_revision_that_comes_while_ack_is_at_work(namespace, webhooks):
    serve(namespace, webhooks, "ack")
    arena, ack = settled(namespace, service(True), "flux")
    arena.deploy({"spec": {"loadBalancers": [arena.git["spec"]["loadBalancers"][0] | {"containerPort": 80}]}})
    identify(namespace, TARGETS["TaskDefinition"], arn("arn:aws:second"))
    ack.reconcile(arena.address)
    assert wakes(arena)


def test_refs_to_another_namespace_cannot_be_respelled_so_their_values_are_held(namespace, webhooks):
    elsewhere = type(namespace)(namespace.plane)
    identify(elsewhere, TARGETS["TargetGroup"], arn("arn:aws:first"))
    serve(namespace, webhooks, "ack-refs")
    arena, ack = settled(namespace, service(False, namespace=elsewhere.name), "flux")
    arena.assert_at_peace()
    identify(elsewhere, TARGETS["TargetGroup"], arn("arn:aws:second"))
    wait_for(lambda: wakes(arena), "a new generation")
    assert (
        ack.reconcile(arena.address).after["spec"]["loadBalancers"][0]["targetGroupARN"] == "arn:aws:second"
    )
    arena.assert_at_peace()


@pytest.mark.parametrize(
    ("stem", "kind"),
    [("gateway", "InternetGateway"), ("group", "SecurityGroup"), ("exit", "InternetGateway")],
)
def test_a_ref_whose_name_does_not_give_the_kind(namespace, webhooks, stem, kind):
    serve(namespace, webhooks, "ack")
    target, referring = reference(EC2, kind, "edge"), [{f"{stem}Ref": {"from": {"name": "edge"}}}]
    identify(namespace, target, {"id": "first"})
    arena = Arena(namespace, reference(EC2, "RouteTable", "main") | {"spec": {"routes": referring}})
    arena.deploy()
    Ack(namespace.api, "ecs").write(arena.address, {"spec": {"routes": [{f"{stem}ID": "first"}]}})
    arena.assert_at_peace()
    identify(namespace, target, {"id": "second"})
    wait_for(lambda: arena.deploy()["spec"]["routes"] == referring, "Git's Ref")
