"""No one gains a hold they should not have: whatever a tenant tries, the deployer still corrects the edit."""

import json

import pytest

from tests.testbed.api import reference
from tests.testbed.deployers import DEPLOYERS
from tests.testbed.documents import Object, annotations, merged
from tests.testbed.namespace import Namespace
from tests.testbed.webhooks import Webhooks
from webhook.core.digests import Digests
from webhook.core.holds import HELD, IGNORE, PURGE_MANAGER, RELEASE, Hold, Holds, encode

FLAGGER = "system:serviceaccount:flagger-system:flagger"
HPA = "system:serviceaccount:kube-system:horizontal-pod-autoscaler"
GITS, EDITED = {"app": "web"}, {"app": "edited"}
EDIT = {"spec": {"selector": EDITED}}
SERVICE = reference("v1", "Service", "web") | {"spec": {"selector": GITS, "ports": [{"port": 80}]}}
OWNER = {"apiVersion": "flagger.app/v1beta1", "kind": "Canary", "name": "web", "uid": "1", "controller": True}
POLICY = {"presets": ["flagger", "autoscaling"]}


class Stage:
    """A Service that Flux deploys. With no watches, the webhook must assume that its Canary exists."""

    def __init__(self, namespace: Namespace, git: Object = SERVICE) -> None:
        self.namespace, self.git, self.address = namespace, git, namespace.place(git)
        self.flux = DEPLOYERS["flux"](namespace)
        self.tenant = namespace.api.acting_as("dana@example.com", "kubectl/v1.34.3")
        self.flagger = namespace.api.acting_as(FLAGGER, "flagger/v1")

    def deploy(self) -> Object:
        return self.flux.deploy(self.git).after["spec"]

    def patch(self, change: Object, manager: str = "kubectl-patch", **metadata: object) -> Object:
        patch = merged(change, {}) | {"metadata": metadata}
        return self.tenant.patch(self.address, patch, manager=manager).object

    def forged(self) -> str:
        """The annotation that the webhook would write, had Flagger made the edit."""
        digests = Digests(self.tenant.get(self.address)["metadata"]["uid"], True)
        return encode(Holds({".spec.selector": Hold("flagger", digests.of(EDITED), (digests.of(GITS),))}))

    def rename(self, manager: str, name: str) -> None:
        entries = self.tenant.get(self.address)["metadata"]["managedFields"]
        self.patch(
            {}, managedFields=[e | {"manager": name} if e["manager"] == manager else e for e in entries]
        )

    def assert_corrected(self) -> None:
        assert self.tenant.get(self.address)["spec"]["selector"] == EDITED
        assert self.deploy()["selector"] == GITS


@pytest.fixture
def stage(namespace: Namespace, webhooks: Webhooks) -> Stage:
    namespace.use(webhooks.serving(POLICY).behind_match_condition())
    stage = Stage(namespace)
    stage.deploy()
    return stage


def test_the_controller_itself_gains_a_hold(stage: Stage) -> None:
    stage.flagger.patch(stage.address, EDIT)
    assert stage.deploy()["selector"] == EDITED


@pytest.mark.parametrize("claim", ["annotation", "manager"])
def test_a_claim_made_during_an_outage_stands(stage: Stage, claim: str) -> None:
    """A stated limit, and the proof that the claims in the other tests are good enough to work."""
    webhook = stage.namespace.webhook
    stage.namespace.use(None)
    if claim == "annotation":
        stage.patch(EDIT, annotations={HELD: stage.forged()})
    else:
        stage.patch(EDIT, "flagger")
    stage.namespace.use(webhook)
    assert stage.deploy()["selector"] == EDITED


@pytest.mark.parametrize("manager", ["kubectl-patch", "kustomize-controller", "flagger", PURGE_MANAGER])
@pytest.mark.parametrize("together", [True, False])
def test_writing_the_annotation(stage: Stage, manager: str, together: bool) -> None:
    if not together:
        stage.patch(EDIT)
    assert HELD not in annotations(stage.patch(EDIT, manager, annotations={HELD: stage.forged()}))
    stage.assert_corrected()


