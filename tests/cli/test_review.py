import json

import pytest
import yaml

from tests.testbed import REPOSITORY
from tests.testbed.command import assert_refused, data, fieldkeeper, succeeded
from tests.testbed.fights import ack_service, flagger_service
from tests.testbed.reviews import ACK, request, review

EXAMPLES = REPOSITORY / "examples"


def test_an_admission_review():
    old, new = (
        {"metadata": {}, "spec": spec} for spec in ({"vpcRef": {"from": {"name": "a"}}}, {"vpcID": "v"})
    )
    body = review(request(old, new, ACK, resource="subnets.ec2.services.k8s.aws"))
    text = succeeded(fieldkeeper("review", "-", stdin=body))
    assert "holding spec.vpcRef of ack (rule ack/spec)" in text
    assert "+    fieldkeeper.io/held:" in text
    assert "add /metadata/annotations" in text
    assert "\x1b" not in text
    assert "\x1b[32m+" in succeeded(fieldkeeper("review", "-", stdin=body, FORCE_COLOR="1", TERM="xterm"))


def test_a_secrets_values_are_not_shown(tmp_path):
    rule = {"name": "pin", "resources": ["secrets"], "keep": ["data.*"]}
    (tmp_path / "p.yaml").write_text(
        json.dumps({"apiVersion": "fieldkeeper.io/v1", "kind": "Policy", "rules": [rule]})
    )
    old, new = ({"metadata": {}, "data": {"token": value}} for value in ("b2xk", "bmV3"))
    body = review(request(old, new, "ci", "helm", "secrets"))
    for form in ([], ["-o", "json"]):
        text = succeeded(fieldkeeper("review", "-", "--policy", tmp_path / "p.yaml", *form, stdin=body))
        assert "data.token" in text and "b2xk" not in text and "bmV3" not in text


@pytest.mark.parametrize("deployer", ["flux", "kubectl"])
def test_live_objects_get_the_answer_that_the_cluster_gives(namespace, webhooks, tmp_path, deployer):
    namespace.use(webhooks.serving())
    fights = [start(namespace, deployer) for start in (flagger_service, ack_service)]
    assert [fight.writes_in(2) and fight.writes_in(1) for fight in fights] == [0, 0]
    get = ["get", "services,services.ecs.services.k8s.aws", "-n", namespace.name, "-o", "yaml"]
    (tmp_path / "live.yaml").write_text(
        succeeded(namespace.plane.run("kubectl", *get, "--show-managed-fields"))
    )
    sent = ["--live", tmp_path / "live.yaml", "-f", "-", "--writer", deployer, "-o", "json"]
    reports = data(fieldkeeper("review", *sent, stdin=yaml.safe_dump_all(fight.manifest for fight in fights)))
    assert [(each["reasons"][0]["path"], each["changesObject"]) for each in reports] == [
        ("spec.selector", False),
        ("spec.loadBalancers", False),
    ]


def test_scenarios_fail_under_a_policy_that_does_not_keep():
    done = fieldkeeper("review", EXAMPLES / "scenarios.yaml")
    assert_refused(done, "4 of 8 plays failed")
    assert 'step 3 (deploy): /data/size is "small"; expected "large"' in done.stdout


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("quiet:", "quite:", "steps 3 quite: unknown key"),
        ("/data/size: large", "data.size: large", "not a JSON pointer"),
        ("/data/size: large", "/data/~size: large", "not a JSON pointer"),
        ("scenarios:", "deployers: [fluxx]\nscenarios:", "did you mean 'flux'?"),
        ("scenarios:", "senarios:", "neither an AdmissionReview"),
        ("  kind: ConfigMap\n", "", "needs apiVersion, kind"),
        ("kind: ConfigMap", "kind: ConfigMap.", "'ConfigMap.' is not a kind"),
        ("kind: ConfigMap", "kind: \uff23onfigMap", "is not a kind"),
        ("agent: tuner}", "agent: tuner, force: false}", "`force: false` needs `request: apply`"),
        ("- deploy", "- reconcile", "steps 1 reconcile: unknown key"),
        ("scenarios:", "deployers: [helm3]\nscenarios:", "unknown deployer 'helm3'"),
        ("name: cache}", "name: cache, annotations: 3}", "not as an API server would have it"),
        ("git:", "git: [", "bad YAML"),
        ("a-change-lands:", "a-revert-is-undone:", "line 13: bad YAML: duplicate key 'a-revert-is-undone'"),
        ("quiet: true", "expect: {/data/size: wrong}", "line 12: bad YAML: duplicate key 'expect'"),
    ],
)
def test_a_malformed_file(old, new, cause):
    text = (EXAMPLES / "scenarios.yaml").read_text().replace(old, new, 1)
    assert_refused(fieldkeeper("review", "-", stdin=text), cause)


def test_a_repeated_key_in_json_scenarios():
    text = '{"scenarios": {"twice": {"steps": []}, "twice": {"steps": []}}}'
    assert_refused(fieldkeeper("review", "-", stdin=text), "duplicate key 'twice'")


def test_a_scenario_may_override_a_merged_key():
    text = (EXAMPLES / "scenarios.yaml").read_text().replace("{deploy: ~,", "{<<: {quiet: false}, deploy: ~,")
    done = fieldkeeper("review", "--policy", EXAMPLES / "policy.yaml", "-", stdin=text)
    assert (done.returncode, done.stdout.count(": ok")) == (0, 8)


@pytest.mark.parametrize(
    ("fields", "spec", "cause"),
    [
        ({"f:spec": {"f:ports": {"k:{": {}, "": {}}}}, '{"ports": [{"port": 1}]}', "not as an API server"),
        ({}, '{"a":' * 900 + "1" + "}" * 900, "too deep"),
    ],
    ids=["damaged managedFields", "deep"],
)
def test_a_malformed_live_object(tmp_path, fields, spec, cause):
    entry = {"manager": "x", "operation": "Update", "fieldsV1": fields}
    obj = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a", "managedFields": [entry]}}
    file = tmp_path / "live.json"
    file.write_text(json.dumps(obj | {"spec": "SPEC"}).replace('"SPEC"', spec))
    assert_refused(fieldkeeper("review", "--live", file, "-f", file), cause)
