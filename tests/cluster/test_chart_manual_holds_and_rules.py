"""A manual hold on an object that other rules bind as well, and what each `release` ends."""

import json

import pytest

from tests.cluster.test_chart_manual_holds import FEW, FIXED, GITS, assert_kept, deployed
from tests.cluster.test_chart_unforced import installed_with, scale
from tests.testbed.command import succeeded
from tests.testbed.documents import merged
from tests.testbed.incident import MANUAL_HOLDS, containers, web

POLICY = {
    "presets": ["autoscaling", "flagger", "kapp"],
    "selfService": {"resources": ["deployments.apps"]},
    "manualHolds": MANUAL_HOLDS,
}
VALUES = {"replicaCount": 1, "policy": POLICY, "webhook": {"failurePolicy": "Ignore"}}
IMAGE = "spec.template.spec.containers[name=app].image"


class TestWithTheChart:
    installed = installed_with(VALUES)

    @pytest.mark.parametrize("deployer", FEW)
    @pytest.mark.parametrize("autoscaled", [False, True])
    def test_a_count_by_hand_is_kept_under_the_autoscaling_preset(self, tenant, deployer, autoscaled):
        app = deployed(tenant, deployer)
        if autoscaled:
            scale(app, 7)
        app.hold()
        app.fix()
        assert_kept(app, FIXED)
        succeeded(app.run("release"))
        app.deploy()
        # Helm 4 owns the count whoever scaled, so there it passes for the autoscaler's.
        assert app.state == ((20, "api:1") if autoscaled and deployer == "helm-ssa" else GITS)

    @pytest.mark.parametrize("deployer", ["flux", "pulumi"])
    def test_edits_that_the_deployer_takes_over_in_one_pass(self, tenant, deployer):
        app = deployed(tenant, deployer)
        app.hold()
        app.kubectl("patch", "-p", json.dumps({"spec": {"replicas": 20}}))
        app.kubectl("set image", "app=api:fix")
        assert_kept(app, FIXED)

    @pytest.mark.parametrize("deployer", FEW)
    def test_its_release_leaves_an_autoscalers_count(self, tenant, deployer):
        app = scale(deployed(tenant, deployer), 15)
        app.hold()
        app.kubectl("set image", "app=api:fix")
        assert [each["rule"] for each in app.explained()["kept"] if each["path"] == "spec.replicas"] == [
            "autoscaling/hpa"
        ]
        succeeded(app.run("release"))
        app.deploy()
        assert app.state == (15, "api:1")

    @pytest.mark.parametrize("deployer", FEW)
    def test_a_release_of_one_field_leaves_the_hold(self, tenant, deployer):
        app = deployed(tenant, deployer)
        app.hold()
        for path, state in (("spec.replicas", (2, "api:fix")), (IMAGE, (20, "api:1"))):
            app.fix()
            succeeded(app.run("release", path))
            assert_kept(app, state)

    @pytest.mark.parametrize("paths", [[], [IMAGE]])
    def test_an_earlier_release_stands_and_spares_the_edits(self, tenant, paths):
        app = deployed(
            tenant, git=merged(web(), {"metadata": {"annotations": {"fieldkeeper.io/keep": IMAGE}}})
        )
        app.patch(containers("api:bad"), patch_type="strategic")
        succeeded(app.run("release", *paths))
        app.hold()
        app.kubectl("scale", "--replicas=20")
        assert_kept(app, (20, "api:1"))
