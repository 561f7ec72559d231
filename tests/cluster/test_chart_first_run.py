"""The chart on imitations of managed clusters, and what it says when it does nothing."""

import json
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest
import yaml

from tests.cli.test_fights import running
from tests.cluster.test_chart_policy import TUNER, TUNER_POLICY
from tests.testbed.api import ApiError, reference
from tests.testbed.arena import Arena
from tests.testbed.command import data, fieldkeeper, succeeded
from tests.testbed.controllers import Flagger
from tests.testbed.deployers import DeployError
from tests.testbed.documents import annotations
from tests.testbed.fights import flagger_service
from tests.testbed.processes import wait_for

ADMISSION = "admissionregistration.k8s.io/v1"


def doctor(release):
    findings = json.loads(fieldkeeper("doctor", "-o", "json", plane=release.plane).stdout)
    return "\n".join(f"{each['finding']}; {each['fix']}" for each in findings if each["status"] != "ok")


def aks_enforcer(release):
    configuration = release.api.get(release.registration)
    if annotations(configuration).get("admissions.enforcer/disabled") != "true":
        for entry in configuration["webhooks"]:
            own = {"key": "control-plane", "operator": "NotIn", "values": ["true"]}
            entry["namespaceSelector"].setdefault("matchExpressions", []).append(own)
        release.api.update(configuration, manager="admissionsenforcer")


def test_aks_leaves_the_configuration_alone(release):
    release.upgrade()
    aks_enforcer(release)
    release.upgrade({"webhook": {"annotations": {"admissions.enforcer/disabled": "false"}}})
    aks_enforcer(release)
    with pytest.raises(DeployError, match="admissionsenforcer"):
        release.upgrade({"webhook": {"annotations": None}})
    release.upgrade({}, "--force-conflicts")
    aks_enforcer(release)
    release.upgrade()


@pytest.fixture
def autopilot(release):
    """Refuses a rule for every resource of every group, and one for nodes and the like."""
    banned = "['nodes', 'persistentvolumes', 'certificatesigningrequests', 'tokenreviews']"
    bad = f"('*' in r.apiGroups && '*' in r.resources) || r.resources.exists(x, x in {banned})"
    allowed = f"object == null || !object.webhooks.exists(w, has(w.rules) && w.rules.exists(r, {bad}))"
    rule = {"apiGroups": [ADMISSION.partition("/")[0]], "apiVersions": ["*"], "operations": ["*"]}
    policy = reference(ADMISSION, "ValidatingAdmissionPolicy", "warden")
    policy["spec"] = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["mutatingwebhookconfigurations"]}]},
        "validations": [{"expression": allowed, "message": "Warden rejected the rule"}],
    }
    binding = reference(ADMISSION, "ValidatingAdmissionPolicyBinding", "warden")
    binding["spec"] = {"policyName": "warden", "validationActions": ["Deny"]}
    entry = {"name": "all.example.com", "clientConfig": {"url": "https://127.0.0.1:1"}, "sideEffects": "None"}
    entry |= {"admissionReviewVersions": ["v1"], "rules": [rule | {"apiGroups": ["*"], "resources": ["*"]}]}

    def refuses():
        try:
            release.api.create(release.registration | {"webhooks": [entry]}, dry_run=True)
        except ApiError as error:
            return "Warden" in str(error)

    with ExitStack() as cleanup:
        for obj in (policy, binding):
            cleanup.callback(release.api.delete, release.api.create(obj).object)
        wait_for(refuses, "the imitation to act")
        yield


def test_autopilot_takes_the_defaults_and_a_refusal_is_named(release, tenant, autopilot):
    nodes = {"name": "zone", "resources": ["nodes"], "keep": ["metadata.labels.zone"]}
    release.upgrade({"replicaCount": 1, "policy": {"rules": [nodes]}})
    (pod,) = release.start(wait=False)
    wait_for(lambda: "Warden rejected" in str(release.logs()), "the log to name the refusal")
    wait_for(release.trusted, "the CA to be registered without the rules")
    assert "Warden rejected" in pod.answer("/readyz") and "caBundle" not in pod.answer("/readyz")
    found = doctor(release)
    assert "Warden rejected" in found and "caBundle is empty" not in found

    release.upgrade({"policy": {"rules": []}})
    pod.wait_until_ready()
    release.wait_until_called()
    arena = Arena(tenant, reference("v1", "ConfigMap", "settings"), "kapp")
    labelled = arena.deploy()["metadata"]["labels"]
    assert arena.patch({"metadata": {"labels": None}})["metadata"]["labels"] == labelled


