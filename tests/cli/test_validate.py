"""`validate` on the files that hold a policy, and against a cluster."""

import json
import textwrap

import pytest
import yaml

from tests.test_chart_render import template
from tests.testbed.api import reference
from tests.testbed.command import assert_refused, fieldkeeper, succeeded
from tests.testbed.installation import CHART

BODY = (
    "presets: [flagger]\nrules:\n  - name: a\n    resources: [svc]\n    keep: [spec.type]\n    on: removal\n"
)
POLICY = "apiVersion: fieldkeeper.io/v1\nkind: Policy\n" + BODY
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\ndata:\n  policy.yaml: |\n" + textwrap.indent(POLICY, "    ")
VALUES = "replicaCount: 3\npolicy:\n" + textwrap.indent(BODY, "  ")
FILES = {
    "values": VALUES,
    "umbrella": "fieldkeeper:\n" + textwrap.indent(VALUES, "  "),
    "release": "kind: Namespace\n---\nkind: HelmRelease\nspec:\n  values:\n"
    + textwrap.indent(VALUES, "    "),
    "config map": CONFIG_MAP,
    "list": "kind: List\nitems:\n  -\n" + textwrap.indent(CONFIG_MAP, "    "),
    "manifests": f"kind: Policy\napiVersion: kyverno.io/v1\n---\n{CONFIG_MAP}",
}


def validate(text, *flags, plane=None):
    return fieldkeeper("validate", "-", *flags, stdin=text, plane=plane)


@pytest.fixture(scope="module")
def plain():
    return succeeded(validate(POLICY))


@pytest.mark.parametrize("form", FILES)
def test_a_policy_is_found_and_its_lines_are_the_files(form, plain):
    text = FILES[form].replace("\n", "\r\n")
    assert succeeded(validate(text)) == plain
    line = next(number for number, each in enumerate(text.splitlines(), 1) if "keep:" in each)
    assert_refused(validate(text.replace("spec.type", "spec..type")), f"line {line}: rule 'a': bad path")


def test_the_charts_own_files(plain):
    assert succeeded(validate(template(VALUES).stdout)) == plain
    assert succeeded(validate(json.dumps(yaml.safe_load(CONFIG_MAP)))) == plain
    assert "valid" in succeeded(fieldkeeper("validate", CHART / "values.yaml"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CONFIG_MAP.replace("policy.yaml", "policy.yml"), "has no key policy.yaml"),
        ("existingPolicyConfigMap: mine\n", "is in the ConfigMap mine"),
        (f"{CONFIG_MAP}---\n{CONFIG_MAP}", "a second document"),
        ("policy: [flagger]\n", "wrong type"),
        ("policy: {}\nselfService: {resources: [deploy]}\n", "the chart has no value selfService"),
        ("replicaCount: 2\npresets: [flagger]\n", "put it under policy"),
    ],
)
def test_a_file_with_no_one_policy(text, cause):
    assert_refused(validate(text), cause)


def on_cluster(plane, **keys):
    return validate(json.dumps({"policy": {"presets": [], **keys}}), "--cluster", plane=plane)


def test_paths_are_checked_against_the_clusters_schema(plane):
    pod = "spec.template.spec"
    bad = {
        ("deploy", "spec.replica"): "did you mean 'replicas'?",
        ("cm", "data.config.yaml"): 'write data["config.yaml"]',
        ("deploy", f"{pod}.containers[nmae].image"): "did you mean 'name'?",
        ("deploy", f"{pod}.containers[name].resources.limit"): "did you mean 'limits'?",
        ("deploy", f"{pod}.hostAliases.ip"): f"write {pod}.hostAliases[ip].ip",
        ("svc", "spec.selector[app]"): "is a map, not a list",
        ("svc", "spec.ports[name].targetPort.x"): "is a plain value",
        ("widgts.example.com", "spec.size"): "the cluster has no widgts.example.com",
    }
    good = [
        ("deploy, svc", "spec.replicas"),
        ("*", 'metadata.labels["example.com/*"]'),
        ("deploy", f"{pod}.containers[name=app].resources.limits.*"),
        ("deploy", f"{pod}.containers[name].args[@value]"),
        ("cm", 'data["config.yaml"]'),
        ("widgets.example.com", "spec.anything[name].goes"),
        ("*.services.k8s.aws", "spec.**"),
    ]

    def rules(pairs):
        return [{"name": f"r{n}", "resources": each[0], "keep": each[1]} for n, each in enumerate(pairs)]

    assert succeeded(on_cluster(plane, rules=rules(good)))
    done = on_cluster(plane, rules=rules(bad))
    errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    assert done.returncode == 1
    for line, fix in zip(errors, bad.values(), strict=True):
        assert fix in line


def test_namespaces_are_no_match_for_objects_that_have_none(plane):
    rule = {"name": "r", "resources": "nodes", "keep": "spec.taints", "match": {"namespaces": "shop"}}
    assert_refused(on_cluster(plane, rules=[rule]), "nodes have no namespace")


def test_an_account_without_its_prefix_is_pointed_out(namespace):
    namespace.create(reference("v1", "ServiceAccount", "op"))
    rule = {"name": "r", "resources": "deploy", "keep": "spec.replicas", "of": "op"}
    done = on_cluster(namespace.plane, rules=[rule], writers={"op": {"users": [f"{namespace.name}:op"]}})
    assert f"write system:serviceaccount:{namespace.name}:op" in done.stderr


def test_accounts_are_looked_for(namespace):
    created = namespace.create(reference("v1", "ServiceAccount", "prod-flagger"))
    account = f"{namespace.name}/prod-flagger"
    usual = on_cluster(namespace.plane, presets=["flagger"])
    assert usual.returncode == 0 and f"{{name: flagger, serviceAccount: {account}}}" in usual.stderr
    wrong = on_cluster(namespace.plane, presets=[{"name": "flagger", "serviceAccount": "ops/prod-flagger"}])
    assert_refused(wrong, f"did you mean system:serviceaccount:{namespace.name}:prod-flagger?")
    right = on_cluster(namespace.plane, presets=[{"name": "flagger", "serviceAccount": account}])
    namespace.api.delete(created)
    assert (right.returncode, right.stderr) == (0, "")
