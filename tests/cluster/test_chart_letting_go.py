"""Holds that depend on other objects, on the installed chart and so with the rights that it grants."""

import json
from collections.abc import Iterator

import pytest

from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.controllers import Flagger
from tests.testbed.controllers.generic import Controller
from tests.testbed.deployers.base import checked
from tests.testbed.documents import Object, annotations, owners
from tests.testbed.fights import ack_service, flagger_service
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for

HELD = "fieldkeeper.io/held"
CANARIES = "canaries.flagger.app"
HPA = "system:serviceaccount:kube-system:horizontal-pod-autoscaler"
PRIMARY = {"app": "wiki-primary"}
CANARY = reference("flagger.app/v1beta1", "Canary", "wiki") | {
    "spec": {
        "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "wiki"},
        "service": {"port": 80},
    }
}


def service(selector: dict[str, str]) -> Object:
    spec = {"selector": selector, "ports": [{"name": "http", "port": 80}]}
    return reference("v1", "Service", "wiki") | {"spec": spec}


def helm_upgrade(tenant: Namespace, *manifests: Object, server_side: bool = True) -> None:
    """Helm 4, never forced, with a chart of these manifests."""
    chart = tenant.plane.directory / "charts" / tenant.name
    (chart / "templates").mkdir(parents=True, exist_ok=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")
    (chart / "templates" / "all.yaml").write_text("\n---\n".join(map(json.dumps, manifests)))
    flags = [f"--namespace={tenant.name}", *([] if server_side else ["--server-side=false"])]
    checked(tenant.plane.run("helm4", "upgrade", "--install", "app", chart, *flags))


def selector_in(tenant: Namespace) -> dict[str, str]:
    return tenant.api.get(tenant.place(service({})))["spec"]["selector"]


def hand_back_events(tenant: Namespace) -> list[Object]:
    return [
        event for event in tenant.api.items("v1", "Event", tenant.name) if event["reason"] == "HandedBack"
    ]


def start_canary(tenant: Namespace, selector: dict[str, str], server_side: bool = True) -> None:
    helm_upgrade(tenant, service(selector), CANARY, server_side=server_side)
    assert Flagger(tenant.api).reconcile(tenant.place(service({}))).after["spec"]["selector"] == PRIMARY


def wait_for_watch(release: Installation, resource: str) -> None:
    wait_for(lambda: release.metric("fieldkeeper_watch_up", resource=resource), f"a watch on {resource}")


class TestOnOneInstallation:
    @pytest.fixture(scope="class")
    @staticmethod
    def installed(chart_plane: ControlPlane) -> Iterator[Installation]:
        with Installation(chart_plane) as release:
            release.install({"policy": {"presets": ["ack", "autoscaling", "flagger"]}})
            release.wait_until_called()
            yield release

    @pytest.mark.parametrize("server_side", [True, False], ids=["server-side", "client-side"])
    @pytest.mark.parametrize(
        "last", [{"app": "wiki", "tier": "web"}, {"app": "pages"}], ids=["same-selector", "new-selector"]
    )
    def test_one_upgrade_that_drops_the_canary_hands_the_selector_back(
        self, installed: Installation, tenant: Namespace, server_side: bool, last: dict[str, str]
    ) -> None:
        first = {"app": "wiki", "tier": "web"}
        start_canary(tenant, first, server_side)
        helm_upgrade(tenant, service(first), CANARY, server_side=server_side)
        assert selector_in(tenant) == PRIMARY

        handed_back = installed.metric("fieldkeeper_fields_handed_back_total")
        helm_upgrade(tenant, service(last), server_side=server_side)
        wait_for(lambda: selector_in(tenant) == last, "Git's selector")
        (event,) = wait_for(lambda: hand_back_events(tenant), "an Event")
        assert event["involvedObject"]["name"] == "wiki" and "spec.selector" in event["message"]
        # Both replicas try, and one wins.
        assert installed.metric("fieldkeeper_fields_handed_back_total") == handed_back + 1
        stored = tenant.api.get(tenant.place(service({})))
        assert HELD not in annotations(stored)
        if server_side:
            assert owners(stored, "/spec/selector") == ["helm"]

        helm_upgrade(tenant, service({"app": "notes"}), server_side=server_side)
        assert selector_in(tenant) == {"app": "notes"}
        assert installed.metric("fieldkeeper_errors_total") == 0

    def test_a_default_upgrade_keeps_the_count_of_an_hpa(
        self, installed: Installation, tenant: Namespace
    ) -> None:
        def workload(image: str) -> Object:
            labels = {"app": "cart"}
            pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "cart", "image": image}]}}
            spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": pod}
            return reference("apps/v1", "Deployment", "cart", tenant.name) | {"spec": spec}

        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "cart"}
        hpa = reference("autoscaling/v2", "HorizontalPodAutoscaler", "cart")
        hpa["spec"] = {"scaleTargetRef": target, "maxReplicas": 9}
        old, new = workload("cart:1"), workload("cart:2")
        helm_upgrade(tenant, old, hpa)
        autoscaler = Controller(tenant.api, HPA, "kube-controller-manager", "scale")
        scaled = autoscaler.write(old, {"spec": {"replicas": 7}}).after

        helm_upgrade(tenant, old, hpa)
        assert tenant.api.get(old) == scaled
        helm_upgrade(tenant, new, hpa)
        spec = tenant.api.get(new)["spec"]
        assert (spec["replicas"], spec["template"]["spec"]["containers"][0]["image"]) == (7, "cart:2")

        helm_upgrade(tenant, new)
        helm_upgrade(tenant, new)
        assert tenant.api.get(new)["spec"]["replicas"] == 2

    def test_a_stale_ref_lands(self, installed: Installation, tenant: Namespace) -> None:
        group = target_group(tenant, "arn:aws:targetgroup/first")
        fight = ack_service(tenant, "flux")
        fight.round()
        wait_for_watch(installed, "targetgroups.elbv2.services.k8s.aws")
        assert fight.writes_in(2) == 0

        tenant.api.delete(group)
        target_group(tenant, "arn:aws:targetgroup/second")
        wait_for(lambda: fight.deployer.deploy(fight.manifest).wrote, "Git's Ref to land")
        assert fight.stored()["spec"]["loadBalancers"] == fight.manifest["spec"]["loadBalancers"]
        resolved = fight.controller.reconcile(fight.stored()).after
        assert resolved["spec"]["loadBalancers"][0]["targetGroupARN"] == "arn:aws:targetgroup/second"
        assert fight.writes_in(2) == 0