def test_helm_test_and_the_metric_show_a_webhook_out_of_reach(release):
    release.install({"replicaCount": 1, "webhook": {"failurePolicy": "Ignore"}})
    # So an upgrade leaves an entry that it adds.
    stored = release.api.get(release.registration)
    del stored["webhooks"][-1]["clientConfig"]["caBundle"]
    release.api.update(stored)
    assert "its policy of" in release.test()
    wait_for(lambda: release.metric("fieldkeeper_reachable") == 1, "a round trip")
    release.cut_off()
    assert "does not reach the webhook" in release.test(passes=False)
    wait_for(lambda: release.metric("fieldkeeper_reachable") == 0, "the round trip to fail", 60)


def test_an_unknown_controller_is_named_with_its_fix(release, tenant):
    release.install({"replicaCount": 1})
    release.wait_until_called()
    user = f"system:serviceaccount:{tenant.name}:canary-operator"
    fight = replace(flagger_service(tenant, "flux"), controller=Flagger(tenant.api, user, markers=False))
    tenant.create(reference("v1", "ServiceAccount", "canary-operator"))
    release.api.delete(fight.stored())
    assert user in " ".join(fight.round()[1].warnings)
    assert fight.writes_in(1) == 2
    wait_for(lambda: user in str(release.api.items("v1", "Event", tenant.name)), "an Event")
    assert release.metric("fieldkeeper_unknown_user_writes_total", writer="flagger") == 2

    def command(*arguments):
        return succeeded(fieldkeeper(*arguments, "-n", tenant.name, plane=release.plane))

    line = f"{{name: flagger, serviceAccount: {tenant.name}/canary-operator}}"
    assert line in doctor(release) and line in command("explain", "svc/wiki")
    with running(fight.round):
        suggested = command("fights", "svc", "-d", "2s", "--values")
    assert (
        "unverified" not in suggested
        and yaml.safe_load(line) in yaml.safe_load(suggested)["policy"]["presets"]
    )

    release.upgrade(yaml.safe_load(suggested))
    wait_for(lambda: fight.writes_in(1) == 0, "the fight to end")
    assert user not in doctor(release) and line not in command("explain", "svc/wiki")
    for event in release.api.items("v1", "Event", tenant.name):  # Another test's doctor would find them.
        release.api.delete(reference("v1", "Event", event["metadata"]["name"], tenant.name))


def test_a_tenant_sees_the_holds_and_what_is_hidden(release, tenant):
    release.install({"replicaCount": 1, "policy": TUNER_POLICY})
    arena = Arena(tenant, reference("v1", "ConfigMap", "cache") | {"data": {"size": "1"}})
    release.wait_until_called(arena.address)
    arena.deploy()
    arena.patch({"data": {"size": "8"}}, TUNER)
    kubeconfig = tenant.account("reader", ["configmaps", "services", "deployments", "rules"])

    def explain(*arguments):
        return fieldkeeper("explain", *arguments, "-n", tenant.name, "--kubeconfig", kubeconfig)

    report = data(explain("cm/cache", "-o", "json"))
    assert [(each["path"], each["of"], each["stored"]) for each in report["kept"]] == [
        ("data.size", "tuner", "8")
    ]
    assert (report["voidHolds"], report["unread"]) == ([], ["the installed policy"])
    assert "Could not read: the installed policy" in succeeded(explain("cm/cache"))
    assert "data.size" in explain().stdout


def test_an_outage_refuses_reverts_and_not_its_own_repair(release, tenant):
    guarded = {"presets": [{"name": "flagger", "outage": "refuse"}]}
    release.install({"replicaCount": 1, "policy": guarded, "webhook": {"failurePolicy": "Ignore"}})
    release.wait_until_called()
    fight = flagger_service(tenant, "flux")
    fight.writes_in(2)
    assert fight.writes_in(1) == 0 and "outage" not in doctor(release)
    release.pods[0].kill()
    with pytest.raises(ApiError, match=r"outage\.fieldkeeper\.io"):
        fight.round()
    release.upgrade({"logLevel": "debug"})
    release.start()
    assert fight.writes_in(1) == 0
    release.pods[0].kill()
    release.uninstall()

    def reverts():
        with suppress(ApiError):
            return fight.round()[0].after["spec"]["selector"] == {"app": "wiki"}

    wait_for(reverts, "writes to go through again")
