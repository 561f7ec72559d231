"""What is registered for a policy. The conditions themselves are evaluated in the cluster tests."""

from tests.testbed.reviews import policy, rule_policy
from webhook.cluster.fail_closed import left_out
from webhook.cluster.traffic import plan
from webhook.policy import default_policy, preset_names

GROUPS = ["", "apps", "ecs.services.k8s.aws", "s3.services.k8s.aws", "other.k8s.aws"]


def registered(traffic):
    return {rule["apiGroups"][0]: rule["resources"] for rule in traffic.rules}


def test_the_default_presets():
    named, labelled = plan(default_policy(), GROUPS)
    ack = {group: ["*"] for group in ("ecs.services.k8s.aws", "s3.services.k8s.aws", "services.k8s.aws")}
    assert registered(named).items() >= {"": ["services"], **ack}.items()
    assert "other.k8s.aws" not in registered(named)
    core, others = labelled.rules
    assert {"services", "configmaps"} <= set(core["resources"]) and "nodes" not in core["resources"]
    assert (others["apiGroups"], others["resources"]) == (sorted(GROUPS[1:]), ["*"])
    assert labelled.label_keys == ("kapp.k14s.io/app",)


def test_an_empty_policy_registers_nothing():
    assert [traffic.rules for traffic in plan(policy(), GROUPS)] == [[], []]


def test_a_wildcard_in_the_group():
    assert registered(plan(rule_policy("spec.x", resource="things.*.aws"), GROUPS)[0]) == {
        group: ["things"] for group in GROUPS[2:]
    }


def test_a_condition_that_would_be_too_long_lets_everything_through():
    rules = [{"name": f"r{n}", "resources": [f"r{n}.example.com"], "keep": ["spec.x"]} for n in range(500)]
    assert plan(policy(rules=rules), GROUPS)[0].condition == "true"


def test_the_fail_closed_entry_says_what_it_has_no_room_for():
    guard = {"keep": ["spec.x"], "of": "flagger", "outage": "refuse"}
    rules = [{"name": f"r{n}", "resources": [f"r{n}.example.com"], **guard} for n in range(100)]
    assert left_out(policy(rules=rules))[-1] == "r99"
    assert left_out(policy(presets=[{"name": name, "outage": "refuse"} for name in preset_names()])) == []
