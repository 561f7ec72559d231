"""`fieldkeeper hold` on the installed chart, with the real kubectl."""

import json
import time

import pytest

from tests.cluster.test_chart_unforced import install, installed_with
from tests.testbed.api import ApiError, reference
from tests.testbed.command import assert_refused, fieldkeeper, succeeded
from tests.testbed.deployers import DeployError
from tests.testbed.documents import annotations, merged, owners
from tests.testbed.incident import DANA, MANUAL_HOLDS, SAM, Incident, containers, web
from tests.testbed.processes import wait_for

VALUES = {"replicaCount": 1, "policy": {"manualHolds": MANUAL_HOLDS}, "webhook": {"failurePolicy": "Ignore"}}
GITS, FIXED = (2, "api:1"), (20, "api:fix")
DEPLOYERS = [
    "flux",
    "argocd",
    "argocd-ssa",
    "helm-controller",
    "kapp",
    "kubectl",
    "helm3",
    "helm-ssa",
    "pulumi",
]
FEW = ["flux", "kapp", "kubectl", "helm-ssa"]


def deployed(tenant, deployer="flux", git=None):
    app = Incident(tenant, deployer, git)
    app.deploy()
    return app


def assert_kept(app, state):
    app.deploy()
    app.assert_at_peace()
    assert app.state == state


@pytest.mark.parametrize("deployer", FEW)
def test_with_no_webhook_a_deploy_undoes_the_fix_or_fails(tenant, deployer):
    app = deployed(tenant, deployer)
    before = app.live
    assert_refused(app.run("hold", "--for=2h", "--reason=x"), "the webhook did not answer")
    assert app.live == before
    app.fix()
    if deployer == "helm-ssa":
        with pytest.raises(DeployError, match="conflict"):
            app.deploy()
    else:
        app.deploy()
        assert app.state == GITS


