"""Helm 4 owns the controllers' values that are held. No outage or uninstall may let it revert them.

With no webhook each of these upgrades meets a conflict, which the first test shows.
"""

import itertools
import time
from contextlib import closing

import pytest

from tests.cluster.test_stranding import create, workload
from tests.testbed.api import ApiError, reference
from tests.testbed.arena import OPERATOR, Arena
from tests.testbed.controllers import Person
from tests.testbed.deployers import DeployError
from tests.testbed.documents import annotations, merged, owners, value_at
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for

HPA = "system:serviceaccount:kube-system:horizontal-pod-autoscaler"
MEMORY = "/spec/template/spec/containers/0/resources/requests/memory"
RULE = {"name": "sizing", "resources": ["deployments.apps"], "of": "operator"}
RULES = [
    RULE | {"keep": ["spec.template.spec.containers[name].resources"]},
    RULE | {"name": "marks", "keep": ["metadata.labels.*"]},
]
POLICY = {
    "presets": ["autoscaling"],
    "writers": {"operator": {"users": [OPERATOR]}},
    "selfService": {"resources": ["configmaps"]},
    "rules": RULES,
}
VALUES = {"replicaCount": 1, "policy": POLICY, "webhook": {"failurePolicy": "Ignore", "timeoutSeconds": 3}}


def memory(size):
    container = {"name": "wiki", "image": "wiki:1", "resources": {"requests": {"memory": size}}}
    return {"spec": {"template": {"spec": {"containers": [container]}}}}


def deployed(tenant, name, deployer="pulumi", replicas=2):
    labelled = {"metadata": {"labels": {"example.com/mark": "git"}}}
    arena = Arena(tenant, merged(merged(workload(replicas, name), memory("64Mi")), labelled), deployer)
    arena.deploy()
    return arena


def raised(tenant, name="raised", deployer="pulumi"):
    arena = deployed(tenant, name, deployer)
    arena.patch(memory("1Gi"), patch_type="strategic")
    return arena


def autoscaled(arena):
    name = arena.address["metadata"]["name"]
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
        "maxReplicas": 30,
    }
    create(arena.namespace, reference("autoscaling/v2", "HorizontalPodAutoscaler", name) | {"spec": spec})
    return arena


def scale(arena, count=20):
    autoscaled(arena).patch(
        {"spec": {"replicas": count}}, HPA, "kube-controller-manager", subresource="scale"
    )
    return arena


def scaled_back(tenant):
    """The count is Git's again, as when that is the HPA's minimum."""
    arena = scale(deployed(tenant, "back", replicas=5))
    arena.patch({"spec": {"replicas": 5}}, HPA, "kube-controller-manager", subresource="scale")
    return arena


def install(release, values=VALUES):
    release.install(values)
    release.wait_until_called(merged(workload(), {"metadata": {"namespace": "default"}}))


def installed_with(values):
    """A fixture for a class whose tests share one release."""

    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def installed(chart_plane):
        with Installation(chart_plane) as release:
            install(release, values)
            yield release

    return installed


def refused(cause):
    return pytest.raises((ApiError, DeployError), match=cause)


def guarded():
    return refused("failed calling webhook .*outage.fieldkeeper.io")


def test_with_no_webhook_they_conflict(tenant):
    for arena in (raised(tenant, deployer="helm-ssa"), scale(deployed(tenant, "scaled"))):
        with refused("conflict"):
            arena.deploy()
    assert arena.deploy({"spec": {"replicas": None}})["spec"]["replicas"] == 20
    assert scaled_back(tenant).deploy({"spec": {"replicas": None}})["spec"]["replicas"] == 5


def test_an_outage(release, tenant):
    older = deployed(tenant, "older"), deployed(tenant, "older-and-fixed")
    install(release)
    helm, scaled = raised(tenant, deployer="helm-ssa"), scale(deployed(tenant, "scaled"))
    annotated = reference("v1", "ConfigMap", "annotated") | {"data": {"a.b": "git"}}
    annotated["metadata"]["annotations"] = {"fieldkeeper.io/keep": "data.*"}
    annotated = Arena(tenant, annotated, "kubectl-ssa")
    annotated.deploy()
    annotated.patch({"data": {"a.b": "tuned"}})
    scale(older[0])
    back, beside = scaled_back(tenant), raised(tenant, "beside")
    for name in ("older", "back"):
        listed = f'{tenant.name}/{name}"'
        wait_for(lambda text=listed: text in str(release.api.get(release.registration)), "the guard's names")
    others = [raised(tenant, name, name) for name in ("flux", "argocd-ssa", "kapp")]
    adopting, edited, fixed = raised(tenant, "adopting"), raised(tenant, "edited"), deployed(tenant, "fixed")
    unmarked = deployed(tenant, "unmarked")
    unmarked.patch({"metadata": {"labels": {"example.com/mark": None}}})
    for arena in (helm, scaled, annotated):
        arena.assert_at_peace()
    time.sleep(1)

    release.pods[0].kill()
    for arena in (helm, scaled, annotated, older[0]):
        with guarded():
            arena.deploy()
    for arena in (scaled, older[0]):
        with guarded():
            arena.deploy({"spec": {"replicas": None}})
        assert arena.live["spec"]["replicas"] == 20
    with guarded():
        back.deploy({"spec": {"replicas": None}})
    cpu = {"name": "wiki", "resources": {"requests": {"cpu": "1"}}}
    beside.patch({"spec": {"template": {"spec": {"containers": [cpu]}}}}, patch_type="strategic")
    # None of these would have met a conflict.
    for arena in (*others, unmarked):
        assert arena.deploy()["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] == {
            "memory": "64Mi"
        }
    for count in (3, 4):
        for arena in (fixed, older[1]):
            assert arena.deploy({"spec": {"replicas": count}})["spec"]["replicas"] == count
    assert adopting.deploy(merged(memory("1Gi"), {"spec": {"paused": True}}))["spec"]["paused"]
    adopting.deploy(memory("2Gi"))
    assert Person(tenant.api).kubectl("edit", edited.address, memory("2Gi")).wrote

    release.start()
    release.wait_until_called(merged(workload(), {"metadata": {"namespace": "default"}}))
    helm.assert_at_peace()
    assert value_at(beside.deploy(), MEMORY) == "1Gi"
    assert scaled.deploy()["spec"]["replicas"] == 20