def target_group(tenant: Namespace, arn: str) -> Object:
    group = reference("elbv2.services.k8s.aws/v1alpha1", "TargetGroup", "blue")
    return tenant.create(group | {"spec": {"name": "blue"}, "status": {"ackResourceMetadata": {"arn": arn}}})


def test_a_canary_deleted_while_no_replica_ran(release: Installation, tenant: Namespace) -> None:
    """Under Ignore, a write that the replica made before it was ready would pass unreviewed."""
    release.install({"replicaCount": 1, "webhook": {"failurePolicy": "Ignore"}})
    release.wait_until_called()
    start_canary(tenant, {"app": "wiki"})
    release.pods[0].kill()
    tenant.api.delete(tenant.place(CANARY))

    release.start()
    wait_for(lambda: selector_in(tenant) == {"app": "wiki"}, "Git's selector")
    assert wait_for(lambda: hand_back_events(tenant), "an Event")
    assert HELD not in annotations(tenant.api.get(tenant.place(service({}))))
    helm_upgrade(tenant, service({"app": "notes"}))
    assert selector_in(tenant) == {"app": "notes"}


def test_a_hand_back_waits_where_the_webhook_is_off(release: Installation, tenant: Namespace) -> None:
    release.install({"replicaCount": 1})
    release.wait_until_called()
    other = Namespace(release.plane)
    ignored, served = sorted([tenant, other], key=lambda namespace: namespace.name)
    for namespace in (ignored, served):
        start_canary(namespace, {"app": "wiki"})
    release.pods[0].kill()
    release.api.patch(ignored.object, {"metadata": {"labels": {"fieldkeeper.io/ignore": "true"}}})
    for namespace in (ignored, served):
        release.api.delete(namespace.place(CANARY))

    # One list has both, the ignored one first.
    release.start()
    wait_for(lambda: selector_in(served) == {"app": "wiki"}, "Git's selector")
    assert selector_in(ignored) == PRIMARY
    release.api.patch(ignored.object, {"metadata": {"labels": None}})
    wait_for(lambda: selector_in(ignored) == {"app": "wiki"}, "Git's selector once the webhook is on")


def test_without_the_right_to_watch_holds_stay(release: Installation, tenant: Namespace) -> None:
    release.upgrade({"replicaCount": 1, "rbac": {"ackGroups": []}})
    role = release.api.get(reference("rbac.authorization.k8s.io/v1", "ClusterRole", "fieldkeeper"))
    release.api.patch(
        role, {"rules": [rule for rule in role["rules"] if "canaries" not in rule["resources"]]}
    )
    release.start()
    release.wait_until_called()
    group = target_group(tenant, "arn:aws:targetgroup/first")
    fights = [flagger_service(tenant, "flux"), ack_service(tenant, "flux")]
    for fight in fights:
        fight.round()

    tenant.api.delete(tenant.place(CANARY))
    tenant.api.patch(
        group, {"status": {"ackResourceMetadata": {"arn": "arn:aws:other"}}}, subresource="status"
    )
    wait_for(lambda: any(line.get("resource") == CANARIES for line in release.logs()), "the log line")
    for resource in (CANARIES, "targetgroups.elbv2.services.k8s.aws"):
        assert release.metric("fieldkeeper_watch_up", resource=resource) == 0
    assert [fight.deployer.deploy(fight.manifest).wrote for fight in fights] == [False, False]
    assert selector_in(tenant) == PRIMARY
    for resource in (CANARIES, "*.services.k8s.aws"):
        assert release.metric("fieldkeeper_conditions_unknown_total", resource=resource) > 0
