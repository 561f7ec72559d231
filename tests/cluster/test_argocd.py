"""The real Argo CD, with self-heal on, beside Argo Rollouts' and the image updater's writes."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import pytest

from tests.testbed import argocd, crds
from tests.testbed.api import reference
from tests.testbed.argocd import ArgoCd
from tests.testbed.audit import AuditLog
from tests.testbed.control_plane import ControlPlane
from tests.testbed.controllers.generic import Controller
from tests.testbed.documents import Object, annotations, merged, owners
from tests.testbed.git import Repository
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from tests.testbed.webhooks import Webhook, Webhooks

SERVER_SIDE_DIFF = "ServerSideDiff=true,IncludeMutationWebhook=true"
ROLLOUTS = "system:serviceaccount:argo-rollouts:argo-rollouts"
UPDATER = "system:serviceaccount:argocd:argocd-image-updater"
STATIC = {
    "name": "static",
    "match": [{"uri": {"prefix": "/img"}}],
    "route": [{"destination": {"host": "cdn"}}],
}
ACK = "system:serviceaccount:ack-system:ack-controller"
RESOLVED = {
    "one": (
        ("efs.services.k8s.aws", "v1alpha1", "MountTarget", "mounttargets"),
        lambda name: {"subnetID": "subnet-1", "fileSystemRef": {"from": {"name": name}}},
        {"fileSystemRef": None, "fileSystemID": "fs-1", "ipAddress": "10.0.1.9"},
    ),
    "several": (
        ("eks.services.k8s.aws", "v1alpha1", "Cluster", "clusters"),
        lambda name: {"vpc": {"private": True, "subnetRefs": [{"from": {"name": name}}]}},
        {"vpc": {"subnetRefs": None, "subnetIDs": ["subnet-1"]}, "network": {"ipFamily": "ipv4"}},
    ),
}
"""A kind, its spec in Git with a reference to a name, and ACK's write."""

both_applies = pytest.mark.parametrize("apply", ["ServerSideApply=false", "ServerSideApply=true"])


@pytest.fixture(scope="module")
def audit(tmp_path_factory: pytest.TempPathFactory) -> AuditLog:
    return AuditLog(tmp_path_factory.mktemp("audit"), argocd.USER)


@pytest.fixture(scope="module")
def argo(tmp_path_factory: pytest.TempPathFactory, audit: AuditLog) -> Iterator[ArgoCd]:
    with ControlPlane(tmp_path_factory.mktemp("argocd-plane"), *audit.flags) as plane:
        spec = {"hosts": ["string"], "http": [{"name": "string", "route": [{"weight": "integer"}]}]}
        definition = crds.definition("networking.istio.io", "v1", "VirtualService", "virtualservices", spec)
        crds.install(
            plane.api, [definition, *(crds.definition(*kind, {}) for kind, _, _ in RESOLVED.values())]
        )
        with ArgoCd(plane) as running:
            yield running


@pytest.fixture
def webhook(webhooks: Webhooks) -> Webhook:
    return webhooks.serving({"presets": ["ack", "argo-rollouts", "image-updater"]})


@pytest.fixture
def repository(argo: ArgoCd, tmp_path: Path) -> Iterator[Repository]:
    """Applications go when the test ends, so that no fight goes on beside the next."""
    yield Repository(tmp_path / "repository")
    for application in argo.api.items("argoproj.io/v1alpha1", "Application"):
        argo.api.delete(application)


def split(canary: int) -> Object:
    weights = {"shop-stable": 100 - canary, "shop-canary": canary}
    route = [{"destination": {"host": host}, "weight": weight} for host, weight in weights.items()]
    return {"name": "primary", "route": route}


def with_options(application: Object, apply: str, diff: str) -> Object:
    metadata = {"annotations": {"argocd.argoproj.io/compare-options": diff}}
    return merged(application, {"metadata": metadata, "spec": {"syncPolicy": {"syncOptions": [apply]}}})


