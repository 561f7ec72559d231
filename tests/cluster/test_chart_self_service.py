"""A team ends a fight by itself, on the installed chart."""

import json

import yaml

from tests.cli.test_fights import WIDGET, duel, look, running, widget
from tests.cli.test_import import application
from tests.testbed.api import reference
from tests.testbed.arena import Arena
from tests.testbed.command import data, fieldkeeper, succeeded
from tests.testbed.documents import merged
from tests.testbed.processes import wait_for
from tests.twin.more_presets import JOBS

KEEP = "fieldkeeper.io/keep"


def test_from_a_fight_to_an_annotation(release, tenant):
    release.install({"replicaCount": 1, "policy": {"selfService": {"resources": ["*.example.com"]}}})
    release.wait_until_called(tenant.place(WIDGET | widget(1, 1)))
    manifest, change = WIDGET | widget(100, 0), widget(70, 30)
    with running(duel(tenant, manifest, change)):
        suggested = yaml.safe_load(succeeded(look(tenant, "widgets", "-d", "2s", "--suggest")))
    assert suggested["metadata"]["annotations"][KEEP].split() == [
        f"spec.parts[name={n}].weight" for n in "ab"
    ]

    committed = duel(tenant, merged(manifest, suggested), change)
    committed(), committed()
    assert not committed()
    explained = data(
        fieldkeeper("explain", "widget/custom", "-n", tenant.name, "-o", "json", plane=release.plane)
    )
    assert [(each["path"], each["of"]) for each in explained["kept"]] == [
        (f"spec.parts[name={name}].weight", "controllers") for name in "ab"
    ]
    assert release.metric("fieldkeeper_fields_kept_total", rule=explained["kept"][0]["rule"]) > 0

    def annotated(obj, text):
        obj = tenant.place(merged(obj, {"metadata": {"annotations": {KEEP: text}}}))
        return tenant.api.apply(obj, "kustomize-controller", force=True)

    typo = annotated(reference("example.com/v1", "Widget", "typo") | {"spec": {"size": 1}}, "spec.parts[")
    assert "bad path 'spec.parts['" in typo.warnings[0]
    (event,) = wait_for(
        lambda: [e for e in tenant.api.items("v1", "Event", tenant.name) if e["reason"] == "BadAnnotation"],
        "an Event",
    )
    assert "spec.parts[" in event["message"]
    misspelt = annotated(
        reference("example.com/v1", "Widget", "slip") | {"spec": {"size": 1}}, "spec.parts.x"
    )
    unseen = annotated(reference("v1", "ConfigMap", "unseen"), "data.a")
    entry = {"group": "example.com", "kind": "Widget", "jqPathExpressions": [".spec.parts[].weight"]}
    ignoring = tenant.create(application(entry, namespace=tenant.name))

    findings = json.loads(fieldkeeper("doctor", "-o", "json", plane=release.plane).stdout)
    warned = "\n".join(
        f"{each['check']}: {each['finding']}" for each in findings if each["status"] == "warning"
    )
    for each in (typo.object, misspelt.object, unseen.object, ignoring, tenant.place(WIDGET)):
        tenant.api.delete(each)
    assert f"widget.example.com/typo in {tenant.name}: bad path" in warned
    assert f"widget.example.com/slip in {tenant.name}: spec.parts.x finds nothing" in warned
    assert f"configmap/unseen in {tenant.name}: the policy's selfService does not cover" in warned
    assert "ignores .spec.parts[].weight, which rule" in warned


def test_the_right_to_wake_a_cronjob_runs_no_pod(release, tenant):
    release.install({"replicaCount": 1, "policy": {"presets": ["kube-green"]}})
    release.wait_until_called(tenant.place(JOBS))
    nights = tenant.create(reference("kube-green.com/v1alpha1", "SleepInfo", "nights") | {"spec": {}})
    arena = Arena(tenant, merged(JOBS, {"spec": {"suspend": False}}))
    arena.deploy()
    green = "system:serviceaccount:kube-green:kube-green-controller-manager"
    wait_for(
        lambda: release.metric("fieldkeeper_watch_up", resource="sleepinfos.kube-green.com"), "the watch"
    )
    arena.apply({"spec": {"suspend": True}}, green, "kube-green", force=True)
    arena.assert_at_peace()
    tenant.api.delete(nights)
    wait_for(lambda: not arena.live["spec"]["suspend"], "the hand-back")

    own = tenant.plane.kubeconfig_for(release.namespace, "fieldkeeper")
    change = json.dumps({"spec": {"jobTemplate": {"spec": {"template": {"spec": {"hostPID": True}}}}}})
    words = ["patch", "cronjob", "web", "-n", tenant.name, "-p", change, "--kubeconfig", own]
    assert "may not change what a CronJob runs" in tenant.plane.run("kubectl", *words).stderr
