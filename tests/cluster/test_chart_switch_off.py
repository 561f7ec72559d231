"""The ignore label stays until a person lifts it, and a bad policy fails the write that brings it."""

import json

import pytest

from tests.cluster.test_chart_policy import BAD_POLICY
from tests.cluster.test_chart_unforced import MEMORY as MEMORY_POINTER
from tests.cluster.test_chart_unforced import VALUES, installed_with, memory, raised
from tests.testbed.api import ApiError, reference
from tests.testbed.arena import Arena
from tests.testbed.command import fieldkeeper, succeeded
from tests.testbed.deployers import DeployError
from tests.testbed.deployers.base import checked
from tests.testbed.documents import labels, merged, owners, value_at
from tests.testbed.installation import Installation
from tests.testbed.processes import wait_for

IGNORE = "fieldkeeper.io/ignore"
LABEL = "/metadata/labels/fieldkeeper.io~1ignore"
BAD_RULE = {"name": "typo", "resources": ["services"], "keep": ["spec..selector"]}


def label(arena, text, *flags):
    name, kind = arena.address["metadata"]["name"], arena.address["kind"]
    checked(
        arena.namespace.plane.run("kubectl", "label", kind, name, text, "-n", arena.namespace.name, *flags)
    )


def managed_namespace(tenant, deployer):
    arena = Arena(tenant, reference("v1", "Namespace", tenant.name), deployer)
    arena.deploy()
    return arena


@pytest.mark.parametrize("deployer", ["flux", "kapp"])
def test_with_no_webhook_a_deploy_removes_the_label(tenant, deployer):
    for arena in (raised(tenant, deployer=deployer), managed_namespace(tenant, deployer)):
        label(arena, f"{IGNORE}=true")
        assert IGNORE not in labels(arena.deploy())


class TestWithTheChart:
    installed = installed_with(VALUES)

    @pytest.mark.parametrize("deployer", ["flux", "kapp", "argocd", "argocd-ssa", "helm-controller"])
    @pytest.mark.parametrize("on", ["object", "namespace"])
    def test_the_label_stays_until_a_person_lifts_it(self, tenant, deployer, on):
        app = raised(tenant, deployer=deployer)
        labelled = app if on == "object" else managed_namespace(tenant, deployer)
        label(labelled, f"{IGNORE}=true")
        labelled.deploy()
        wait_for(lambda: value_at(app.deploy(), MEMORY_POINTER) == "64Mi", "holding to stop")
        app.patch(memory("1Gi"), patch_type="strategic")
        labelled.deploy()
        assert value_at(app.deploy(), MEMORY_POINTER) == "64Mi"
        labelled.assert_at_peace()
        assert labels(labelled.live)[IGNORE] == "true"

        label(labelled, f"{IGNORE}-")
        assert IGNORE not in labels(labelled.deploy())

        def holds_again():
            app.patch(memory("1Gi"), patch_type="strategic")
            return value_at(app.deploy(), MEMORY_POINTER) == "1Gi"

        wait_for(holds_again, "holding to resume")

    @pytest.mark.parametrize("deployer", ["flux", "kapp", "kubectl", "helm-ssa"])
    def test_a_label_from_git_goes_with_git(self, tenant, deployer):
        app = raised(tenant, deployer=deployer)
        assert IGNORE in labels(app.deploy({"metadata": {"labels": {IGNORE: "true"}}}))
        assert IGNORE not in labels(app.deploy({"metadata": {"labels": {IGNORE: None}}}))

    def test_a_controller_that_wipes_labels_leaves_it(self, tenant):
        app = raised(tenant, deployer="flux")
        label(app, f"{IGNORE}=true")
        assert labels(app.patch({"metadata": {"labels": None}})) == {IGNORE: "true"}

    def test_a_program_may_lift_its_own(self, tenant):
        app = raised(tenant, deployer="flux")
        app.patch({"metadata": {"labels": {IGNORE: "true"}}})
        assert IGNORE not in labels(app.patch({"metadata": {"labels": {IGNORE: None}}}))

    def test_labels_that_are_set_in_an_outage(self, installed, tenant):
        plain, named = (raised(tenant, name, "flux") for name in ("plain", "named"))
        installed.cut_off()
        try:
            label(plain, f"{IGNORE}=true")
            label(named, f"{IGNORE}=true", "--field-manager=on-call")
            assert IGNORE in labels(named.deploy())
        finally:
            installed.route()
        installed.wait_until_called(
            merged(plain.git, {"metadata": {"name": "probe", "namespace": "default"}})
        )
        assert IGNORE in labels(plain.deploy())
        plain.assert_at_peace()

    def test_other_writes_to_an_ignored_object_are_not_sent(self, installed, tenant):
        app = raised(tenant, deployer="flux")
        label(app, f"{IGNORE}=true")
        installed.wait_until_called(merged(app.git, {"metadata": {"name": "probe", "namespace": "default"}}))
        before = installed.metric("fieldkeeper_reviews_total")
        app.deploy(memory("128Mi"))
        app.patch(memory("1Gi"), patch_type="strategic")
        assert installed.metric("fieldkeeper_reviews_total") == before

    def test_the_label_is_kubectls_again_after_a_removal(self, installed, tenant):
        app = raised(tenant, deployer="flux")
        label(app, f"{IGNORE}=true")
        assert owners(app.live, LABEL) == ["fieldkeeper-ignore"]
        installed.cut_off()
        try:
            succeeded(fieldkeeper("release", "--all", "-n", tenant.name, plane=tenant.plane))
        finally:
            installed.route()
        assert owners(app.live, LABEL) == ["kubectl-label"]