class Canary:
    """A VirtualService that Argo CD has synced, in a namespace of its own."""

    def __init__(
        self, argo: ArgoCd, repository: Repository, webhook: Webhook | None, apply: str, diff: str
    ) -> None:
        self._argo, self._repository = argo, repository
        self.namespace = namespace = Namespace(argo.plane)
        namespace.use(webhook)
        self.target = reference("networking.istio.io/v1", "VirtualService", "shop", namespace.name)
        self.path = argo.api.path(self.target)
        application = argo.application(
            namespace.name, {"repoURL": repository.url, "path": "."}, namespace.name
        )
        self.application = with_options(application, apply, diff)
        revision = self.commit(split(0))
        argo.api.create(self.application)
        argo.wait_until_synced(self.application, revision)

    def commit(self, *routes: Object) -> str:
        return self._repository.commit(
            {"shop.json": self.target | {"spec": {"hosts": ["shop"], "http": routes}}}
        )

    def step(self, *routes: Object) -> Object:
        rollouts = Controller(self._argo.api, ROLLOUTS, "rollouts-controller")
        return rollouts.write(self.target, {"spec": {"http": list(routes)}}).after

    def stored(self) -> Object:
        return self._argo.api.get(self.target)


@both_applies
def test_a_canary_runs_in_peace_and_a_new_route_lands(
    apply: str, argo: ArgoCd, repository: Repository, webhook: Webhook, audit: AuditLog
) -> None:
    canary = Canary(argo, repository, webhook, apply, SERVER_SIDE_DIFF)

    def step_in_peace(*routes: Object) -> None:
        writes, lapses = audit.count(canary.path), argo.times_out_of_sync(canary.application)
        diffs = audit.count(canary.path, dry_run=True)
        written = canary.step(*routes)
        wait_for(lambda: audit.count(canary.path, dry_run=True) > diffs, "Argo CD to compare the step")
        diffs = audit.count(canary.path, dry_run=True)
        assert argo.refresh(canary.application)["sync"]["status"] == "Synced"
        wait_for(
            lambda: audit.count(canary.path, dry_run=True) > diffs, "a refresh to pass the cached diff by"
        )
        assert canary.stored() == written
        assert (audit.count(canary.path), argo.times_out_of_sync(canary.application)) == (writes, lapses)

    for weight in (10, 30):
        step_in_peace(split(weight))

    writes = audit.count(canary.path)
    argo.wait_until_synced(canary.application, canary.commit(STATIC, split(0)))
    assert canary.stored()["spec"]["http"] == [STATIC, split(30)]
    assert audit.count(canary.path) > writes

    for weight in (60, 100, 0):
        step_in_peace(STATIC, split(weight))
    assert "fieldkeeper.io/held" not in annotations(canary.stored())


@both_applies
def test_without_the_webhook_each_step_is_reverted(apply: str, argo: ArgoCd, repository: Repository) -> None:
    canary = Canary(argo, repository, None, apply, SERVER_SIDE_DIFF)
    for weight in (10, 30):
        assert canary.step(split(weight))["spec"]["http"] == [split(weight)]
        wait_for(lambda: canary.stored()["spec"]["http"] == [split(0)], "self-heal to revert the step")
    assert argo.times_out_of_sync(canary.application) > 1


@both_applies
def test_without_server_side_diff_self_heal_retries_and_changes_nothing(
    apply: str, argo: ArgoCd, repository: Repository, webhook: Webhook, audit: AuditLog
) -> None:
    canary = Canary(argo, repository, webhook, apply, "ServerSideDiff=false")
    writes = audit.count(canary.path)
    written = canary.step(split(10))

    def has_retried() -> bool:
        return argo.refresh(canary.application) and audit.count(canary.path) >= writes + 2

    wait_for(has_retried, "two attempts to heal")
    assert argo.refresh(canary.application)["sync"]["status"] == "OutOfSync"
    assert canary.stored() == written


