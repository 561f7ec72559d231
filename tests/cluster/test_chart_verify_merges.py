"""No write is refused because of a kept field, on the chart with no value set but its presets and rules."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.cluster.test_chart_letting_go import CANARY, HPA, helm_upgrade, selector_in, service, start_canary
from tests.testbed import crds
from tests.testbed.admission import admission_policy, validating_webhook
from tests.testbed.api import ApiError, reference
from tests.testbed.arena import OPERATOR, Arena
from tests.testbed.command import fieldkeeper
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object, merged
from tests.testbed.fights import ack_service
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from webhook.cluster.client import ApiError as Refused
from webhook.cluster.client import Client

GROUP, UNNAMED = "verify.example.com", "unnamed.example.com"
RANGES, SPANS = f"ranges.{GROUP}", f"spans.{GROUP}"
"""Only the first has a rule in its CRD."""
FLAGGER = "system:serviceaccount:flagger-system:flagger"
SHAPE = {"low": "integer", "high": "integer", "size": "integer", "note": "string"}
KEEP = {"keep": ["spec.low", "spec.size"], "of": "operator"}
RULES = [
    {"name": "low", "resources": [RANGES, SPANS], **KEEP},
    {"name": "pattern", "resources": [f"*.{UNNAMED}"], **KEEP},
    {"name": "data", "resources": ["secrets", "configmaps"], "keep": ["data.*"], "of": "operator"},
    {
        "name": "port",
        "resources": ["NetworkPolicy"],
        "keep": ["spec.ingress[*].ports[protocol].port"],
        "of": "operator",
    },
]
PRESETS = ["ack", "flagger", "kapp", "autoscaling"]
POLICY = {"presets": PRESETS, "writers": {"operator": {"users": [OPERATOR]}}, "rules": RULES}
RANGE = reference(f"{GROUP}/v1", "Range", "wiki") | {"spec": {"low": 1, "high": 10, "size": 1}}
SPAN, UNNAMED_RANGE = RANGE | {"kind": "Span"}, RANGE | {"apiVersion": f"{UNNAMED}/v1"}
DEPLOYMENT = reference("apps/v1", "Deployment", "wiki") | {
    "spec": {
        "replicas": 3,
        "selector": {"matchLabels": {"app": "wiki"}},
        "template": {
            "metadata": {"labels": {"app": "wiki"}},
            "spec": {"containers": [{"name": "app", "image": "wiki:1"}]},
        },
    }
}
VERIFIED = "fieldkeeper_merges_verified_total"


def with_rule(definition: Object, rule: str = "self.low <= self.high") -> Object:
    spec = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec["x-kubernetes-validations"] = [{"rule": rule, "message": "low is above high"}]
    return definition


@pytest.fixture(scope="module")
def installed(chart_plane: ControlPlane) -> Iterator[Installation]:
    definitions = [
        with_rule(crds.definition(group, "v1", "Range", "ranges", SHAPE)) for group in (GROUP, UNNAMED)
    ]
    definitions += [crds.definition(group, "v1", "Span", "spans", SHAPE) for group in (GROUP, UNNAMED)]
    crds.install(chart_plane.api, definitions)
    with Installation(chart_plane) as release:
        del (values := dict(release.values))["webhook"]
        release.values = values
        release.install({"replicaCount": 1, "policy": POLICY})
        release.wait_until_called()
        yield release
    for definition in definitions:
        chart_plane.api.delete(definition)


def held(tenant: Namespace, deployer: str = "flux", git: Object = RANGE) -> Arena:
    arena = Arena(tenant, git, deployer)
    arena.deploy()
    arena.patch({"spec": {"low": 8, "size": 7}})
    assert arena.held
    return arena


def assert_told(arena: Arena, change: Object, *words: str) -> Object:
    """Deploys, and finds the words in one warning and in one Event."""
    arena.git = merged(arena.git, change)
    outcome = arena.deployer.deploy(arena.git)
    assert any(all(word in warning for word in words) for warning in outcome.warnings), outcome.warnings

    def announced() -> list[str]:
        events = arena.namespace.api.items("v1", "Event", arena.namespace.name)
        return [each["type"] for each in events if all(word in each["message"] for word in words)]

    assert wait_for(announced, "the Event") == ["Warning"]
    return outcome.after


def once_watched(condition: Callable[[], object]) -> None:
    wait_for(condition, "the webhook to keep the count")


def test_a_policy_refuses_an_autoscalers_count(installed: Installation, tenant: Namespace) -> None:
    autoscaler = reference("autoscaling/v2", "HorizontalPodAutoscaler", "wiki")
    tenant.create(autoscaler | {"spec": {"scaleTargetRef": CANARY["spec"]["targetRef"], "maxReplicas": 9}})
    arena = Arena(tenant, DEPLOYMENT)
    arena.deploy()

    def scaled_to(count: int) -> bool:
        arena.patch({"spec": {"replicas": count}}, HPA, "kube-controller-manager", subresource="scale")
        return arena.deploy()["spec"]["replicas"] == count

    once_watched(lambda: scaled_to(8))
    with admission_policy(tenant.api, tenant.name, "deployments.apps", "object.spec.replicas <= 5") as name:
        after = assert_told(arena, {}, "spec.replicas", f"ValidatingAdmissionPolicy '{name}'")
        assert after["spec"]["replicas"] == 3
        assert scaled_to(5) and not scaled_to(6)


def test_a_policy_exempts_only_flagger(installed: Installation, tenant: Namespace) -> None:
    tenant.create(CANARY)
    arena = Arena(tenant, DEPLOYMENT)
    arena.deploy()
    once_watched(
        lambda: (
            arena.patch({"spec": {"replicas": 0}}, FLAGGER, "flagger")
            and not arena.deploy()["spec"]["replicas"]
        )
    )
    check = f"object.spec.replicas >= 2 || request.userInfo.username == '{FLAGGER}'"
    image = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "wiki:2"}]}}}}
    with admission_policy(tenant.api, tenant.name, "deployments.apps", check) as name:
        after = assert_told(arena, image, "spec.replicas", name)
    assert after["spec"]["replicas"] == 3 and "wiki:2" in str(after["spec"])


@pytest.mark.parametrize("deployer", ["flux", "kapp", "kubectl"])
@pytest.mark.parametrize("git", [RANGE, UNNAMED_RANGE], ids=["tried", "no right to try"])
def test_a_crd_refuses_the_merge(
    installed: Installation, tenant: Namespace, git: Object, deployer: str
) -> None:
    arena = held(tenant, deployer, git)
    arena.assert_at_peace()
    assert arena.deploy({"spec": {"note": "a"}})["spec"] == {"low": 8, "high": 10, "size": 7, "note": "a"}
    wanted = {"low": 1, "high": 5, "size": 7, "note": "a"}
    if deployer == "flux":
        assert arena.deployer.drift(merged(arena.git, {"spec": {"high": 5}}))["spec"] == {"low": 1, "high": 5}
        why = "the validation of spec would refuse" if git is RANGE else "no right"
        after = assert_told(arena, {"spec": {"high": 5}}, "no longer holding spec.low", why)
    else:
        after = arena.deploy({"spec": {"high": 5}})
    assert after["spec"] == wanted and "spec.low" not in arena.held and "spec.size" in arena.held
    assert "fieldkeeper-trial" not in str(after)
    arena.assert_at_peace()


def test_only_the_writer_hears_the_refusals_own_words(installed: Installation, tenant: Namespace) -> None:
    arena = held(tenant)
    assert "low is above high" in str(arena.deployer.deploy(merged(RANGE, {"spec": {"high": 5}})).warnings)
    events = wait_for(lambda: tenant.api.items("v1", "Event", tenant.name), "the Event")
    assert "low is above high" not in str([events, installed.logs()])


def test_a_rule_that_a_crd_gains_counts_at_once(installed: Installation, tenant: Namespace) -> None:
    arena = held(tenant, git=UNNAMED_RANGE | {"kind": "Span"})
    assert arena.deploy({"spec": {"high": 9}})["spec"]["low"] == 8
    definition = with_rule(crds.definition(UNNAMED, "v1", "Span", "spans", SHAPE))
    tenant.api.patch(definition, {"spec": definition["spec"]})
    assert arena.deploy({"spec": {"high": 5}})["spec"] == {"low": 1, "high": 5, "size": 7}
    doctor = fieldkeeper("doctor", "-n", tenant.name, "-o", "json", plane=tenant.plane)
    assert f"may not try merges on spans.{UNNAMED}" in doctor.stdout


@pytest.mark.parametrize("seconds", [0, 1.7, 2.5])
def test_a_validating_webhook_refuses_the_merge(installed: Installation, tenant: Namespace, seconds) -> None:
    def allows(asked: Object) -> bool:
        time.sleep(seconds)
        return asked["object"]["spec"]["low"] <= asked["object"]["spec"]["high"]

    arena = held(tenant, "helm-controller", SPAN)
    with validating_webhook(tenant, SPANS, allows) as name:
        why = {0: [f'admission webhook "{name}"'], 2.5: ["could not be tried"]}.get(seconds, [])
        after = assert_told(arena, {"spec": {"high": 5}}, "no longer holding spec.low", *why)
    assert (after["spec"]["low"], after["spec"]["high"]) == (1, 5)


def test_a_range_of_ports_ends_below_the_kept_one(installed: Installation, tenant: Namespace) -> None:
    def ports(first: int, last: int) -> Object:
        peers = [{"podSelector": {"matchLabels": {"app": "shop"}}}]
        return {
            "spec": {
                "ingress": [{"from": peers, "ports": [{"protocol": "TCP", "port": first, "endPort": last}]}]
            }
        }

    arena = Arena(tenant, reference("networking.k8s.io/v1", "NetworkPolicy", "wiki") | ports(1000, 9000))
    arena.deploy()
    arena.patch(ports(8000, 9000))
    assert arena.deploy(ports(1000, 8500))["spec"]["ingress"] == ports(8000, 8500)["spec"]["ingress"]
    after = assert_told(arena, ports(1000, 2000), "].port of operator", "endPort would refuse")
    assert after["spec"]["ingress"] == ports(1000, 2000)["spec"]["ingress"]


def test_an_ack_resource_is_tried(installed: Installation, tenant: Namespace) -> None:
    fight = ack_service(tenant, "flux")
    fight.round()
    assert not fight.writes_in(1)
    check = "!has(object.spec.taskDefinition) || request.userInfo.username.contains(':ack-')"
    with admission_policy(tenant.api, tenant.name, "services.ecs.services.k8s.aws", check):
        spec = fight.deployer.deploy(fight.manifest).after["spec"]
    assert "taskDefinitionRef" in spec and "taskDefinition" not in spec
    assert "targetGroupARN" in spec["loadBalancers"][0]


def test_sixteen_deployers_wait_for_no_trial(installed: Installation, tenant: Namespace) -> None:
    """A review that passed its timeout would let its revert through."""
    names = [{"metadata": {"name": f"wiki-{number}"}} for number in range(16)]
    arenas = [held(tenant, "helm-controller", merged(SPAN, name)) for name in names]
    before, done = installed.metric(VERIFIED, result="unknown"), threading.Event()

    def allows(asked: Object) -> bool:
        return not asked["userInfo"]["username"].endswith(":fieldkeeper") or done.wait(60)

    with validating_webhook(tenant, SPANS, allows), ThreadPoolExecutor(16) as pool:
        try:
            assert [after["spec"]["low"] for after in pool.map(Arena.deploy, arenas)] == [8] * 16
        finally:
            done.set()
    assert installed.metric(VERIFIED, result="unknown") == before + 16


def counted(plane: ControlPlane, metric: str, label: str) -> float:
    lines = re.findall(rf"^{metric}{{.*{label}.*}} (\S+)$", plane.api.http.get("/metrics").text, re.MULTILINE)
    return sum(map(float, lines))


def test_a_trial_has_its_own_queue_and_does_not_come_back(installed: Installation, tenant: Namespace) -> None:
    def counts() -> list[float]:
        calls = counted(tenant.plane, "apiserver_admission_webhook_request_total", "named.fieldkeeper.io")
        level = 'priority_level="fieldkeeper-verify"'
        queued = counted(tenant.plane, "apiserver_flowcontrol_dispatched_requests_total", level)
        return [calls, installed.metric(VERIFIED, result="valid"), queued]

    arena, before = held(tenant), counts()
    assert not arena.deployer.drift(arena.git)
    calls, tried, queued = (now - then for now, then in zip(counts(), before, strict=True))
    assert (calls, tried) == (1, 1) and queued >= 1


@pytest.mark.parametrize("size", [100_000, 600_000])
def test_a_large_object_does_not_wait_for_itself(
    installed: Installation, tenant: Namespace, size: int
) -> None:
    arena = held(tenant, "helm-controller", merged(RANGE, {"spec": {"note": "x" * size}}))
    assert_told(arena, {"spec": {"high": 5}}, "spec.low", "would refuse")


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
        while not done.wait(0.1):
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


def test_a_policy_that_refuses_every_trial_shows_nothing(installed: Installation, tenant: Namespace) -> None:
    arena = held(tenant, "helm-controller", SPAN)
    checks = ["!request.userInfo.username.endsWith(':fieldkeeper')", "object.spec.low <= object.spec.high"]
    with admission_policy(tenant.api, tenant.name, SPANS, *checks) as name:
        assert arena.deploy({"metadata": {"labels": {"a": "b"}}})["spec"]["low"] == 8
        assert assert_told(arena, {"spec": {"high": 5}}, "spec.low", name)["spec"]["low"] == 1


def test_a_secret_is_not_tried(installed: Installation, tenant: Namespace) -> None:
    arena = Arena(tenant, reference("v1", "Secret", "wiki") | {"data": {"a": "YQ=="}})
    arena.deploy()
    arena.patch({"data": {"a": "Yg=="}})
    before = installed.metric(VERIFIED)
    assert arena.deploy({"data": {"b": "Yw=="}})["data"] == {"a": "Yg==", "b": "Yw=="}
    assert installed.metric(VERIFIED) == before


def test_the_right_is_confined_to_dry_runs(installed: Installation, tenant: Namespace) -> None:
    account = Client.from_kubeconfig(str(tenant.plane.kubeconfig_for(installed.namespace, "fieldkeeper")))
    ack = ack_service(tenant, "flux").manifest
    with closing(Namespace(tenant.plane)) as other:
        for obj in (RANGE, DEPLOYMENT, ack, reference("v1", "ConfigMap", "fieldkeeper-last-good")):
            stored = other.create(obj)
            for path in [other.api.path(stored) + end for end in ("", "/status")][: 1 + (obj is ack)]:
                with pytest.raises(Refused, match="only as a dry run"):
                    account.update(path, stored)
    with pytest.raises(Refused, match="only as a dry run"):
        account.update(tenant.api.path(installed.policy_map), tenant.api.get(installed.policy_map))


def test_its_real_writes_go_on(installed: Installation, tenant: Namespace) -> None:
    start_canary(tenant, {"app": "wiki"})
    helm_upgrade(tenant, service({"app": "wiki"}))
    wait_for(lambda: selector_in(tenant) == {"app": "wiki"}, "the hand-back")

    installed.write_policy(POLICY | {"description": "edited"})
    last_good = installed.reference("ConfigMap", "fieldkeeper-last-good")
    wait_for(lambda: "edited" in str(tenant.api.get(last_good)["data"]), "the policy to be saved")
