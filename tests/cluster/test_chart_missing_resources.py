"""A resource that is gone has no objects, on the installed chart and so with the rights that it grants."""

import json
from collections.abc import Iterator

import pytest

from tests.cluster.test_chart_letting_go import (
    CANARIES,
    HELD,
    PRIMARY,
    hand_back_events,
    selector_in,
    service,
    target_group,
    wait_for_watch,
)
from tests.testbed import crds
from tests.testbed.api import Api, reference
from tests.testbed.command import data, fieldkeeper
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object, annotations
from tests.testbed.fights import ack_service, flagger_service
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for

TARGET_GROUPS = "targetgroups.elbv2.services.k8s.aws"


def stand_in(name: str) -> Object:
    return next(crd for crd in crds.stand_ins() if crd["metadata"]["name"] == name)


def remove(api: Api, name: str) -> None:
    api.delete(stand_in(name))
    wait_for(lambda: api.find(stand_in(name)) is None, f"{name} to go", 90)


@pytest.fixture(autouse=True)
def definitions_put_back(chart_plane: ControlPlane) -> Iterator[None]:
    yield
    definitions = map(stand_in, (CANARIES, TARGET_GROUPS))
    crds.install(chart_plane.api, [crd for crd in definitions if not chart_plane.api.find(crd)])


def findings(release: Installation) -> dict[str, str]:
    found = json.loads(fieldkeeper("doctor", "-o", "json", plane=release.plane).stdout)
    return {each["check"]: each["finding"] for each in found if each["status"] != "ok"}


def assert_handed_back(tenant: Namespace, manifest: Object) -> None:
    wait_for(lambda: selector_in(tenant) == manifest["spec"]["selector"], "Git's selector")
    assert wait_for(lambda: hand_back_events(tenant), "an Event")
    assert "spec.selector" not in annotations(tenant.api.get(tenant.place(service({})))).get(HELD, "")


def test_the_crd_goes_and_comes_back(release: Installation, tenant: Namespace) -> None:
    release.install({"replicaCount": 1})
    release.wait_until_called()
    fight = flagger_service(tenant, "flux")
    fight.round()
    assert selector_in(tenant) == PRIMARY
    remove(release.api, CANARIES)
    assert_handed_back(tenant, fight.manifest)
    # The registration's rules follow the API groups, which a replica looks up every few seconds.
    wait_for(lambda: not findings(release), "doctor to find nothing")
    wait_for_watch(release, CANARIES)

    crds.install(release.api, [stand_in(CANARIES)])
    again = flagger_service(Namespace(release.plane), "flux")
    again.round()
    assert again.writes_in(2) == 0
    assert release.metric("fieldkeeper_errors_total") == 0


def test_the_crd_goes_while_no_replica_runs(release: Installation, tenant: Namespace) -> None:
    release.install({"replicaCount": 1, "webhook": {"failurePolicy": "Ignore"}})
    release.wait_until_called()
    fight = flagger_service(tenant, "flux")
    fight.round()
    release.pods[0].kill()
    remove(release.api, CANARIES)
    explained = data(fieldkeeper("explain", "svc/wiki", "-n", tenant.name, "-o", "json", plane=release.plane))
    assert {"rule": "flagger/selector", "reason": "its condition is not met"} in explained["idleRules"]
    assert selector_in(tenant) == PRIMARY

    release.start()
    assert_handed_back(tenant, fight.manifest)
    assert release.metric("fieldkeeper_watch_up", resource=CANARIES) == 1
    assert release.metric("fieldkeeper_conditions_unknown_total") == 0


def test_without_the_right_to_list_crds_holds_stay(release: Installation, tenant: Namespace) -> None:
    release.install({"replicaCount": 1})
    release.wait_until_called()
    fight = flagger_service(tenant, "flux")
    fight.round()
    release.pods[0].kill()
    role = release.api.get(reference("rbac.authorization.k8s.io/v1", "ClusterRole", "fieldkeeper"))
    rules = [rule for rule in role["rules"] if "customresourcedefinitions" not in rule["resources"]]
    release.api.patch(role, {"rules": rules})
    remove(release.api, CANARIES)

    release.start()
    release.wait_until_called()
    assert "customresourcedefinitions" in findings(release)["watches"]
    assert not fight.deployer.deploy(fight.manifest).wrote
    assert release.metric("fieldkeeper_watch_up", resource=CANARIES) == 0
    assert release.metric("fieldkeeper_errors_total") == 0
    release.api.patch(role, {"rules": role["rules"]})
    assert_handed_back(tenant, fight.manifest)


def test_other_kinds_that_are_gone(release: Installation, tenant: Namespace) -> None:
    """The target of a reference, the resource of a hand-back, and a condition's that never was."""
    rule = {"name": "size", "resources": ["gears.example.com"], "keep": ["spec.size"], "of": "flagger"}
    rule |= {"handBack": True, "while": {"exists": "tunres.example.com", "name": "spec.gear"}}
    release.install({"replicaCount": 1, "policy": {"presets": ["ack"], "rules": [rule]}})
    target_group(tenant, "arn:aws:targetgroup/first")
    fight = ack_service(tenant, "flux")
    release.wait_until_called(tenant.place(fight.manifest | {"metadata": {"name": "probe"}}))
    fight.round()
    wait_for_watch(release, TARGET_GROUPS)
    remove(release.api, TARGET_GROUPS)
    wait_for(lambda: not release.metric("fieldkeeper_watch_up", resource=TARGET_GROUPS), "the watch to end")

    def is_answered() -> bool:
        before = release.metric("fieldkeeper_conditions_unknown_total")
        fight.deployer.deploy(fight.manifest)
        return release.metric("fieldkeeper_conditions_unknown_total") == before

    def balancers() -> list[Object]:
        return fight.deployer.deploy(fight.manifest).after["spec"]["loadBalancers"]

    wait_for(is_answered, "the target to count as missing")
    assert balancers() == fight.manifest["spec"]["loadBalancers"]
    assert release.metric("fieldkeeper_errors_total") == 0
    assert "the cluster has no tunres.example.com" in findings(release)["rules"]

    crds.install(release.api, [stand_in(TARGET_GROUPS)])
    target_group(tenant, "arn:aws:targetgroup/second")

    def is_watched() -> float:
        fight.round()  # A kind is looked for only when a Ref asks for it.
        return release.metric("fieldkeeper_watch_up", resource=TARGET_GROUPS)

    wait_for(is_watched, "the watch to start again", 90)
    fight.round()
    assert balancers()[0]["targetGroupARN"] == "arn:aws:targetgroup/second"
