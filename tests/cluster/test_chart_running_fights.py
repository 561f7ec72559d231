"""One line in a manifest ends a fight that is under way. `running-fights.yaml` has more of each kind."""

import pytest

from tests.cli.test_fights import running
from tests.cluster.test_chart_seeing import IMAGE, deployed
from tests.cluster.test_chart_unforced import installed_with
from tests.testbed.api import ApiError, reference
from tests.testbed.command import fieldkeeper, succeeded
from tests.testbed.deployers import DeployError
from tests.testbed.documents import annotations, merged, owners
from tests.testbed.incident import containers, web

KEEP, KEEP_FOR = "fieldkeeper.io/keep", "fieldkeeper.io/keep-for"
JOB, ACK = "system:serviceaccount:shop:scheduler", "system:serviceaccount:ack-system:ack-iam-controller"
RESOURCES = ["deployments.apps", "services", "persistentvolumeclaims", "roles.iam.services.k8s.aws"]
VALUES = {"replicaCount": 1, "policy": {"selfService": {"resources": RESOURCES}}}


def grown_claim(tenant, deployer):
    growable = {"provisioner": "example.com/disk", "allowVolumeExpansion": True}
    tenant.create(reference("storage.k8s.io/v1", "StorageClass", tenant.name) | growable)
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": tenant.name}
    claim = reference("v1", "PersistentVolumeClaim", "videos") | {"spec": spec}
    app = deployed(tenant, merged(claim, size("2Gi")), deployer)
    app.patch({"status": {"phase": "Bound", "capacity": {"storage": "2Gi"}}}, subresource="status")
    app.patch(size("6Gi"))
    return app


def size(storage):
    return {"spec": {"resources": {"requests": {"storage": storage}}}}


ANNOTATED_CLAIM = {"metadata": {"annotations": {KEEP: "spec.resources.requests.storage"}}}


def test_with_no_webhook_a_grown_claim_refuses_each_deploy(tenant):
    with pytest.raises(ApiError, match="422"):
        grown_claim(tenant, "flux").deploy(ANNOTATED_CLAIM)


def test_with_no_webhook_a_jobs_count_is_reverted(tenant):
    app = deployed(tenant, web(), keep="spec.replicas", keep_for="shop/scheduler")
    app.kubectl("scale", "--replicas=8", user=JOB)
    assert app.deploy()["spec"]["replicas"] == 2


class TestWithTheChart:
    installed = installed_with(VALUES)

    @pytest.mark.parametrize("deployer", ["flux", "argocd", "argocd-ssa", "helm3"])
    def test_the_annotation_arrives_on_a_grown_claim(self, tenant, deployer):
        app = grown_claim(tenant, deployer)
        with pytest.raises((ApiError, DeployError), match="less than"):
            app.deploy()
        assert app.deploy(ANNOTATED_CLAIM)["spec"]["resources"] == size("6Gi")["spec"]["resources"]
        assert app.event("FieldKept", "Git's value is not in effect")
        app.assert_at_peace()
        assert app.deploy(size("9Gi"))["spec"]["resources"] == size("9Gi")["spec"]["resources"]

    @pytest.mark.parametrize("deployer", ["flux", "argocd", "kapp", "helm3"])
    def test_a_named_account_runs_kubectl_scale(self, tenant, deployer):
        app = deployed(tenant, web(), deployer, keep="spec.replicas", keep_for="shop/scheduler")
        for count in (8, 9, 0, 8):
            assert not app.kubectl("scale", f"--replicas={count}", user=JOB)
            assert app.deploy()["spec"]["replicas"] == count
            app.assert_at_peace()
        assert app.explained()["kept"][-1]["account"] == JOB
        app.kubectl("scale", "--replicas=5")
        app.kubectl("scale", "--replicas=6", user=JOB)
        assert app.deploy()["spec"]["replicas"] == 6
        app.kubectl("scale", "--replicas=5")
        assert app.deploy()["spec"]["replicas"] == 2
        app.kubectl("scale", "--replicas=8", user=JOB)
        assert app.deploy({"spec": {"replicas": 3}})["spec"]["replicas"] == 3

    def test_an_unnamed_account_is_pointed_to_keep_for(self, tenant):
        app, plain = deployed(tenant, web(), keep=f"spec.replicas, {IMAGE}"), deployed(tenant, web("plain"))
        for verb, argument in (("scale", "--replicas=8"), ("set image", "app=api:2")):
            assert f"add {KEEP_FOR}: shop/scheduler" in app.kubectl(verb, argument, user=JOB)
            assert not plain.kubectl(verb, argument, user=JOB)
        assert owners(plain.live, "/spec/replicas") == ["kubectl"]
        assert f"kubectl-set; if a script ran that, name its account in {KEEP_FOR}" in succeeded(
            app.run("explain")
        )
        app.event("FieldChanged", KEEP_FOR)
        app.deploy()
        assert app.state == (2, "api:1")
        assert "shop/scheduler changes a path with kubectl" in succeeded(app.run("explain"))

    def test_fights_points_there_too(self, tenant):
        app = deployed(tenant, web(), keep=IMAGE)

        def script():
            app.patch(containers("api:2"), JOB, patch_type="strategic", manager="kubectl-set")

        with running(script, app.deploy):
            table, advice = (
                fieldkeeper("fights", "deploy", "-n", tenant.name, "-d", "2s", *flags, plane=tenant.plane)
                for flags in ([], ["--suggest"])
            )
        assert KEEP_FOR in table.stderr and KEEP_FOR in succeeded(advice)

    def test_a_named_account_patches_under_helm_4(self, tenant):
        spec = {"selector": {"pod": "cache-0"}, "ports": [{"port": 6379}]}
        git = reference("v1", "Service", "cache") | {"spec": spec}
        app = deployed(tenant, git, "helm-ssa", keep="spec.selector", keep_for="shop/scheduler")
        app.kubectl("patch", "-p", '{"spec": {"selector": {"pod": "cache-2"}}}', user=JOB)
        assert app.deploy({"metadata": {"labels": {"a": "b"}}})["spec"]["selector"] == {"pod": "cache-2"}

    def test_the_note_that_wakes_a_workload_outlasts_kapp(self, tenant):
        app = deployed(tenant, web(), "kapp", keep="spec.replicas")
        app.patch({"metadata": {"annotations": {"sleeper/count": "2"}}, "spec": {"replicas": 0}})
        after = app.deploy(containers("api:2"))
        assert (app.state, annotations(after)["sleeper/count"]) == ((0, "api:2"), "2")

    def test_acks_tag_stays_and_the_annotation_says_who_keeps_it(self, tenant):
        own, *gits = ({"key": key, "value": "1"} for key in ("billing", "owner", "tier"))
        git = reference("iam.services.k8s.aws/v1alpha1", "Role", "mailer") | {"spec": {"tags": gits}}
        app = deployed(tenant, git, "argocd", keep="spec.tags")
        app.patch({"spec": {"tags": [own, *gits]}}, ACK, "controller")
        assert app.event("BadAnnotation", "spec.tags is left to the policy's rule ack/spec")
        app.target = "roles.iam/mailer"
        assert "spec.tags is left to the policy's rule ack/spec" in succeeded(app.run("explain"))
        assert app.deploy({"spec": {"tags": gits[:1]}})["spec"]["tags"] == [own, gits[0]]
