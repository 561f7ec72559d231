"""An unforced apply meets no conflict over a kept field, or does so once."""

import pytest

from tests.testbed.api import ApiError, reference
from tests.testbed.arena import OPERATOR, Arena
from tests.testbed.controllers import Flagger
from tests.testbed.deployers import DeployError
from tests.testbed.documents import merged
from tests.testbed.processes import wait_for

HPA = "system:serviceaccount:kube-system:horizontal-pod-autoscaler"
MARK = "example.com/max-size"
RULES = {
    "weights": {"resources": ["gadgets.example.com"], "keep": ["spec.parts[name].weight", "spec.extras.*"]},
    "directories": {
        "resources": ["deployments.apps"],
        "keep": ["spec.template.spec.containers[name].volumeMounts[mountPath].subPath"],
    },
    "released": {"resources": ["configmaps"], "keep": ["data.*"], "until": "released"},
    "size": {
        "resources": ["widgets.example.com"],
        "keep": ["spec.replicas"],
        "subresource": "scale",
        "until": "released",
        "while": {"has": f'metadata.annotations["{MARK}"]'},
    },
}
POLICY = {
    "presets": ["flagger", "autoscaling"],
    "writers": {"operator": {"users": [OPERATOR], "fieldManagers": ["operator"]}},
    "rules": [{"name": name, "of": "operator", **rule} for name, rule in RULES.items()],
}
KEYS = ["plain", "a&b", "<a>", "a\u2028b", 'é"\\', "a\bb\x7f"]


@pytest.fixture
def webhook(namespace, webhooks):
    return webhooks.serving(POLICY, namespace.plane.kubeconfig)


def workload(**container):
    containers = [{"name": "web", "image": "web", **container}]
    pods = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": containers}}
    if container:
        pods["spec"]["volumes"] = [{"name": "v", "emptyDir": {}}]
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": pods}
    return reference("apps/v1", "Deployment", "web") | {"spec": spec}


def assert_conflict(arena):
    with pytest.raises((ApiError, DeployError), match="Apply failed with"):
        arena.deploy()


def force(arena):
    """One `helm upgrade --force-conflicts`."""
    flags = arena.deployer.flags
    arena.deployer.flags = [*flags, "--force-conflicts"]
    arena.deploy()
    arena.deployer.flags = flags


@pytest.mark.parametrize("deployer", ["helm-ssa", "kubectl-ssa"])
def test_scaling_under_a_condition_on_the_object(namespace, webhook, deployer):
    git = merged(reference("example.com/v1", "Widget", "pool"), {"spec": {"replicas": 1}})
    pool = Arena(namespace, merged(git, {"metadata": {"annotations": {MARK: "10"}}}), deployer)
    pool.deploy()
    namespace.use(webhook)
    for size in (5, 0, 3):
        pool.patch({"spec": {"replicas": size}}, subresource="scale")
        assert pool.deploy()["spec"]["replicas"] == size
    assert pool.deploy({"metadata": {"annotations": None}})["spec"]["replicas"] == 1
    namespace.use(None)
    pool.patch({"spec": {"replicas": 7}}, subresource="scale")
    assert_conflict(pool)


@pytest.mark.parametrize("key", KEYS, ids=ascii)
@pytest.mark.parametrize("kind", ["Gadget", "Deployment"])
def test_any_list_key(namespace, webhook, kind, key):
    def version(number):
        if kind == "Deployment":
            return workload(volumeMounts=[{"name": "v", "mountPath": f"/{key}", "subPath": f"v{number}"}])
        spec = {"parts": [{"name": key, "weight": number}, {"name": "z"}], "extras": {key: number}}
        return reference("example.com/v1", kind, "g") | {"spec": spec}

    namespace.use(webhook)
    arena = Arena(namespace, version(1), "pulumi")
    arena.deploy()
    held = arena.patch({"spec": version(2)["spec"]})["spec"]
    arena.assert_at_peace()
    assert arena.live["spec"] == held
    namespace.use(None)
    arena.patch({"spec": version(3)["spec"]})
    assert_conflict(arena)


@pytest.mark.parametrize("made", ["with the webhook", "before it"])
def test_git_starts_to_declare_flaggers_service(namespace, webhook, made):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"targetRef": target, "service": {"port": 80}}
    namespace.create(reference("flagger.app/v1beta1", "Canary", "web") | {"spec": spec})
    ports = [{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 80}]
    git = reference("v1", "Service", "web") | {"spec": {"selector": {"app": "web"}, "ports": ports}}
    service = Arena(namespace, merged(git, {"metadata": {"labels": {"app": "shop"}}}), "helm-ssa")
    namespace.use(webhook if made == "with the webhook" else None)
    Flagger(namespace.api).reconcile(service.address)
    namespace.use(webhook)
    assert_conflict(service)
    force(service)
    service.assert_at_peace()
    assert service.live["spec"]["selector"] == {"app": "web-primary"}
    assert service.live["metadata"]["labels"]["app"] == "web"


@pytest.mark.parametrize("git", ["declared it", "starts to declare it"])
def test_a_released_field_that_was_written_unseen(namespace, webhook, git):
    declared = {"data": {"a": "git"}}
    settings = Arena(namespace, reference("v1", "ConfigMap", "settings") | {"data": {"b": "1"}}, "helm-ssa")
    settings.deploy({} if git == "starts to declare it" else declared)
    settings.patch({"data": {"a": "held"}})
    namespace.use(webhook)
    settings.git = merged(settings.git, declared)
    assert_conflict(settings)
    force(settings)
    settings.assert_at_peace()
    assert settings.live["data"]["a"] == "held"


def test_a_count_that_was_scaled_unseen(namespace, webhook):
    web = Arena(namespace, workload(), "helm-ssa")
    web.deploy()
    spec = {
        "maxReplicas": 9,
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
    }
    namespace.create(reference("autoscaling/v2", "HorizontalPodAutoscaler", "web") | {"spec": spec})
    web.patch({"spec": {"replicas": 7}}, HPA, "kube-controller-manager", subresource="scale")
    namespace.use(webhook)
    assert_conflict(web)

    def is_settled():
        """Once the watch has seen the autoscaler."""
        entries = web.apply(web.git, manager="helm", force=True, dry_run=True)["metadata"]["managedFields"]
        return len(entries) == 1

    wait_for(is_settled, "a forced apply to end the conflict")
    force(web)
    web.assert_at_peace()
    assert web.live["spec"]["replicas"] == 7
