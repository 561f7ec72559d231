"""The users and field managers that controllers and deployers have in real installs."""

import pytest

from tests.testbed.api import reference
from tests.testbed.arena import Arena
from tests.testbed.controllers import Controller
from tests.testbed.documents import annotations, content, merged
from tests.testbed.fights import ack_service

SA = "system:serviceaccount:"
ROLE = "arn:aws:sts::111122223333:assumed-role/ack/ACK"
POLICY = {
    "presets": [
        {"name": "ack", "user": ROLE},
        {"name": "flagger", "serviceAccount": "delivery/flagger"},
        "argo-rollouts",
        "autoscaling",
    ]
}
SERVICE = reference("v1", "Service", "web") | {"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}}
PRIMARY = {"spec": {"selector": {"app": "web-primary"}}}
HASH = {"spec": {"selector": {"rollouts-pod-template-hash": "abc"}}}
HASH["metadata"] = {"annotations": {"argo-rollouts.argoproj.io/managed-by-rollouts": "web"}}
ARN = {
    "spec": {"loadBalancers": [{"containerName": "api", "containerPort": 9000, "targetGroupARN": "arn:a"}]}
}
POD = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "a", "image": "a:1"}]}}
DEPLOYMENT = reference("apps/v1", "Deployment", "web")
DEPLOYMENT["spec"] = {"replicas": 2, "selector": {"matchLabels": {"app": "a"}}, "template": POD}
COUNT = {"spec": {"replicas": 7}}

KNOWN = [
    ("system:vpa-recommender", "vpa-recommender", COUNT),
    (f"{SA}kube-system:horizontal-pod-autoscaler", "k3s", COUNT),
    (f"{SA}flagger-system:flagger-system-flagger", "flagger", PRIMARY),
    (f"{SA}istio-system:prod-flagger", "flagger", PRIMARY),
    (f"{SA}delivery:flagger", "flagger", PRIMARY),
    (f"{SA}argo-rollouts:argo-rollouts-argo-rollouts", "rollouts-controller", HASH),
    (f"{SA}ack-system:ecs-chart-sa", "controller", ARN),
    (ROLE, "controller", ARN),
]
TENANTS = [
    (f"{SA}shop:prod-flagger", "flagger", PRIMARY),
    (f"{SA}flagger-system-shop:flagger", "flagger", PRIMARY),
    (f"{SA}shop:ecs-chart-sa", "controller", ARN),
]


@pytest.mark.parametrize(("user", "manager", "change"), KNOWN + TENANTS, ids=lambda each: str(each)[-30:])
def test_a_controller_is_known_by_its_user(user, manager, change, namespace, webhooks):
    git = (
        DEPLOYMENT
        if change is COUNT
        else ack_service(namespace, "flux").manifest
        if change is ARN
        else SERVICE
    )
    arena = Arena(namespace, git, "kapp" if change is HASH else "flux")
    controller = Controller(namespace.api, user, manager, "scale" if change is COUNT else "update")

    def is_kept():
        arena.deploy()
        written = controller.write(arena.address, change).after
        return content(arena.deploy())["spec"] == content(written)["spec"]

    assert not is_kept()
    namespace.use(webhooks.serving(POLICY).behind_match_condition())
    assert is_kept() == ((user, manager, change) in KNOWN)


@pytest.mark.parametrize(
    "user",
    [
        f"{SA}kube-system:argocd-manager",
        f"{SA}openshift-gitops:openshift-gitops-argocd-application-controller",
        "eks",
    ],
)
def test_argo_cds_replace(user, namespace, webhooks):
    """A PUT of the manifest that names no field manager."""
    arena, argo = Arena(namespace, SERVICE), namespace.api.acting_as(user, "argocd-application-controller/v0")
    argo.create(namespace.place(SERVICE))

    def replaced(git):
        version = {"metadata": {"resourceVersion": arena.live["metadata"]["resourceVersion"]}}
        return argo.update(merged(namespace.place(git), version)).object

    def selector_after_a_round():
        arena.patch(PRIMARY, f"{SA}flagger-system:flagger", "flagger")
        return replaced(SERVICE)["spec"]["selector"]

    assert selector_after_a_round() == {"app": "web"}
    namespace.use(webhooks.serving(POLICY).behind_match_condition())
    assert selector_after_a_round() == {"app": "web-primary"}
    assert annotations(replaced(merged(SERVICE, {"metadata": {"annotations": {"a": "b"}}})))["a"] == "b"


def test_a_policy_as_it_is_typed_keeps_the_field(namespace, webhooks):
    rule = {"name": "typed", "resources": "Deployment", "of": "op", "match": {"namespaces": "shop, test-*"}}
    rule["keep"] = ["$.spec.replicas", "spec.template.spec.containers.*.image", "/spec/minReadySeconds"]
    policy = {"presets": [], "writers": {"op": {"users": "ops/operator"}}, "rules": [rule]}
    namespace.use(webhooks.serving(policy).behind_match_condition())
    arena = Arena(namespace, merged(DEPLOYMENT, {"spec": {"minReadySeconds": 1}}))
    arena.deploy()
    containers = {"spec": {"containers": [{"name": "a", "image": "a:2"}]}}
    written = arena.patch({"spec": {"replicas": 7, "minReadySeconds": 9, "template": containers}})
    assert arena.deploy()["spec"] == written["spec"]