def test_a_helm_that_always_forces_is_not_guarded(release, tenant):
    install(release, merged(VALUES, {"policy": {"writers": {"helm": {"forces": True}}}}))
    arena = deployed(tenant, "forced", "helm-ssa")
    arena.deployer.flags = [*arena.deployer.flags, "--force-conflicts"]
    arena.patch(memory("1Gi"), patch_type="strategic")
    arena.assert_at_peace()
    assert owners(arena.live, MEMORY) == ["operator"]
    release.pods[0].kill()
    assert owners(arena.deploy(), MEMORY) == ["helm"]


def nothing_of_the_hook_is_left(release):
    rbac, name = "rbac.authorization.k8s.io/v1", "fieldkeeper-cleanup"
    cluster_wide = [reference(rbac, kind, name) for kind in ("ClusterRole", "ClusterRoleBinding")]
    own = [release.reference(kind, name) for kind in ("ServiceAccount", "ConfigMap", "Pod")]
    return not any(map(release.api.find, cluster_wide + own))


@pytest.mark.parametrize("helm", ["helm3", "helm4"])
def test_an_uninstall_gives_ownership_back(chart_plane, tenant, helm):
    older = deployed(tenant, "older")
    with Installation(chart_plane, helm) as release:
        install(release)
        assert nothing_of_the_hook_is_left(release)
        arenas = raised(tenant, deployer="helm-ssa"), scale(deployed(tenant, "scaled")), scale(older)
        fixed, back = deployed(tenant, "fixed"), scaled_back(tenant)
        release.uninstall()
        assert nothing_of_the_hook_is_left(release)
    for arena in arenas:
        assert arena.held is None
        with refused("conflict"):
            arena.deploy()
    assert owners(arenas[0].live, MEMORY) == ["operator"]
    assert arenas[1].deploy({"spec": {"replicas": None}})["spec"]["replicas"] == 20
    assert back.deploy({"spec": {"replicas": None}})["spec"]["replicas"] == 5
    assert fixed.deploy({"spec": {"replicas": 3}})["spec"]["replicas"] == 3
    assert not annotations(fixed.live)


def test_an_uninstall_leaves_alone_what_was_never_sent(chart_plane, tenant):
    """These autoscalers have not scaled yet, so the counts are the deployer's alone."""
    with closing(Namespace(chart_plane)) as other, Installation(chart_plane, "helm4") as release:
        unsent = {"matchExpressions": [{"key": "example.com/unsent", "operator": "DoesNotExist"}]}
        install(
            release,
            merged(VALUES, {"webhook": {"excludeNamespaces": [tenant.name], "objectSelector": unsent}}),
        )
        labelled = Arena(
            other, merged(workload(2), {"metadata": {"labels": {"example.com/unsent": "yes"}}}), "pulumi"
        )
        labelled.deploy()
        arenas = autoscaled(deployed(tenant, "excluded")), autoscaled(labelled)
        release.uninstall()
        for arena in arenas:
            assert arena.deploy({"spec": {"replicas": 3}})["spec"]["replicas"] == 3


def test_an_upgrade_that_removes_a_rule_gives_its_fields_back(release, tenant):
    install(release)
    arena, scaled = raised(tenant), scale(deployed(tenant, "scaled"))
    arena.patch({"metadata": {"labels": {"example.com/mark": "operator"}}})
    release.upgrade({"logLevel": "debug"})
    assert not release.hooks

    release.upgrade({"policy": {"presets": [], "rules": RULES[1:]}})
    assert len(release.hooks) == 1 and nothing_of_the_hook_is_left(release)
    assert list(arena.holds) == ['metadata.labels["example.com/mark"]']
    for each in (arena, scaled):
        with refused("conflict"):
            each.deploy()
    adopted = arena.deploy(memory("1Gi"))
    assert adopted["metadata"]["labels"]["example.com/mark"] == "operator"


def test_so_does_a_rollback(release, tenant):
    install(release, merged(VALUES, {"policy": {"rules": RULES[1:]}}))
    release.upgrade({"policy": {"rules": RULES}})
    release.roll()
    arenas = (raised(tenant, f"raised-{number}") for number in itertools.count())
    arena = wait_for(lambda: (each := next(arenas)).held and each, "the new rule to be in force")
    arena.patch({"metadata": {"labels": {"example.com/mark": "operator"}}})

    release.roll_back(1)
    assert len(release.hooks) == 1 and nothing_of_the_hook_is_left(release)
    assert list(arena.holds) == ['metadata.labels["example.com/mark"]']
    with refused("conflict"):
        arena.deploy()


def test_so_does_an_upgrade_that_leaves_a_namespace_out(chart_plane, release, tenant):
    install(release)
    with closing(Namespace(chart_plane)) as other:
        arena, scaled, staying = raised(tenant), scale(deployed(tenant, "scaled")), raised(other)
        release.upgrade({"webhook": {"excludeNamespaces": [tenant.name]}})
        assert len(release.hooks) == 1 and staying.holds
    for each in (arena, scaled):
        with refused("conflict"):
            each.deploy()
