"""`import`, from files and from a cluster."""

import codecs
import json

import pytest
import yaml

from tests.testbed.api import reference
from tests.testbed.arena import Arena
from tests.testbed.command import assert_refused, fieldkeeper, succeeded

APPS = {"group": "apps", "kind": "Deployment"}
CONTAINERS = "spec.template.spec.containers"


def application(*entries, namespace="shop"):
    spec = {"destination": {"namespace": namespace}, "ignoreDifferences": list(entries)}
    return reference("argoproj.io/v1alpha1", "Application", "cart") | {"spec": spec}


def imported(*documents):
    done = fieldkeeper("import", "-", stdin=yaml.safe_dump_all(documents))
    rules = yaml.safe_load(succeeded(done))["rules"]
    assert all(rule["of"] == "controllers" for rule in rules)
    return rules, done.stderr


def test_pointers_and_jq():
    paths = {
        "/spec/replicas": "spec.replicas",
        "/metadata/annotations/example.com~1a": 'metadata.annotations["example.com/a"]',
        "/spec/template/metadata/labels/example.com/c": 'spec.template.metadata.labels["example.com/c"]',
        "/spec/template/spec/containers/0/image": f"{CONTAINERS}[name].image",
        f'.{CONTAINERS}[] | select(.name == "proxy")': f"{CONTAINERS}[name=proxy]",
        f".{CONTAINERS}[]?.resources": f"{CONTAINERS}[name].resources",
        '.metadata.labels."example.com/b"': 'metadata.labels["example.com/b"]',
    }
    pointers, jq = ([text for text in paths if text[0] == sign] for sign in "/.")
    (rule,), notes = imported(application(APPS | {"jsonPointers": pointers, "jqPathExpressions": jq}))
    assert rule["keep"] == list(paths.values())
    assert (rule["resources"], rule["match"]) == (["deployments.apps"], {"namespaces": ["shop"]})
    assert "differs: a change in Git to a kept field lands" in notes
    assert "a position can shift" in notes and "not converted" not in notes


def test_what_cannot_be_converted_is_listed_with_its_cause():
    hooks = {"group": "admissionregistration.k8s.io", "kind": "MutatingWebhookConfiguration"}
    rules, notes = imported(
        application(
            APPS | {"jsonPointers": ["/status/replicas"], "managedFieldsManagers": ["keda"]},
            APPS | {"jqPathExpressions": [".spec | to_entries | map(.key)"]},
            hooks | {"jqPathExpressions": [".webhooks[]?.clientConfig.caBundle"]},
        )
    )
    left_out = [line for line in notes.splitlines() if line.startswith("not converted: ")]
    assert rules == [] and len(left_out) == 4
    for cause in ("no deployer writes status", "names a writer and no field", "to_entries", "caBundle"):
        assert any(cause in line for line in left_out), cause


def test_a_dot_at_the_end_of_a_regular_expression_is_any_text():
    entry = {"group": "kyverno.io", "kind": "ClusterPolicy"}
    entry["jqPathExpressions"] = ['.spec.rules[] | select(.name|test("^autogen-."))']
    (rule,), notes = imported(application(entry))
    assert rule["keep"] in (['spec.rules[name="autogen-*"]'], ["spec.rules[name=autogen-*]"])
    assert "clusterpolicies.kyverno.io are taken to have no namespace" in notes


@pytest.mark.parametrize(
    "around", [["argo-cd"], ["spec", "values"], ["spec", "source", "helm", "valuesObject"]]
)
def test_argo_cds_chart_values_inside_another_file(around):
    values = {"resource.customizations.ignoreDifferences.apps_Deployment": "jsonPointers: [/spec/replicas]"}
    for key in reversed([*around, "configs", "cm"]):
        values = {key: values}
    (rule,), notes = imported(values)
    assert rule["keep"] == ["spec.replicas"] and "use the autoscaling preset" in notes


def test_a_template_patch_is_not_dropped_in_silence():
    spec = {"templatePatch": "spec:\n  ignoreDifferences: {{ .ignored }}"}
    _, notes = imported(reference("argoproj.io/v1alpha1", "ApplicationSet", "teams") | {"spec": spec})
    assert "not converted: ApplicationSet teams: templatePatch" in notes