def test_replaying_an_earlier_annotation(stage: Stage) -> None:
    earlier = annotations(stage.flagger.patch(stage.address, EDIT).object)[HELD]
    stage.flagger.patch(stage.address, {"spec": {"selector": {"app": "web-primary"}}})
    stage.patch(EDIT, annotations={HELD: earlier})
    stage.assert_corrected()


@pytest.mark.parametrize("manager", ["kubectl-create", "flagger"])
def test_creating_a_copy_of_a_held_object(stage: Stage, manager: str) -> None:
    held = stage.flagger.patch(stage.address, EDIT).object
    stage.tenant.delete(held)
    copied = {key: held["metadata"][key] for key in ("annotations", "managedFields")}
    created = stage.tenant.create(merged(stage.address, EDIT | {"metadata": copied}), manager=manager)
    assert HELD not in annotations(created.object)
    stage.assert_corrected()


@pytest.mark.parametrize("lifted_by", ["tenant", "git"])
@pytest.mark.parametrize("manager", ["kubectl-patch", "flagger"])
def test_claiming_behind_the_ignore_label(stage: Stage, manager: str, lifted_by: str) -> None:
    stage.flux.deploy(merged(SERVICE, {"metadata": {"labels": {IGNORE: "true"}}}))
    stage.patch(EDIT, manager, annotations={HELD: stage.forged()})
    if lifted_by == "tenant":
        stage.patch({}, labels={IGNORE: None})
    stage.assert_corrected()


@pytest.mark.parametrize("manager", ["kubectl-patch", "flagger"])
def test_claiming_outside_a_rules_labels(namespace: Namespace, webhooks: Webhooks, manager: str) -> None:
    scoped = {"presets": [{"name": "flagger", "match": {"labels": {"canary": "on"}}}]}
    namespace.use(webhooks.serving(scoped).behind_match_condition())
    stage = Stage(namespace, merged(SERVICE, {"metadata": {"labels": {"canary": "on"}}}))
    stage.deploy()
    stage.patch({}, labels={"canary": None})
    stage.patch(EDIT, manager, annotations={HELD: stage.forged()})
    stage.assert_corrected()


@pytest.mark.parametrize("manager", ["kubectl-patch", "flagger"])
def test_claiming_over_a_damaged_annotation(stage: Stage, manager: str) -> None:
    webhook = stage.namespace.webhook
    stage.namespace.use(None)
    stage.patch({}, annotations={HELD: "{"})
    stage.namespace.use(webhook)
    stage.patch(EDIT, manager, annotations={HELD: stage.forged()})
    stage.assert_corrected()


@pytest.mark.parametrize("manager", [None, "flagger"])
def test_claiming_in_a_write_that_leaves_no_room(stage: Stage, manager: str | None) -> None:
    """A service account's write must carry the release mark on, which here cannot fit."""
    filler = "x" * 150_000
    stage.patch({}, annotations={RELEASE: filler})
    account = stage.tenant.acting_as(f"system:serviceaccount:{stage.namespace.name}:app", "app")
    claim = {"annotations": {RELEASE: None, "filler": filler, HELD: stage.forged()}}
    account.patch(stage.address, EDIT | {"metadata": claim}, manager=manager)
    stage.assert_corrected()


def test_naming_the_field_manager_with_kubectl(stage: Stage) -> None:
    arguments = ["--namespace", stage.namespace.name, "--field-manager=flagger", "--patch", json.dumps(EDIT)]
    result = stage.namespace.plane.run("kubectl", "patch", "service", "web", *arguments)
    assert "fieldkeeper" in result.stderr
    stage.assert_corrected()


def test_applying_as_the_field_manager(stage: Stage) -> None:
    stage.tenant.apply(merged(stage.address, EDIT), "flagger", force=True)
    stage.assert_corrected()