@both_applies
def test_a_parent_app_leaves_the_updaters_tag(
    apply: str, argo: ArgoCd, repository: Repository, webhook: Webhook
) -> None:
    argo.namespace.use(webhook)
    destination = Namespace(argo.plane).name
    rendered = reference("v1", "ConfigMap", "cart", destination)

    def parameters(tag: str, colour: str) -> list[Object]:
        return [{"name": "colour", "value": colour}, {"name": "tag", "value": tag}]

    def child_with(tag: str, colour: str) -> Object:
        source = {"repoURL": repository.url, "path": "chart", "helm": {"parameters": parameters(tag, colour)}}
        marks = {"annotations": {"argocd-image-updater.argoproj.io/image-list": "example.com/cart"}}
        return merged(argo.application(f"{destination}-cart", source, destination), {"metadata": marks})

    def wait_for_rollout(tag: str, colour: str) -> None:
        data = {"tag": tag, "colour": colour}
        wait_for(lambda: (argo.api.find(rendered) or {}).get("data") == data, f"the child to deploy {data}")

    child = child_with("v1", "red")
    chart = {
        "chart/Chart.yaml": {"apiVersion": "v2", "name": "cart", "version": "1.0.0"},
        "chart/templates/cart.yaml": rendered
        | {"data": {"tag": "{{.Values.tag}}", "colour": "{{.Values.colour}}"}},
    }
    revision = repository.commit({"apps/cart.json": child, **chart})
    parent = argo.application(destination, {"repoURL": repository.url, "path": "apps"}, argocd.NAMESPACE)
    parent = argo.api.create(with_options(parent, apply, SERVER_SIDE_DIFF)).object
    argo.wait_until_synced(parent, revision)
    wait_for_rollout("v1", "red")
    argo.wait_until_synced(child, revision)

    # The child's sync is a series of writes to the Application by a user who is a deployer.
    updater = Controller(argo.api, UPDATER, "argocd-image-updater", "patch")
    updater.write(child, {"spec": {"source": {"helm": {"parameters": parameters("v2", "red")}}}})
    wait_for_rollout("v2", "red")
    argo.wait_until_synced(child, revision)
    assert "fieldkeeper.io/held" in annotations(argo.api.get(child))
    # Holds or none, a parent can flicker while its child syncs: the child changes under the diff.
    wait_for(lambda: argo.refresh(parent)["sync"]["status"] == "Synced", "the parent to be Synced")

    argo.wait_until_synced(parent, repository.commit({"apps/cart.json": child_with("v1", "blue")}))
    wait_for_rollout("v2", "blue")
    argo.wait_until_synced(parent, repository.commit({"apps/cart.json": child_with("v3", "blue")}))
    wait_for_rollout("v3", "blue")
    stored = argo.api.get(child)
    assert "fieldkeeper.io/held" not in annotations(stored)
    synced = [entry["source"]["helm"]["parameters"] for entry in stored["status"]["history"]]
    steps = [parameters("v1", "red"), parameters("v2", "red"), parameters("v2", "blue")]
    assert [step for step, _ in groupby(synced)][:3] == steps


@both_applies
@pytest.mark.parametrize("references", RESOLVED)
def test_a_resolved_reference_is_synced(
    references: str, apply: str, argo: ArgoCd, repository: Repository, webhook: Webhook, audit: AuditLog
) -> None:
    (group, version, kind, _), spec, resolved = RESOLVED[references]
    namespace = Namespace(argo.plane)
    namespace.use(webhook)
    target = reference(f"{group}/{version}", kind, "media", namespace.name)
    path = argo.api.path(target)
    application = argo.application(namespace.name, {"repoURL": repository.url, "path": "."}, namespace.name)
    revision = repository.commit({"media.json": target | {"spec": spec("a")}})
    argo.api.create(with_options(application, apply, SERVER_SIDE_DIFF))
    argo.wait_until_synced(application, revision)

    writes, diffs = audit.count(path), audit.count(path, dry_run=True)
    written = Controller(argo.api, ACK, "controller", "patch").write(target, {"spec": resolved}).after
    wait_for(lambda: audit.count(path, dry_run=True) > diffs, "Argo CD to compare ACK's write")
    assert argo.refresh(application)["sync"]["status"] == "Synced"
    assert (argo.api.get(target), audit.count(path)) == (written, writes)

    argo.wait_until_synced(application, repository.commit({"media.json": target | {"spec": spec("b")}}))
    stored = json.dumps(argo.api.get(target)["spec"])
    assert '"name": "b"' in stored and "fs-1" not in stored and "subnetIDs" not in stored


@both_applies
@pytest.mark.parametrize("protected", [False, True], ids=["no webhook", "webhook"])
def test_managed_fields_managers_ignores_a_weight_step(
    protected: bool, apply: str, argo: ArgoCd, repository: Repository, webhook: Webhook
) -> None:
    """It goes by who owns the field, so the webhook must leave that as it is."""
    canary = Canary(argo, repository, webhook if protected else None, apply, "ServerSideDiff=false")
    ignored = {"group": "networking.istio.io", "kind": "VirtualService"}
    ignored["managedFieldsManagers"] = ["rollouts-controller"]
    argo.api.patch(canary.application, {"spec": {"ignoreDifferences": [ignored]}})
    argo.refresh(canary.application)
    for weight in (10, 30):
        written = canary.step(split(weight))
        assert argo.refresh(canary.application)["sync"]["status"] == "Synced"
        assert canary.stored() == written
        assert owners(written, "/spec/http") == ["rollouts-controller"]
    assert argo.times_out_of_sync(canary.application) <= 1  # Before its first sync.
    assert ("fieldkeeper.io/held" in annotations(written)) is protected
