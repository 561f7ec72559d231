"""The installed webhook follows its policy's ConfigMap."""

from tests.cluster.test_peace import assert_peace
from tests.testbed import crds
from tests.testbed.api import reference
from tests.testbed.command import fieldkeeper
from tests.testbed.controllers.generic import Controller
from tests.testbed.deployers.flux import Flux
from tests.testbed.documents import Object, annotations, merged
from tests.testbed.fights import flagger_service
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for

BAD_POLICY = {"presets": ["flaggr"]}
TUNER = "system:serviceaccount:tuning:tuner"
TUNER_POLICY = {
    "writers": {"tuner": {"users": [TUNER]}},
    "rules": [{"name": "size", "resources": ["configmaps"], "keep": ["data.size"], "of": "tuner"}],
}


def assert_the_tuners_size_is_kept(release: Installation, tenant: Namespace) -> None:
    manifest = reference("v1", "ConfigMap", "cache", tenant.name) | {"data": {"size": "1"}}
    release.wait_until_called(manifest)
    flux = Flux(tenant)
    flux.deploy(manifest)
    Controller(tenant.api, TUNER).write(manifest, {"data": {"size": "8"}})
    assert flux.deploy(manifest).after["data"] == {"size": "8"}
    assert flux.deploy(merged(manifest, {"data": {"size": "2"}})).after["data"] == {"size": "2"}


def warnings_about(release: Installation, obj: Object) -> list[str]:
    events = release.api.items("v1", "Event", release.namespace)
    about = (event for event in events if event["involvedObject"]["name"] == obj["metadata"]["name"])
    return [event["message"] for event in about if event["type"] == "Warning"]


def test_the_last_good_policy_outlives_the_pod(release: Installation, tenant: Namespace) -> None:
    release.install({"replicaCount": 1})
    last_good = release.reference("ConfigMap", "fieldkeeper-last-good")
    wait_for(lambda: release.api.get(last_good).get("data"), "the last good policy to be saved")
    release.write_unreadable_policy(BAD_POLICY)
    release.wait_for_policy_state("stale")
    assert "flaggr" in wait_for(lambda: warnings_about(release, release.policy_map), "an Event")[0]
    wait_for(
        lambda: any("flaggr" in str(line) for line in release.logs() if line["level"] != "info"),
        "the log line",
    )

    release.pods[0].kill()
    release.start()
    assert release.metric("fieldkeeper_policy_state", state="stale") == 1
    release.wait_until_called()
    fight = flagger_service(tenant, "flux")
    fight.round()
    assert_peace(fight)


def test_with_no_good_policy_it_is_ready_and_allows(release: Installation, tenant: Namespace) -> None:
    rule = {"name": "a", "resources": ["services"], "keep": ["spec..selector"]}
    release.install({"replicaCount": 1, "policy": {"rules": [rule]}})
    assert "bad path" in release.test(passes=False)
    assert release.metric("fieldkeeper_policy_state", state="none") == 1
    wait_for(lambda: any(line["level"] == "error" for line in release.logs()), "the log line")
    fight = flagger_service(tenant, "flux")
    assert fight.writes_in(2) == 4

    release.upgrade({"policy": {"presets": ["flagger"], "rules": []}})
    release.wait_for_policy_state("current")
    release.wait_until_called()
    fight.round()
    assert_peace(fight)


def test_a_rule_added_to_an_existing_config_map_needs_no_upgrade(
    release: Installation, tenant: Namespace
) -> None:
    release.policy_map = release.reference("ConfigMap", "team-policy")
    release.api.create(release.policy_map)
    release.write_policy({"presets": ["flagger"]})
    release.install({"replicaCount": 1, "existingPolicyConfigMap": "team-policy"})
    release.wait_until_called()
    entries = release.api.get(release.registration)["webhooks"]
    rules = [rule for entry in entries if "named" in entry["name"] for rule in entry.get("rules", [])]
    named = {resource for rule in rules for resource in rule["resources"]}
    assert named == {"canaries", "daemonsets", "deployments", "deployments/scale", "services"}

    release.write_policy({"presets": [], **TUNER_POLICY})
    assert_the_tuners_size_is_kept(release, tenant)


def test_an_ignored_deny_is_logged_and_refuses_nothing(release: Installation, tenant: Namespace) -> None:
    policy = {**TUNER_POLICY, "presets": [], "rules": [TUNER_POLICY["rules"][0] | {"action": "deny"}]}
    release.install({"replicaCount": 1, "policy": policy})
    assert_the_tuners_size_is_kept(release, tenant)
    assert "'deny' is ignored" in fieldkeeper("doctor", plane=release.plane).stdout

    def logged() -> list[Object]:
        return [line for line in release.logs() if line["message"] == "policy warning"]

    lines = release.api.get(release.policy_map)["data"]["policy.yaml"].splitlines()
    release.write_unreadable_policy(BAD_POLICY)
    release.wait_for_policy_state("stale")
    (warning,) = logged()
    assert (warning["level"], warning["rule"]) == ("warning", "size")
    assert "action: deny" in lines[warning["line"] - 1]
    release.write_policy(policy | {"description": "edited"})
    release.wait_for_policy_state("current")
    wait_for(lambda: len(logged()) == 2, "the second warning")


def test_an_ack_group_installed_later_is_covered(release: Installation, tenant: Namespace) -> None:
    release.install({"replicaCount": 1, "policy": {"presets": ["ack"]}})
    template = next(crd for crd in crds.stand_ins() if crd["spec"]["group"] == "ecs.services.k8s.aws")
    group = "pipes.services.k8s.aws"
    names = {"kind": "Pipe", "plural": "pipes"}
    definition = {"metadata": {"name": f"pipes.{group}"}, "spec": {"group": group, "names": names}}
    crds.install(release.api, [merged(template, definition)])

    manifest = reference(f"{group}/v1alpha1", "Pipe", "orders", tenant.name)
    manifest["spec"] = {"target": {"roleRef": {"from": {"name": "writer"}}}}
    release.wait_until_called(manifest)
    flux = Flux(tenant)
    flux.deploy(manifest)
    ack = Controller(
        tenant.api, "system:serviceaccount:ack-system:ack-pipes-controller", "controller", "patch"
    )
    ack.write(manifest, {"spec": {"target": {"roleRef": None, "roleARN": "arn:aws:role/writer"}}})
    assert flux.deploy(manifest).after["spec"] == {"target": {"roleARN": "arn:aws:role/writer"}}


def test_starting_in_audit_mode(release: Installation, tenant: Namespace) -> None:
    release.install({"replicaCount": 1, "policy": {"mode": "audit"}})
    release.wait_until_called()
    fight = flagger_service(tenant, "flux")
    assert fight.writes_in(2) == 4
    assert "fieldkeeper.io/held" not in annotations(fight.stored())
    assert release.metric("fieldkeeper_fields_kept_total", mode="audit") > 0

    release.upgrade({"policy": {"mode": "enforce"}})
    wait_for(lambda: fight.writes_in(1) == 0, "the fight to end")
    assert_peace(fight)