def test_an_applicationset_and_the_instances_settings():
    template = application(APPS | {"jsonPointers": ["/spec/replicas"]}, namespace="team-{{name}}")
    generated = reference("argoproj.io/v1alpha1", "ApplicationSet", "teams") | {
        "spec": {"template": template}
    }
    key = "resource.customizations.ignoreDifferences.batch_CronJob"
    settings = reference("v1", "ConfigMap", "argocd-cm") | {"data": {key: "jsonPointers: [/spec/suspend]"}}
    rules, _ = imported(generated, settings)
    assert [(rule["resources"], rule["keep"], rule.get("match")) for rule in rules] == [
        (["deployments.apps"], ["spec.replicas"], {"namespaces": ["team-*"]}),
        (["cronjobs.batch"], ["spec.suspend"], None),
    ]


@pytest.mark.parametrize("group", ["kustomize", "helm"])
def test_flux(group):
    ignore = {
        "ignore": [{"paths": ["/spec/replicas"], "target": {"kind": "Deployment", "name": "cart|web-.*"}}]
    }
    kind, spec = (
        ("Kustomization", ignore) if group == "kustomize" else ("HelmRelease", {"driftDetection": ignore})
    )
    (rule,), _ = imported(reference(f"{group}.toolkit.fluxcd.io/v1", kind, "apps", "flux") | {"spec": spec})
    assert (rule["resources"], rule["keep"]) == (["deployments.apps"], ["spec.replicas"])
    assert rule["match"]["names"] == ["cart", "web-*"]
    assert rule["match"]["labels"][f"{group}.toolkit.fluxcd.io/name"] == ["apps"]


def test_kapp():
    matchers = [{"apiVersionKindMatcher": {"apiVersion": "v1", "kind": "Service"}}]
    copy = {"path": ["spec", "ports", {"allIndexes": True}, "nodePort"], "type": "copy"}
    rules = [copy | {"sources": ["existing", "new"]}, {"path": ["spec", "type"], "type": "remove"}]
    config = {"apiVersion": "kapp.k14s.io/v1alpha1", "kind": "Config"}
    (rule,), notes = imported(
        config | {"rebaseRules": [each | {"resourceMatchers": matchers} for each in rules]}
    )
    assert (rule["resources"], rule["keep"]) == (["services"], ["spec.ports[port,protocol].nodePort"])
    assert "[spec, type]: it keeps nothing" in notes


def test_files_as_editors_save_them(tmp_path):
    document = application(APPS | {"jsonPointers": ["/spec/replicas"]})
    text, file, results = yaml.safe_dump(document), tmp_path / "app.yaml", set()
    for content in (
        text.encode(),
        codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        text.encode("utf-16"),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [document]}, indent="\t").encode(),
    ):
        file.write_bytes(content)
        results.add(succeeded(fieldkeeper("import", file)))
    assert len(results) == 1 and "spec.replicas" in results.pop()


def test_bad_input(tmp_path):
    assert_refused(fieldkeeper("import", tmp_path / "missing.yaml"), "missing.yaml")
    assert_refused(fieldkeeper("import", "-", stdin="a: [\n"), "stdin")
    assert_refused(fieldkeeper("import", "-", stdin="#" * (4 * 2**20 + 1)), "larger than 4 MiB")
    assert "found no ignoreDifferences" in imported(reference("v1", "Service", "cart"))[1]


def test_the_clusters_settings_become_a_policy_that_ends_the_fight(namespace, webhooks):
    entry = {"group": "example.com", "kind": "Widget", "jsonPointers": ["/spec/size"]}
    stored = namespace.create(application(entry, namespace=namespace.name))
    policy = yaml.safe_load(succeeded(fieldkeeper("import", "-A", plane=namespace.plane)))
    namespace.api.delete(stored)
    namespace.use(webhooks.serving(policy))
    arena = Arena(namespace, reference("example.com/v1", "Widget", "one") | {"spec": {"size": 1}})
    arena.deploy()
    arena.patch({"spec": {"size": 7}})
    arena.assert_at_peace()
    assert arena.deploy({"spec": {"size": 2}})["spec"]["size"] == 2


@pytest.mark.parametrize("command", ["import", "validate"])
def test_a_pasted_no_break_space_is_named(command):
    pasted = "apiVersion:\xa0fieldkeeper.io/v1\nkind: Policy\n"
    assert_refused(fieldkeeper(command, "-", stdin=pasted), "no-break spaces")
