"""Who changed a field, when, and what Git wants: in the annotation, `explain`, Events and the gauge."""

import base64
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.test_chart_unforced import HPA, autoscaled, installed_with
from tests.testbed.api import reference
from tests.testbed.arena import OPERATOR
from tests.testbed.command import assert_refused, data, fieldkeeper, succeeded
from tests.testbed.documents import merged
from tests.testbed.incident import Incident, containers, web
from tests.testbed.processes import wait_for

IMAGE = "spec.template.spec.containers[name=app].image"
BOT = "system:serviceaccount:ci:bot"
RBAC = "rbac.authorization.k8s.io"
POLICY = {
    "presets": ["ack", "autoscaling"],
    "writers": {"operator": {"users": [OPERATOR]}},
    "selfService": {"resources": ["deployments.apps", "secrets", "configmaps"]},
    "rules": [
        {
            "name": "tier",
            "resources": ["configmaps"],
            "keep": ["data.tier"],
            "of": "operator",
            "until": "released",
        }
    ],
}
VALUES = {"replicaCount": 1, "policy": POLICY, "rbac": {"readers": [{"kind": "Group", "name": "admins"}]}}


def deployed(tenant, git, deployer="flux", **annotations):
    keys = {f"fieldkeeper.io/{key.replace('_', '-')}": text for key, text in annotations.items()}
    app = Incident(tenant, deployer, merged(git, {"metadata": {"annotations": keys}}) if keys else git)
    app.deploy()
    return app


def bad_image(tenant, deployer="flux", name="web"):
    app = deployed(tenant, web(name), deployer, keep=IMAGE)
    app.patch(containers("api:bad"), BOT, "bot", patch_type="strategic")
    return app


def scale(app, count):
    app.patch({"spec": {"replicas": count}}, HPA, "kube-controller-manager", subresource="scale")


def scaled(tenant, deployer="flux", name="scaled"):
    app = autoscaled(deployed(tenant, web(name), deployer))
    scale(app, 7)
    return app


def admin_of(tenant, *groups):
    """The built-in role, and what is aggregated into it. No controller runs here to do that."""
    roles = [
        each["metadata"]["name"]
        for each in tenant.api.items(f"{RBAC}/v1", "ClusterRole")
        if any(key.startswith(f"{RBAC}/aggregate-to-") for key in each["metadata"].get("labels", ()))
    ]
    for index, role in enumerate(roles):
        binding = reference(f"{RBAC}/v1", "RoleBinding", f"admin-{len(groups)}-{index}")
        binding["roleRef"] = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
        tenant.create(binding | {"subjects": [{"kind": "User", "name": "kim"}]})
    flags = ["-n", tenant.name, "--kubeconfig", tenant.plane.kubeconfig_as("kim", *groups)]
    return lambda *arguments: fieldkeeper(*arguments, *flags, plane=tenant.plane)