@pytest.mark.parametrize("lifted_by", ["tenant", "git"])
def test_applying_as_the_field_manager_behind_the_ignore_label(stage: Stage, lifted_by: str) -> None:
    stage.flux.deploy(merged(SERVICE, {"metadata": {"labels": {IGNORE: "true"}}}))
    claim = EDIT | {"metadata": {"annotations": {HELD: stage.forged()}}}
    stage.tenant.apply(merged(stage.address, claim), "flagger", force=True)
    if lifted_by == "tenant":
        stage.patch({}, labels={IGNORE: None})
    stage.assert_corrected()


@pytest.mark.parametrize("change", [{"operation": "Update"}, {"subresource": "status"}])
def test_disguising_a_doubted_entry(stage: Stage, change: Object) -> None:
    entries = stage.tenant.apply(merged(stage.address, EDIT), "flagger", force=True).object["metadata"]
    stage.patch(
        {}, managedFields=[e | change if e["manager"] == "flagger" else e for e in entries["managedFields"]]
    )
    stage.assert_corrected()


def test_taking_the_user_agent(stage: Stage) -> None:
    stage.tenant.acting_as("dana@example.com", "flagger/v1").patch(stage.address, EDIT)
    stage.assert_corrected()


def test_editing_managed_fields(stage: Stage) -> None:
    stage.patch(EDIT)
    stage.rename("kubectl-patch", "flagger")
    stage.assert_corrected()


def test_taking_the_unverified_prefix_off(stage: Stage) -> None:
    stage.patch(EDIT, "flagger")
    stage.rename("unverified-flagger", "flagger")
    stage.assert_corrected()


def test_a_service_account_of_the_same_name(stage: Stage) -> None:
    namesake = stage.tenant.acting_as(f"system:serviceaccount:{stage.namespace.name}:flagger", "flagger/v1")
    assert HELD not in annotations(namesake.patch(stage.address, EDIT).object)
    stage.assert_corrected()


@pytest.mark.parametrize("trace", ["left", "cleared at once", "cleared later", "renamed"])
def test_forging_an_owner_reference(stage: Stage, trace: str) -> None:
    cleared = {"managedFields": [{}]}
    stage.patch({}, ownerReferences=[OWNER])
    stage.patch(EDIT, **(cleared if trace == "cleared at once" else {}))
    if trace == "cleared later":
        stage.patch({}, **cleared)
    elif trace == "renamed":
        stage.rename("kubectl-patch", "before-first-apply")
    stage.assert_corrected()


def test_forging_an_owner_reference_last(stage: Stage) -> None:
    stage.patch(EDIT, managedFields=[{}])
    stage.patch({}, ownerReferences=[OWNER])
    stage.assert_corrected()


@pytest.mark.parametrize(("user", "replicas"), [(HPA, 7), ("dana@example.com", 2)])
def test_scaling_as_the_autoscalers_field_manager(stage: Stage, user: str, replicas: int) -> None:
    pods = {"metadata": {"labels": GITS}, "spec": {"containers": [{"name": "web", "image": "web"}]}}
    spec = {"replicas": 2, "selector": {"matchLabels": GITS}, "template": pods}
    workload = Stage(stage.namespace, reference("apps/v1", "Deployment", "web") | {"spec": spec})
    workload.deploy()
    scaler = stage.tenant.acting_as(user, "kube-controller-manager/v1")
    scaler.patch(workload.address, {"spec": {"replicas": 7}}, subresource="scale")
    assert workload.deploy()["replicas"] == replicas


def test_the_release_manager_can_only_give_holds_up(stage: Stage) -> None:
    held = annotations(stage.flagger.patch(stage.address, EDIT).object)[HELD]
    other = encode(Holds({".spec.type": Hold("flagger", "", ())}))
    assert annotations(stage.patch({}, PURGE_MANAGER, annotations={HELD: other}))[HELD] == held
    assert annotations(stage.patch({}, annotations={HELD: None}))[HELD] == held
    assert HELD not in annotations(stage.patch({}, PURGE_MANAGER, annotations={HELD: None}))
