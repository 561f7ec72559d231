"""Once a Canary or a Rollout is gone, the installed chart has Git's values back with no further deploy."""

import time

import pytest

from tests.cluster.test_chart_letting_go import CANARY, HELD, PRIMARY, helm_upgrade, selector_in, service
from tests.testbed.api import reference
from tests.testbed.arena import Arena
from tests.testbed.controllers import Controller, Flagger, Person
from tests.testbed.documents import annotations, merged, owners
from tests.testbed.installation import Installation
from tests.testbed.processes import wait_for
from tests.testbed.stage import WATCH_DELAY

ROLLOUTS = "system:serviceaccount:argo-rollouts:argo-rollouts"
WIKI = {"app": "wiki"}


def workload(replicas=2, name="wiki"):
    pod = {"metadata": {"labels": WIKI}, "spec": {"containers": [{"name": "wiki", "image": "wiki:1"}]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": WIKI}, "template": pod}
    return reference("apps/v1", "Deployment", name) | {"spec": spec}


def create(tenant, obj):
    created = tenant.create(obj)
    time.sleep(WATCH_DELAY * 3)
    return created


def parked(tenant, deployer):
    arena = Arena(tenant, workload(), deployer)
    arena.deploy()
    canary = create(tenant, CANARY)
    Flagger(tenant.api).park(arena.address)
    return arena, canary


def count(arena):
    return arena.live["spec"]["replicas"]


def look_again(tenant):
    """The end of any condition in a namespace has it looked through. This one's hand-back shows when."""
    other = Arena(tenant, workload(name="witness"), "flux")
    other.deploy()
    names = {"metadata": {"name": "witness"}, "spec": {"targetRef": {"name": "witness"}}}
    canary = create(tenant, merged(CANARY, names))
    Flagger(tenant.api).park(other.address)
    tenant.api.delete(canary)
    wait_for(lambda: count(other) == 2, "the witness's count")


class TestOnOneInstallation:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def installed(chart_plane):
        with Installation(chart_plane) as release:
            release.install({"policy": {"presets": ["argo-rollouts", "autoscaling", "flagger"]}})
            release.wait_until_called()
            yield release

    @pytest.mark.parametrize("deployer", ["kapp", "helm", "helm-ssa", "flux"])
    def test_the_count_is_handed_back(self, installed, tenant, deployer):
        arena, canary = parked(tenant, deployer)
        assert arena.deploy()["spec"]["replicas"] == 0
        tenant.api.delete(canary)
        wait_for(lambda: count(arena) == 2, "Git's count")
        # A write to /scale can name only those who owned the count. Flux takes it with its next pass.
        assert owners(arena.live, "/spec/replicas") == (["helm"] if deployer == "helm-ssa" else [])
        if deployer == "flux":
            assert owners(arena.deploy(), "/spec/replicas") == ["kustomize-controller"]
        assert arena.deploy({"spec": {"replicas": 3}})["spec"]["replicas"] == 3
        assert not arena.holds
        assert installed.metric("fieldkeeper_errors_total") == 0

    def test_a_tick_in_flight_undoes_no_hand_back(self, tenant):
        helm_upgrade(tenant, service(WIKI), workload(), CANARY)
        time.sleep(WATCH_DELAY * 3)
        flagger, apex, target = Flagger(tenant.api), tenant.place(service({})), tenant.place(workload())
        flagger.reconcile(apex)
        flagger.park(target)
        helm_upgrade(tenant, service(WIKI), workload())
        wait_for(lambda: selector_in(tenant) == WIKI, "Git's selector")
        assert tenant.api.get(target)["spec"]["replicas"] == 2

        assert flagger.write(apex, {"spec": {"selector": PRIMARY}}).after["spec"]["selector"] == WIKI
        assert flagger.park(target)["spec"]["replicas"] == 2
        helm_upgrade(tenant, service({"app": "notes"}), workload(3))

    def test_a_person_may_scale_to_zero_after_a_hand_back(self, tenant):
        arena, canary = parked(tenant, "flux")
        tenant.api.delete(canary)
        wait_for(lambda: count(arena) == 2, "Git's count")
        Person(tenant.api).kubectl("scale", arena.address, {"spec": {"replicas": 0}})
        look_again(tenant)
        assert count(arena) == 0

    @pytest.mark.parametrize("first", ["wiki", "front"])
    def test_a_service_that_the_canary_leaves_keeps_its_pods(self, tenant, first):
        arena = Arena(tenant, merged(service(WIKI), {"metadata": {"name": first}}), "kapp")
        arena.deploy()
        canary = create(tenant, merged(CANARY, {"spec": {"service": {"name": first}}}))
        Flagger(tenant.api).write(arena.address, {"spec": {"selector": {"kapp.k14s.io/app": None} | PRIMARY}})
        tenant.api.patch(canary, {"spec": {"service": {"name": "entrance"}}})
        look_again(tenant)
        assert arena.deploy()["spec"]["selector"] == PRIMARY
        tenant.api.delete(canary)
        wait_for(lambda: arena.live["spec"]["selector"]["app"] == "wiki", "Git's selector")

    @pytest.mark.parametrize("order", ["before", "after"])
    def test_git_can_give_such_a_service_to_other_pods(self, tenant, order):
        arena = Arena(tenant, service(WIKI), "flux")
        arena.deploy()
        canary = create(tenant, CANARY)
        Flagger(tenant.api, markers=False).reconcile(arena.address)
        if order == "before":
            assert arena.deploy({"spec": {"selector": {"app": "notes"}}})["spec"]["selector"] == PRIMARY
        tenant.api.patch(canary, {"spec": {"service": {"name": "entrance"}}})
        if order == "after":
            time.sleep(WATCH_DELAY * 3)
            arena.deploy({"spec": {"selector": {"app": "notes"}}})
        wait_for(lambda: selector_in(tenant) == {"app": "notes"}, "Git's selector")

    @pytest.mark.parametrize("kind", ["VirtualService", "qualified", "HTTPRoute", "selected"])
    def test_the_weights_of_a_deleted_rollout(self, tenant, kind):
        def spec(stable):
            weights = {"stable": stable, "canary": 100 - stable}
            if kind in ("HTTPRoute", "selected"):
                return {"rules": [{"backendRefs": [{"name": n, "weight": w} for n, w in weights.items()]}]}
            return {
                "http": [{"route": [{"destination": {"host": n}, "weight": w} for n, w in weights.items()]}]
            }

        plugin = "argoproj-labs/gatewayAPI"
        routing = {
            "VirtualService": {"istio": {"virtualService": {"name": "pay"}}},
            "qualified": {"istio": {"virtualServices": [{"name": f"pay.{tenant.name}"}]}},
            "HTTPRoute": {"plugins": {plugin: {"httpRoutes": [{"name": "pay"}], "namespace": tenant.name}}},
            "selected": {"plugins": {plugin: {"httpRouteSelector": {"matchLabels": WIKI}}}},
        }[kind]
        route = reference("gateway.networking.k8s.io/v1", "HTTPRoute", "pay")
        if "istio" in routing:
            route = reference("networking.istio.io/v1", "VirtualService", "pay")
        arena = Arena(tenant, route | {"spec": spec(100)}, "pulumi")
        arena.deploy()
        strategy = {"strategy": {"canary": {"trafficRouting": routing}}}
        rollout = create(tenant, reference("argoproj.io/v1alpha1", "Rollout", "pay") | {"spec": strategy})
        Controller(tenant.api, ROLLOUTS, "rollouts-controller").write(arena.address, {"spec": spec(60)})
        assert arena.deploy()["spec"] == spec(60)

        tenant.api.delete(rollout)
        wait_for(lambda: arena.live["spec"] == spec(100), "Git's weights")
        assert HELD not in annotations(arena.live)
        assert arena.deploy({"spec": spec(90)})["spec"] == spec(90)

    def test_a_name_is_not_a_pattern(self, tenant):
        arena = Arena(tenant, workload(), "flux")
        arena.deploy()
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "wi*"}
        hpa = reference("autoscaling/v2", "HorizontalPodAutoscaler", "all")
        create(tenant, hpa | {"spec": {"scaleTargetRef": target, "maxReplicas": 9}})
        assert arena.deploy({"spec": {"replicas": 3}})["spec"]["replicas"] == 3

    def test_a_finalizer_on_the_canary_causes_no_conflict(self, tenant, namespace):
        hooks = [{"name": "load", "url": "http://load.test/"}]
        canary = merged(CANARY, {"spec": {"analysis": {"webhooks": hooks}}})
        respelled = {"analysis": {"webhooks": [hooks[0] | {"type": "", "disableTLS": False}]}}
        bare, guarded = (Arena(each, canary, "helm-ssa") for each in (namespace, tenant))
        for arena in (bare, guarded):
            arena.deploy()
            change = {"metadata": {"finalizers": ["finalizer.flagger.app"]}, "spec": respelled}
            Flagger(arena.namespace.api).write(arena.address, change)
        with pytest.raises(Exception, match="conflict"):
            bare.deploy()
        assert guarded.deploy()["metadata"]["finalizers"] == ["finalizer.flagger.app"]
        more = {"spec": {"analysis": {"webhooks": hooks * 2}}}
        assert guarded.deploy(more)["spec"]["analysis"]["webhooks"] == hooks * 2


def test_a_replica_that_saw_no_deploy_hands_flaggers_count_back(release, tenant):
    release.install({"replicaCount": 1, "policy": {"presets": ["autoscaling", "flagger"]}})
    release.wait_until_called()
    arena, canary = parked(tenant, "helm-ssa")
    release.pods[0].kill()
    release.start()
    tenant.api.delete(canary)
    wait_for(lambda: count(arena) == 2, "Git's count")


def test_without_the_right_to_scale_no_count_is_held(release, tenant):
    release.install({"replicaCount": 1, "rbac": {"handBack": False}})
    release.wait_until_called()
    arena, _ = parked(tenant, "kapp")
    assert arena.held is None
    assert arena.deploy()["spec"]["replicas"] == 2


def test_an_outage_under_fail_blocks_no_finalizer_and_no_autoscaler(release, tenant):
    release.install({"replicaCount": 1})
    release.wait_until_called()
    arena, _ = parked(tenant, "flux")
    tenant.api.patch(arena.address, {"metadata": {"finalizers": ["example.com/wait"]}})
    release.pods[0].kill()
    with pytest.raises(Exception, match="failed calling webhook"):
        tenant.api.patch(arena.address, {"metadata": {"labels": {"a": "b"}}})
    Person(tenant.api).kubectl("scale", arena.address, {"spec": {"replicas": 4}})
    tenant.api.delete(arena.address)
    tenant.api.patch(arena.address, {"metadata": {"finalizers": None}})
    assert tenant.api.find(arena.address) is None


def test_a_policy_of_thousands_of_resources_registers(release, tenant):
    resources = [f"things{number}.a-group-with-a-long-name.example.com" for number in range(3000)]
    rule = {"name": "many", "resources": resources, "keep": ["spec.x"]}
    release.install({"replicaCount": 1, "policy": {"rules": [rule]}})
    release.wait_until_called()
    arena = Arena(tenant, reference("v1", "ConfigMap", "plain") | {"data": {"a": "1"}}, "kapp")
    arena.deploy()
    assert "kapp.k14s.io/app" in arena.patch({"metadata": {"labels": None}})["metadata"]["labels"]