class TestWithTheChart:
    installed = installed_with(VALUES)

    @pytest.mark.parametrize("deployer", ["flux", "argocd", "kapp", "helm-ssa"])
    def test_a_hold_shows_the_account_the_time_and_gits_value(self, tenant, deployer):
        app = bad_image(tenant, deployer)
        hold = app.holds[IMAGE]
        assert (hold["account"], hold["git"]) == (BOT, "api:1")
        assert abs(datetime.now(UTC) - datetime.fromisoformat(hold["since"])) < timedelta(seconds=30)
        assert BOT in app.event("HoldMade", IMAGE)
        app.assert_at_peace()
        (entry,) = app.explained()["kept"]
        shown = {"account": BOT, "since": hold["since"], "git": "api:1", "stored": "api:bad"}
        assert entry.items() >= shown.items()
        text = succeeded(app.run("explain"))
        assert all(each in text for each in (f"Account:   {BOT}", hold["since"], 'Git has:   "api:1"'))

        app.patch(containers("api:worse"), OPERATOR, patch_type="strategic")
        assert (app.holds[IMAGE]["account"], app.holds[IMAGE]["git"]) == (OPERATOR, "api:1")
        assert app.event("HoldMade", OPERATOR)

    def test_a_large_value_is_summarised_and_a_secrets_never_stored(self, tenant):
        secret = base64.b64encode(b"hunter2").decode()
        large, small = (
            deployed(tenant, reference("v1", kind, "app") | {"data": {"key": value}}, keep="data.key")
            for kind, value in (("ConfigMap", "line\n" * 2000), ("Secret", secret))
        )
        for app in (large, small):
            app.patch({"data": {"key": "bmV3"}})
            app.assert_at_peace()
        assert large.holds["data.key"]["git"] == "line\n" * 16 + "... (12,002 bytes)"
        assert small.holds["data.key"]["account"] == OPERATOR
        shown = small.held + succeeded(small.run("explain", "-o", "json")) + small.event("HoldMade")
        assert "git" not in small.holds["data.key"] and secret not in shown and "bmV3" not in shown

    @pytest.mark.parametrize("deployer", ["flux", "argocd", "kubectl"])
    def test_a_change_in_git_that_is_not_in_effect(self, tenant, deployer):
        app = deployed(tenant, reference("v1", "ConfigMap", "app") | {"data": {"tier": "a"}}, deployer)
        app.patch({"data": {"tier": "x"}})
        assert app.deployer.drift(merged(app.git, {"data": {"tier": "b"}}))
        assert app.deploy({"data": {"tier": "b"}})["data"] == {"tier": "x"}
        assert app.event("FieldKept", "Git's value is not in effect")
        assert 'Git has:   "b", a change that is not in effect' in succeeded(app.run("explain"))
        app.assert_at_peace()
        app.deploy({"data": {"tier": "a"}})
        assert app.explained()["kept"][0].items() >= {"git": "a", "stored": "x"}.items()
        app.assert_at_peace()

    @pytest.mark.parametrize("deployer", ["flux", "helm-ssa"])
    def test_an_autoscalers_steps_make_one_event(self, tenant, deployer):
        app = scaled(tenant, deployer)
        for count in range(8, 14):
            scale(app, count)
        app.deploy({"spec": {"replicas": 3}})
        assert app.event("FieldKept", "Git's value is not in effect")
        (made,) = app.events("HoldMade")
        assert HPA in made
        assert app.explained()["kept"][0].items() >= {"stored": 13, "git": 3}.items()

    def test_a_count_under_the_annotation_makes_an_event(self, tenant):
        app, other = deployed(tenant, web(), keep="spec.replicas"), deployed(tenant, web("other"))
        for each in (other, app):
            each.patch({"spec": {"replicas": 5}}, BOT, "bot", subresource="scale")
        assert BOT in app.event("HoldMade")
        assert not other.events("HoldMade")

    def test_the_table_and_the_gauge(self, installed, tenant):
        first, _, _ = bad_image(tenant), bad_image(tenant, name="api"), scaled(tenant)
        head, *rows = map(str.split, succeeded(fieldkeeper("explain", "-A", plane=tenant.plane)).splitlines())
        assert head == ["NAMESPACE", "OBJECT", "FIELD", "ACCOUNT", "AGE", "RULE"]
        assert [row[1:4] + row[5:] for row in rows if row[0] == tenant.name] == [
            ["deployment.apps/api", IMAGE, BOT, "selfService"],
            ["deployment.apps/scaled", "spec.replicas", "(kube-controller-manager)", "autoscaling/hpa"],
            ["deployment.apps/web", IMAGE, BOT, "selfService"],
        ]
        assert [row[4][-1] for row in rows if row[0] == tenant.name] == ["s", "-", "s"]

        def counts():
            rules = ("selfService", "autoscaling/hpa")
            return [installed.metric("fieldkeeper_holds", namespace=tenant.name, rule=rule) for rule in rules]

        wait_for(lambda: counts() == [2, 1], "the gauge", 120)
        tenant.api.delete(first.live)
        wait_for(lambda: counts() == [1, 1], "the gauge to fall", 120)

    def test_a_namespace_admin_gets_true_answers(self, tenant):
        scaled(tenant)
        reader = admin_of(tenant, "admins")
        (hold,) = data(reader("explain", "-o", "json"))
        assert hold.items() >= {"rule": "autoscaling/hpa", "stored": 7, "git": 2}.items()
        assert data(reader("explain", "deploy/scaled", "-o", "json"))["unread"] == []
        watched = reader("fights", "--duration=1s")
        assert watched.returncode == 0 and "left out what you may not list" in watched.stderr
        assert_refused(reader("fights", "nodes,deploy", "--duration=1s"), "were not watched")

    def test_with_no_right_to_the_policy_it_says_so(self, tenant):
        stranger = admin_of(tenant)
        empty = stranger("explain")
        assert_refused(empty, "the result is incomplete: you may not read the installed policy")
        assert "rbac.readers" in empty.stderr and "no holds" not in empty.stderr
        scaled(tenant)
        bad_image(tenant)
        listed = json.loads(stranger("explain", "-o", "json").stdout)
        assert [(each["path"], each["git"], each["rule"]) for each in listed] == [
            ("spec.replicas", 2, ""),
            (IMAGE, "api:1", ""),
        ]
        assert data(stranger("explain", "deploy/web", "-o", "json"))["idleRules"] == []
