"""`webhook.verifyMerges` on the installed chart, and so with the rights that it grants."""

import threading
from collections.abc import Iterator
from contextlib import closing

import pytest

from tests.cluster.test_chart_letting_go import helm_upgrade, selector_in, service, start_canary
from tests.testbed import crds
from tests.testbed.api import ApiError, reference
from tests.testbed.arena import OPERATOR, Arena
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object, merged
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from webhook.cluster.client import ApiError as Refused
from webhook.cluster.client import Client

GROUP = "verify.example.com"
SHAPE = {"low": "integer", "high": "integer", "note": "string"}
RULES = [
    {"name": "low", "resources": [f"ranges.{GROUP}"], "keep": ["spec.low"], "of": "operator"},
    {"name": "pattern", "resources": ["*.example.com"], "keep": ["spec.replicas"], "of": "operator"},
    {"name": "data", "resources": ["secrets", "configmaps"], "keep": ["data.*"], "of": "operator"},
]
POLICY = {"presets": ["flagger"], "writers": {"operator": {"users": [OPERATOR]}}, "rules": RULES}
RANGE = reference(f"{GROUP}/v1", "Range", "wiki") | {"spec": {"low": 1, "high": 10}}
VERIFIED = "fieldkeeper_merges_verified_total"


@pytest.fixture(scope="module")
def installed(chart_plane: ControlPlane) -> Iterator[Installation]:
    definition = crds.definition(GROUP, "v1", "Range", "ranges", SHAPE)
    spec = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec["x-kubernetes-validations"] = [{"rule": "self.low <= self.high", "message": "low is above high"}]
    crds.install(chart_plane.api, [definition])
    with Installation(chart_plane) as release:
        release.install({"replicaCount": 1, "policy": POLICY, "webhook": {"verifyMerges": True}})
        release.wait_until_called()
        yield release
    chart_plane.api.delete(definition)


def held(tenant: Namespace, deployer: str = "flux", git: Object = RANGE) -> Arena:
    arena = Arena(tenant, git, deployer)
    arena.deploy()
    arena.patch({"spec": {"low": 8}})
    assert arena.held
    return arena


@pytest.mark.parametrize("deployer", ["flux", "kapp", "kubectl"])
def test_an_invalid_merge_gives_way(installed: Installation, tenant: Namespace, deployer: str) -> None:
    arena, before = held(tenant, deployer), installed.metric(VERIFIED)
    arena.assert_at_peace()
    assert installed.metric(VERIFIED) == before, "a pure revert is not tried"

    assert arena.deploy({"spec": {"high": 9}})["spec"] == {"low": 8, "high": 9}
    git = merged(arena.git, {"spec": {"high": 5}})
    if deployer == "flux":
        assert arena.deployer.drift(git)["spec"] == {"low": 1, "high": 5}, "a dry run gets the same answer"
    outcome = arena.deployer.deploy(git)
    assert outcome.after["spec"] == {"low": 1, "high": 5} and not arena.held
    assert deployer == "kapp" or "would refuse the merged object" in str(outcome.warnings)
    assert "fieldkeeper-trial" not in str(outcome.after)


@pytest.mark.parametrize("size", [100_000, 600_000])
def test_a_large_object_does_not_wait_for_itself(
    installed: Installation, tenant: Namespace, size: int
) -> None:
    arena = held(tenant, "helm-controller", merged(RANGE, {"spec": {"note": "x" * size}}))
    assert arena.deploy({"spec": {"high": 5}})["spec"]["low"] == 1


def test_a_write_that_is_invalid_anyway_gets_its_own_refusal(
    installed: Installation, tenant: Namespace
) -> None:
    arena = held(tenant, "helm-controller")
    with pytest.raises(ApiError, match=r"422: .*low is above high"):
        arena.deploy({"spec": {"high": 0}})
    assert arena.deploy({"spec": {"high": 10}})["spec"]["low"] == 8
    assert "HoldEnded" not in str(tenant.api.items("v1", "Event", tenant.name))