class TestWithTheChart:
    installed = installed_with(VALUES)

    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def no_error_is_logged(installed):
        yield
        assert [line for line in installed.logs() if line["level"] == "error"] == []

    @pytest.mark.parametrize("deployer", DEPLOYERS)
    def test_edits_are_kept_until_git_changes_one_or_a_release(self, tenant, deployer):
        app = deployed(tenant, deployer)
        app.hold()
        assert_kept(app, GITS)
        app.fix()
        assert_kept(app, FIXED)
        app.deploy(containers(level="debug"))
        assert (app.state, app.env) == (FIXED, {"LEVEL": "debug"})
        app.deploy(containers("api:2", "debug"))
        assert_kept(app, (20, "api:2"))
        app.kubectl("set image", "app=api:fix")
        app.kubectl("scale", "--replicas=30")
        app.deploy({"spec": {"replicas": 3}})
        assert_kept(app, (3, "api:fix"))
        app.kubectl("scale", "--replicas=0")
        assert_kept(app, (0, "api:fix"))

        assert "released its manual hold" in succeeded(app.run("release", user=SAM))
        app.kubectl("set image", "app=api:fix")
        app.deploy()
        assert (app.state, app.held) == ((3, "api:2"), None)

    @pytest.mark.parametrize("deployer", ["flux", "argocd", "kapp", "helm3", "helm-ssa"])
    def test_it_ends_by_itself(self, tenant, deployer):
        app = deployed(tenant, deployer)
        app.hold()
        app.fix()
        assert_kept(app, FIXED)
        app.hold(span="1s")
        wait_for(lambda: "ended" in app.record, "the end to be marked")
        assert app.state == FIXED
        assert app.event("ManualHoldEnded") == f"the manual hold by {DANA} has expired"
        assert "the next deploy reverts what Git declares" in succeeded(app.run("explain"))
        app.deploy()
        assert (app.state, app.held) == (GITS, None)
        app.assert_at_peace()

    def test_it_ends_on_time_where_the_end_cannot_be_marked(self, tenant):
        app = deployed(tenant)
        app.hold()
        app.fix()
        app.deploy()
        app.hold(span="1s")
        time.sleep(1)
        app.deploy()
        assert app.state == GITS

    @pytest.mark.parametrize("deployer", ["flux", "helm-ssa"])
    def test_one_that_is_taken_again_before_a_deploy_goes_on(self, tenant, deployer):
        app = deployed(tenant, deployer)
        app.hold()
        app.fix()
        succeeded(app.run("release"))
        app.hold()
        assert_kept(app, FIXED)

    @pytest.mark.parametrize("deployer", FEW)
    def test_what_is_added_or_removed(self, tenant, deployer):
        probe = {"tcpSocket": {"port": 80}}
        app = deployed(tenant, deployer, merged(web(), containers(livenessProbe=probe)))
        app.hold()
        app.kubectl("set env", "LEVEL-", "TRACE=on")
        app.kubectl("set env", "TRACE=all")
        app.kubectl("set resources", "--limits=memory=1Gi")
        removal = [{"op": "remove", "path": "/spec/template/spec/containers/0/livenessProbe"}]
        app.kubectl("patch", "--type=json", "-p", json.dumps(removal))
        app.kubectl("rollout restart")
        app.kubectl("label", "incident=412")
        fixed = app.live
        assert_kept(app, GITS)
        assert (app.live["spec"], app.live["metadata"]["labels"]) == (
            fixed["spec"],
            fixed["metadata"]["labels"],
        )
        app.deploy(containers("api:2", livenessProbe=probe))
        assert (app.state, app.env) == ((2, "api:2"), {"TRACE": "all"})

        succeeded(app.run("release"))
        app.deploy()
        assert app.env["LEVEL"] == "info"
        assert "livenessProbe" in app.live["spec"]["template"]["spec"]["containers"][0]
        assert ("TRACE" not in app.env) == (deployer in ("flux", "kapp"))  # As with no webhook.

    @pytest.mark.parametrize("deployer", ["flux", "helm3", "kapp", "argocd"])
    def test_edits_over_earlier_ones(self, tenant, deployer):
        """Only a recorded manifest then tells a revert from a change. In doubt, Git's value lands once."""

        def edited(name):
            app = deployed(tenant, deployer, web(name))
            app.kubectl("scale", "--replicas=9")
            app.kubectl("set image", "app=api:try")
            assert "earlier edits by kubectl, kubectl-set" in app.run("hold", "--for=1h", "--reason=x").stderr
            app.fix()
            return app

        app = edited("changed")
        app.deploy(merged(containers("api:2"), {"spec": {"replicas": 3}}))
        assert app.state == (3, "api:2")
        app = edited("reverted")
        app.deploy()
        assert app.state == (FIXED if deployer in ("kapp", "argocd") else GITS)
        app.fix()
        assert_kept(app, FIXED)

    @pytest.mark.parametrize("deployer", ["flux", "argocd", "argocd-ssa", "helm-ssa"])
    @pytest.mark.parametrize("verb", ["apply", "replace"])
    def test_a_hotfix_from_a_file(self, tenant, deployer, verb):
        app = deployed(tenant, deployer)
        marks = app.live["metadata"]
        app.hold()
        hotfix = merged(merged(web(), containers("api:fix")), {"spec": {"replicas": 20}})
        app.kubectl(verb, "-f-", stdin=json.dumps(hotfix))
        assert_kept(app, FIXED)
        assert all(
            marks.get(key, {}).keys() <= app.live["metadata"].get(key, {}).keys()
            for key in ("labels", "annotations")
        )
        app.deploy(containers("api:2"))
        assert app.state == (20, "api:2")

    @pytest.mark.parametrize("deployer", FEW)
    def test_a_default_is_not_shown_as_gits_value(self, tenant, deployer):
        app = deployed(tenant, deployer)
        app.hold()
        app.kubectl("patch", "-p", json.dumps({"spec": {"revisionHistoryLimit": 3}}))
        assert app.holds["spec.revisionHistoryLimit"]["git"] is None
        assert_kept(app, GITS)
        assert app.live["spec"]["revisionHistoryLimit"] == 3

    def test_another_kind(self, tenant):
        app = deployed(tenant, git=reference("v1", "ConfigMap", "flags") | {"data": {"a": "1", "b.c": "1"}})
        app.hold()
        app.kubectl("patch", "-p", json.dumps({"data": {"a": "2", "b.c": "2"}}))
        assert app.deploy({"data": {"a": "3"}})["data"] == {"a": "3", "b.c": "2"}
        app.hold(span="1s")
        wait_for(lambda: "ended" in app.record, "the end to be marked")
        assert app.deploy()["data"] == {"a": "3", "b.c": "1"}

    def test_paths_narrow_it(self, tenant):
        for path, state in (
            ("spec.replicas", (20, "api:1")),
            ("spec.template.spec.containers[name].image", (2, "api:fix")),
        ):
            app = deployed(tenant, git=web(f"web-{state[0]}"))
            assert app.hold(path)["paths"] == [path]
            app.fix()
            assert_kept(app, state)

    def test_who_why_and_until_when(self, tenant):
        app = deployed(tenant)
        until = app.hold()["until"]
        app.fix()
        assert app.event("ManualHoldMade") == f"manual hold by {DANA} until {until}: incident 412"
        assert DANA in app.event("HoldMade", "spec.replicas") and DANA in app.event("HoldMade", "image")
        report = app.explained()
        assert (
            report["manualHold"].items()
            >= {"account": DANA, "reason": "incident 412", "until": until}.items()
        )
        assert {(each["account"], each["stored"], each["git"]) for each in report["kept"]} == {
            (DANA, 20, 2),
            (DANA, "api:fix", "api:1"),
        }
        text = succeeded(app.run("explain"))
        assert all(each in text for each in (f"Taken by:  {DANA}", "incident 412", f"Until:     {until}"))

    def test_only_members_count_and_only_while_it_lasts(self, tenant):
        app = deployed(tenant)
        app.fix()
        assert owners(app.live, "/spec/replicas") == ["kubectl"]
        app.hold()
        assert_kept(app, GITS)
        app.fix()
        app.kubectl("scale", "--replicas=9", user=SAM)
        app.kubectl("set image", "app=api:sam", user=SAM)
        assert_kept(app, GITS)

    @pytest.mark.parametrize(
        ("user", "arguments", "cause"),
        [
            (SAM, ["--for=2h", "--reason=x"], f"{SAM} is in none of the groups that may take one: oncall"),
            (DANA, ["--for=8h1s", "--reason=x"], "the policy allows 8h at most"),
            (DANA, ["--for=2", "--reason=x"], "has no unit"),
            (DANA, ["--for=-2h", "--reason=x"], "is not a duration"),
            (DANA, ["--for=2h", "--reason= "], "--reason takes"),
            (DANA, ["--for=2h"], "--reason"),
            (DANA, ["--for=2h", "--reason=x", "spec.replica"], "did you mean 'replicas'?"),
            (DANA, ["--for=2h", "--reason=x", "status.replicas"], "it is never changed"),
        ],
    )
    def test_bad_input_changes_nothing(self, tenant, user, arguments, cause):
        app = deployed(tenant)
        before = app.live
        assert_refused(app.run("hold", *arguments, user=user), cause)
        assert app.live == before

    def test_where_the_policy_allows_none(self, tenant):
        service = deployed(
            tenant, git=reference("v1", "Service", "web") | {"spec": {"ports": [{"port": 80}]}}
        )
        assert_refused(
            service.run("hold", "--for=2h", "--reason=x"), "manualHolds does not cover this object"
        )
        app = deployed(tenant)
        succeeded(app.run("hold", "--for=2h", "--reason=x", "--dry-run"))
        assert service.held is app.held is None

    def test_annotations_and_entries_by_hand_gain_nothing(self, tenant):
        model, app = deployed(tenant, git=web("model")), deployed(tenant)
        model.hold()
        asked = {"fieldkeeper.io/hold": json.dumps({"seconds": 60, "reason": "x", "paths": []})}
        with pytest.raises(ApiError, match="none of the groups"):
            app.patch({"metadata": {"annotations": asked}}, SAM, manager="fieldkeeper-hold")
        app.patch({"metadata": {"annotations": asked | {"fieldkeeper.io/held": model.held}}}, SAM)
        app.fix()
        app.deploy({"metadata": {"annotations": asked}})
        assert (app.state, app.held) == (GITS, None)

        forged = f"fieldkeeper-hold:{DANA}"
        model.kubectl("scale", "--replicas=20")
        for count in (9, 8):
            model.patch({"spec": {"replicas": count}}, SAM, forged, subresource="scale")
        assert_kept(model, GITS)
        model.patch({"spec": {"replicas": 7}}, SAM, "kubectl", subresource="scale")
        entries = model.live["metadata"]["managedFields"]
        signed = [each | {"manager": forged} if each.get("subresource") else each for each in entries]
        model.patch({"metadata": {"managedFields": signed}}, SAM)
        assert_kept(model, GITS)

    def test_the_account_may_change_nothing_but_the_holds(self, installed, tenant):
        app = deployed(tenant)
        own = [
            "--kubeconfig",
            tenant.plane.kubeconfig_for(installed.namespace, "fieldkeeper"),
            "replace",
            "-f-",
        ]
        changes = [
            containers("evil:1"),
            *({"metadata": {key: {"a": "b"}}} for key in ("labels", "annotations")),
        ]
        for change in (
            *changes,
            {"metadata": {"finalizers": ["example.com/a"]}},
            {"metadata": {"labels": None}},
        ):
            done = tenant.plane.run("kubectl", *own, stdin=json.dumps(merged(app.live, change)))
            assert "only as a dry run" in done.stderr

    def test_nothing_is_left_after_a_removal(self, tenant):
        app = deployed(tenant)
        app.hold()
        app.fix()
        succeeded(fieldkeeper("release", "--all", "-n", tenant.name, plane=tenant.plane))
        assert "fieldkeeper" not in json.dumps(app.live)
        assert (app.state, owners(app.live, "/spec/replicas")) == (FIXED, ["kubectl"])


def test_turning_it_off_ends_the_holds(release, tenant):
    install(release, VALUES)
    app = deployed(tenant)
    app.hold()
    app.fix()
    release.upgrade({"policy": {"manualHolds": None}})
    wait_for(lambda: app.deploy() and app.state == GITS, "Git's values")
    assert not app.record and "fieldkeeper.io/hold" not in annotations(app.live)
