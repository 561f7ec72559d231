import json

import pytest
import yaml

from tests.cluster.test_scenarios import SCENARIOS
from tests.testbed import REPOSITORY
from tests.testbed.command import assert_refused, data, fieldkeeper, succeeded
from tests.testbed.fights import ack_service, flagger_service
from tests.unit.store import ACK, request, review
from webhook.offline import scenario
from webhook.offline.player import Player
from webhook.offline.writers import DEPLOYERS
from webhook.policy import parse_policy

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
        ("name: cache}", "name: cache, annotations: 3}", "not as an API server would have it"),
        ("git:", "git: [", "bad YAML"),
    ],
)
def test_a_malformed_file(old, new, cause):
    text = (EXAMPLES / "scenarios.yaml").read_text().replace(old, new, 1)
    assert_refused(fieldkeeper("review", "-", stdin=text), cause)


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


def offline_form(each):
    """A scenario of the cluster tests as `review` takes it, or None if it needs the test bed."""
    steps = []
    for step in each.steps:
        if (
            step.action not in (None, *scenario.ACTIONS)
            or step.eventually
            or "Namespace" in str(step.argument)
        ):
            return None
        if step.action in ("apply", "delete") and not each.watches:
            continue
        if None in step.expect.values():  # How Go spells an empty list.
            return None
        if step.by and step.by not in {*DEPLOYERS, *each.controllers}:
            return None
        keys = {
            "by": step.by,
            "times": step.times,
            "expect": step.expect,
            "quiet": step.quiet,
            "fails": step.fails,
            "warning": step.warning,
        }
        keys |= {"unless": [name for name in DEPLOYERS if not step.applies_under(name)]}
        steps.append(keys | ({step.action: step.argument} if step.action else {}))
    form = {"git": each.git, "steps": steps, "controller": each.controller, "controllers": each.controllers}
    text = json.dumps(form | ({"context": each.context} if each.watches else {})).replace(
        "$namespace", "default"
    )
    return (
        None
        if any(word in text for word in ('"like"', "/metadata/generation", "$deployer", "kapp.k14s.io"))
        else json.loads(text)
    )


MODELLED = [
    pytest.param(each, name, id=f"{each.name}-{name}")
    for each in SCENARIOS
    if offline_form(each)
    for name in each.deployers
    if name in DEPLOYERS
]


@pytest.mark.parametrize(("each", "deployer"), MODELLED)
def test_the_model_agrees_with_the_real_api_server(each, deployer):
    policy = parse_policy(json.dumps({"apiVersion": "fieldkeeper.io/v1", "kind": "Policy", **each.policy}))
    failure = Player(scenario.Scenario.model_validate(offline_form(each)), deployer, policy).play()
    assert failure is None