def test_a_write_that_races_with_status_is_not_refused(installed: Installation, tenant: Namespace) -> None:
    arena, done = held(tenant, "helm-controller"), threading.Event()

    def report() -> None:
        count = 0
        while not done.wait(0.05):
            tenant.api.patch(arena.address, {"status": {"count": (count := count + 1)}}, subresource="status")

    reporter = threading.Thread(target=report)
    reporter.start()
    try:
        for _ in range(8):
            assert arena.deploy({"spec": {"high": 9}})["spec"]["low"] == 8
            assert arena.deploy({"spec": {"high": 5}})["spec"]["low"] == 1
            arena.deploy({"spec": {"high": 10}})
            arena.patch({"spec": {"low": 8}})
    finally:
        done.set()
        reporter.join()


def test_admission_policies(installed: Installation, tenant: Namespace) -> None:
    """One that dislikes the merge ends the hold. One that dislikes fieldkeeper's account does not."""
    arena = held(tenant, "helm-controller")
    ours = f"request.userInfo.username.endsWith('{installed.namespace}:fieldkeeper')"
    checks = ["object.spec.low != object.spec.high", f"!{ours} || object.spec.high < 20"]
    rule = {"apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["ranges"], "operations": ["UPDATE"]}
    version = "admissionregistration.k8s.io/v1"
    policy = reference(version, "ValidatingAdmissionPolicy", tenant.name)
    policy["spec"] = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": check} for check in checks],
    }
    binding = reference(version, "ValidatingAdmissionPolicyBinding", tenant.name)
    binding["spec"] = {"policyName": tenant.name, "validationActions": ["Deny"]}

    def is_enforced() -> bool:
        try:
            arena.patch({"spec": {"low": 10}}, dry_run=True)
        except ApiError:
            return True
        return False

    made = [tenant.api.create(each).object for each in (policy, binding)]
    try:
        wait_for(is_enforced, "the admission policy")
        assert arena.deploy({"spec": {"high": 30}})["spec"] == {"low": 8, "high": 30}
        assert arena.deploy({"spec": {"high": 8}})["spec"] == {"low": 1, "high": 8}
    finally:
        for each in made:
            tenant.api.delete(each)


def test_without_the_right_the_merge_stands(installed: Installation, tenant: Namespace) -> None:
    arena = Arena(tenant, reference("example.com/v1", "Widget", "wiki") | {"spec": {"replicas": 1}})
    arena.deploy()
    arena.patch({"spec": {"replicas": 3}})
    assert arena.deploy({"spec": {"colour": "red"}})["spec"]["replicas"] == 3
    assert installed.metric(VERIFIED, result="forbidden")


def test_a_secret_is_not_tried(installed: Installation, tenant: Namespace) -> None:
    arena = Arena(tenant, reference("v1", "Secret", "wiki") | {"data": {"a": "YQ=="}})
    arena.deploy()
    arena.patch({"data": {"a": "Yg=="}})
    before = installed.metric(VERIFIED)
    assert arena.deploy({"data": {"b": "Yw=="}})["data"] == {"a": "Yg==", "b": "Yw=="}
    assert installed.metric(VERIFIED) == before


def test_the_right_is_confined_to_dry_runs(installed: Installation, tenant: Namespace) -> None:
    account = Client.from_kubeconfig(str(tenant.plane.kubeconfig_for(installed.namespace, "fieldkeeper")))
    with closing(Namespace(tenant.plane)) as other:
        for obj in (RANGE, reference("v1", "ConfigMap", "fieldkeeper-last-good")):
            stored = other.create(obj)
            with pytest.raises(Refused, match="only as a dry run"):
                account.update(other.api.path(stored), stored)
    with pytest.raises(Refused, match="only as a dry run"):
        account.update(tenant.api.path(installed.policy_map), tenant.api.get(installed.policy_map))


def test_its_real_writes_go_on(installed: Installation, tenant: Namespace) -> None:
    start_canary(tenant, {"app": "wiki"})
    helm_upgrade(tenant, service({"app": "wiki"}))
    wait_for(lambda: selector_in(tenant) == {"app": "wiki"}, "the hand-back")

    installed.write_policy(POLICY | {"description": "edited"})
    last_good = installed.reference("ConfigMap", "fieldkeeper-last-good")
    wait_for(lambda: "edited" in str(tenant.api.get(last_good)["data"]), "the policy to be saved")
