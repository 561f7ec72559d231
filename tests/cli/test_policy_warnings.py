"""A policy that says something in vain loads, and draws a warning."""

import json
import os
import sys

import pytest
import yaml

from tests.test_docs import blocks
from tests.testbed import REPOSITORY
from tests.testbed.command import fieldkeeper
from tests.testbed.processes import Process
from webhook.policy import PolicyError, parse_policy, preset_names, preset_text

HEAD = "apiVersion: fieldkeeper.io/v1\nkind: Policy\n"
SCALE = "subresource: scale, until: released, while: {exists: scalers.example.com, name: spec.target}"
HAND_BACK = "handBack: true, while: {exists: tuners.example.com, name: spec.target}"


def policy(rule="", writers="", resource="deployments.apps"):
    """The writers are on line 4, and the rule is on line 6."""
    rule = f"{{name: size, resources: {resource}, keep: spec.replicas, {rule}}}"
    return f"{HEAD}presets: []\nwriters: {{{writers}}}\nrules:\n  - {rule}\n"


def warnings(text):
    found = []
    parse_policy(text, "policy", found.append)
    return found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (policy("of: flagger, action: deny"), "'deny' is ignored"),
        (policy("of: flagger, action: warn"), "'warn' is ignored"),
        (policy("until: changed"), "until applies only"),
        (policy("of: flux, against: flagger, until: changed"), "until applies only"),
        (policy("compare: repository, on: removal"), "compare is ignored"),
        (policy("compare: repository, together: spec"), "never acts"),
        (policy(f"of: flagger, {HAND_BACK}", resource="secrets"), "ignored for secrets"),
        (policy(f"of: hpa, {SCALE}, holds: additions"), "holds is ignored"),
        (policy(f"of: hpa, {SCALE}, references: {{}}"), "references is ignored"),
        (policy(f"of: own, {SCALE}", "own: {users: me}"), "only against a server-side apply"),
        (policy("of: ack, references: {namespace: ns}"), "namespace is ignored"),
        (policy("of: flagger, against: [flux, flagger]"), "also in `of`"),
    ],
)
def test_a_rule(text, cause):
    (warning,) = warnings(text)
    assert (warning.line, warning.rule) == (6, "size") and cause in warning.cause


@pytest.mark.parametrize(
    ("writer", "cause"),
    [
        ("own: {role: controller, fieldManagers: own}", "no users or groups"),
        ("flagger: {users: []}", "no users or groups"),
        ("own: {role: deployer, users: me}", "never shows a field"),
        ("gitops: {}", "never recognised"),
        ("own: {fieldManagers: kubectl-edit}", "a person's edit"),
        ("own: {users: me, clientSide: replace}", "clientSide is for a deployer"),
        ("own: {users: me, manifestAnnotation: a}", "manifestAnnotation is for a deployer"),
        ("own: {users: me, marks: metadata.labels.a}", "marks is for a deployer"),
        ("flux: {ownerKinds: A.example.com}", "ownerKinds is for a controller"),
        ("controllers: {ownerKinds: A.example.com}", "never `of`"),
        ("controllers: {role: deployer}", "always a controller"),
        ("gitops: {role: controller, fieldManagers: own}", "always a deployer"),
        ("own: {users: me, ownerKinds: canaries.flagger.app}", "matches no owner"),
        ("own: {users: 'system:serviceaccounts:ops'}", "no service account"),
        ("own: {groups: 'system:serviceaccount:ops:own'}", "form of a user"),
    ],
)
def test_a_writer(writer, cause):
    (warning,) = warnings(policy("against: helm", writer))
    assert (warning.line, warning.rule) == (4, "") and cause in warning.cause


@pytest.mark.parametrize(
    ("rule", "writer"),
    [
        ("of: own", "own: {role: controller, fieldManagers: own}"),
        ("against: own", "own: {role: controller, fieldManagers: own}"),
        ("of: own, against: flagger", "own: {role: deployer, users: me}"),
        ("of: gitops, against: flagger", "own: {role: deployer, users: me}"),
    ],
)
def test_a_rule_that_needs_what_its_writer_lacks(rule, writer):
    found = warnings(policy(rule, writer))
    assert [(each.line, each.rule) for each in found] == [(4, ""), (6, "size")]
    assert all("'own'" in each.cause for each in found)


def test_an_override_that_leaves_a_preset_idle():
    found = warnings(HEAD + "presets: [ack]\nwriters: {ack: {role: controller, users: []}}")
    assert [(each.line, each.rule) for each in found] == [(3, "ack/conditions"), (3, "ack/spec"), (4, "")]


@pytest.mark.parametrize(
    "rule", ["until: released", "holds: any", "unless: {}", "handBack: false", "of: flagger, compare: value"]
)
def test_other_misplaced_keys_are_errors(rule):
    with pytest.raises(PolicyError, match="where `of` is a controller"):
        parse_policy(policy(rule))


def test_sound_policies_draw_none():
    texts = [
        policy("of: own, action: keep", "own: {groups: 'system:serviceaccounts:ops'}"),
        policy("of: others, against: controllers, action: deny"),
        HEAD + f"presets: {preset_names()}",
        *map(preset_text, preset_names()),
        (REPOSITORY / "webhook/policy/writers.yaml").read_text(),
        (REPOSITORY / "examples/policy.yaml").read_text(),
    ]
    for _, text in blocks("yaml"):
        first, *_ = yaml.safe_load_all(text)
        if first.get("kind") == "Policy":
            texts.append(text)
        elif "policy" in first and "scenarios" not in first:
            texts.append(HEAD + yaml.safe_dump(first["policy"]))
    assert [warning for text in texts for warning in warnings(text)] == []


HOSTILE = policy("of: flagger, action: deny", r'"[bold]\e[2J\n\u202e": {role: deployer, users: me}')


def test_validate_warns_and_succeeds():
    done = fieldkeeper("validate", "-", stdin=HOSTILE)
    assert (done.returncode, done.stdout) == (0, "-: valid, 1 rules\n")
    writer, rule = done.stderr.splitlines()
    assert writer.startswith(r"warning: stdin: line 4: writer '[bold]\x1b[2J\n\u202e' is a deployer")
    assert rule.startswith("warning: stdin: line 6: rule 'size': action") and "; remove it" in rule


def test_the_server_logs_the_warnings_of_a_file(tmp_path):
    (tmp_path / "policy.yaml").write_text(HOSTILE)
    command = [sys.executable, "-m", "webhook", "serve", "--port=0", "--policy", tmp_path / "policy.yaml"]
    server = Process(command, tmp_path / "log", cwd=REPOSITORY, env={"PATH": os.environ["PATH"]})
    try:
        server.wait_until(lambda: '"starting"' in server.output())
    finally:
        server.kill()
    lines = server.output().splitlines()
    assert all(line.isprintable() for line in lines)
    logged = [each for each in map(json.loads, lines) if each["message"] == "policy warning"]
    assert [(each["line"], each.get("rule")) for each in logged] == [(4, None), (6, "size")]
    assert all(each["cause"] and each["fix"] for each in logged)
