"""Histories of an autoscaler's count. Each must end with the chart as it does with no webhook."""

import time

import pytest

from tests.cluster.test_chart_unforced import HPA, installed_with
from tests.cluster.test_stranding import count, create, workload
from tests.testbed.api import reference
from tests.testbed.arena import Arena
from tests.testbed.controllers import Controller
from tests.testbed.processes import wait_for
from tests.testbed.stage import WATCH_DELAY

KEDA = "system:serviceaccount:keda:keda-operator"
VALUES = {"replicaCount": 1, "policy": {"presets": ["autoscaling"]}, "webhook": {"failurePolicy": "Ignore"}}


class Autoscaled(Arena):
    def __init__(self, tenant, deployer, replicas, keda=False, name="wiki"):
        super().__init__(tenant, workload(replicas, name), deployer)
        self.deploy({"spec": {"replicas": replicas}})
        spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}}
        if keda:
            self.autoscaler = create(
                tenant, reference("keda.sh/v1alpha1", "ScaledObject", name) | {"spec": spec}
            )
        else:
            hpa = reference("autoscaling/v2", "HorizontalPodAutoscaler", name)
            self.autoscaler = create(tenant, hpa | {"spec": spec | {"maxReplicas": 30}})
        self._user = (KEDA, "keda") if keda else (HPA, "kube-controller-manager")

    def scale(self, replicas):
        Controller(self.namespace.api, *self._user, "scale").write(
            self.address, {"spec": {"replicas": replicas}}
        )

    def commit(self, replicas):
        self.deploy({"spec": {"replicas": replicas}})

    def pause(self, key, value):
        annotations = {f"autoscaling.keda.sh/{key}": value}
        self.namespace.api.patch(self.autoscaler, {"metadata": {"annotations": annotations}})
        time.sleep(WATCH_DELAY * 3)

    def lose_metrics(self):
        condition = {"type": "ScalingActive", "status": "False", "lastTransitionTime": "2026-01-01T00:00:00Z"}
        status = {"conditions": [condition], "desiredReplicas": 0}
        self.namespace.api.patch(self.autoscaler, {"status": status}, subresource="status")

    def delete_autoscaler(self):
        self.namespace.api.delete(self.autoscaler)

    def reaches(self, replicas):
        wait_for(lambda: count(self) == replicas, f"a count of {replicas}")

    def stays_at(self, replicas):
        """A hand-back of the witness shows that the namespace has been looked through."""
        witness = Autoscaled(self.namespace, "flux", 2, name="witness")
        witness.scale(9)
        witness.commit(3)
        witness.delete_autoscaler()
        witness.reaches(3)
        time.sleep(0.5)
        assert count(self) == replicas


class Histories:
    def test_keda_scales_to_its_paused_count(self, tenant):
        app = Autoscaled(tenant, "helm-ssa", 2, keda=True)
        app.pause("paused-replicas", "0")
        app.scale(0)
        app.commit(10)
        assert count(app) == 10

    @pytest.mark.parametrize("deployer", ["helm3", "helm-ssa", "kapp"])
    def test_one_commit_sets_a_count_and_pauses_keda(self, tenant, deployer):
        app = Autoscaled(tenant, deployer, None, keda=True)
        app.scale(0)
        app.commit(5)
        app.pause("paused", "true")
        app.reaches(5)

    def test_the_hpa_stops_just_after_a_commit(self, tenant):
        app = Autoscaled(tenant, "kapp", 2)
        app.scale(3)
        app.commit(10)
        app.lose_metrics()
        app.reaches(10)

    def test_it_stops_after_it_has_scaled_again(self, tenant):
        app = Autoscaled(tenant, "kapp", 2)
        app.scale(3)
        app.commit(10)
        app.scale(20)
        app.lose_metrics()
        app.stays_at(20)

    def test_one_upgrade_swaps_the_hpa_for_one_replica(self, tenant):
        app = Autoscaled(tenant, "helm3", 3)
        app.scale(20)
        app.commit(1)
        app.delete_autoscaler()
        app.reaches(1)

    def test_a_count_of_one_that_git_has_dropped(self, tenant):
        app = Autoscaled(tenant, "helm3", 1)
        app.scale(20)
        app.commit(None)
        app.scale(21)
        app.delete_autoscaler()
        app.stays_at(21)


class TestWithNoWebhook(Histories):
    pass


class TestWithTheChart(Histories):
    installed = installed_with(VALUES)

    def test_a_deploy_that_sends_nothing_in_an_outage(self, installed, tenant):
        """It leaves the note of Git's count as it was. With no webhook, nothing would write either count."""
        adopting, dropping = (Autoscaled(tenant, "flux", 2, name=name) for name in ("adopting", "dropping"))
        for app in (adopting, dropping):
            app.scale(20)
        installed.pods[0].kill()
        adopting.commit(20)
        adopting.delete_autoscaler()
        dropping.commit(None)
        installed.start()
        installed.wait_until_called(workload() | {"metadata": {"name": "probe", "namespace": "default"}})
        dropping.delete_autoscaler()
        adopting.stays_at(20)
        assert count(dropping) == 20