@pytest.mark.parametrize("helm", ["helm3", "helm4"])
def test_a_bad_policy_fails_the_upgrade(chart_plane, helm):
    with Installation(chart_plane, helm) as release:
        release.install({"replicaCount": 1})
        release.wait_until_called()
        good = release.api.get(release.policy_map)["data"]
        with pytest.raises(
            DeployError, match=r"policy.yaml: line \d+: rule 'typo': bad path 'spec..selector'"
        ):
            release.upgrade({"policy": {"rules": [BAD_RULE]}})
        assert release.api.get(release.policy_map)["data"] == good
        assert release.metric("fieldkeeper_policy_state", state="current") == 1
        release.upgrade({"policy": {"rules": [BAD_RULE | {"keep": ["spec.selector"]}]}})
        assert "typo" in release.api.get(release.policy_map)["data"]["policy.yaml"]


def test_a_bad_policy_fails_any_write_of_its_config_map(release):
    release.policy_map = own = release.reference("ConfigMap", "team-policy")
    release.api.create(own)
    release.write_policy({"presets": ["flagger"]})
    release.install({"replicaCount": 1, "existingPolicyConfigMap": "team-policy"})
    release.wait_until_called()
    for policy, cause in (
        (BAD_POLICY, "line 4: unknown preset 'flaggr'"),
        ("rules: [", "bad YAML"),
        ("", "empty"),
    ):
        with pytest.raises(ApiError, match=f"403: .*{cause}"):
            release.write_policy(policy)
    with pytest.raises(ApiError, match=r"no key policy\.yaml"):
        release.api.patch(own, {"data": {"policy.yaml": None}})
    applied = release.plane.run(
        "kubectl", "apply", "-f-", stdin=json.dumps(own | {"data": {"policy.yaml": "a: b"}})
    )
    assert applied.returncode and "line 1: unknown key 'a'" in applied.stderr

    release.api.create(release.reference("ConfigMap", "other") | {"data": {"policy.yaml": "rules: ["}})
    # One that a newer chart brings is stored. While it is, other changes of its ConfigMap pass.
    assert "cannot read" in release.write_unreadable_policy(BAD_POLICY)[0]
    release.api.patch(own, {"metadata": {"labels": {"team": "platform"}}})
