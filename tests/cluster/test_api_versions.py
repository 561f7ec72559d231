"""When writers move to a CRD's next version, the old one can be retired as it could with no webhook."""

import secrets
from contextlib import closing

import pytest

from tests.testbed import crds
from tests.testbed.api import ApiError, reference
from tests.testbed.arena import OPERATOR, Arena
from tests.testbed.documents import Object, merged
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for

OLD, NEW = "v1beta1", "v1"
RULE = {"resources": ["gadgets.*"]}
POLICY = {
    "presets": [],
    "writers": {"operator": {"users": [OPERATOR], "fieldManagers": ["operator"]}},
    "rules": [
        RULE | {"name": "held", "keep": ["spec.size", "spec.extra"], "of": "operator"},
        RULE | {"name": "released", "keep": ["spec.early"], "of": "operator", "until": "released"},
        RULE | {"name": "labels", "keep": ["metadata.labels.*"], "of": "gitops", "against": "operator"},
    ],
}


class Gadget(Arena):
    """An object of a CRD of its own, which serves both versions."""

    def __init__(self, namespace: Namespace, deployer: str, version: str = OLD) -> None:
        self.group = f"g{secrets.token_hex(4)}.example.com"
        self.crd = crds.definition(self.group, NEW, "Gadget", "gadgets", {})
        versions = self.crd["spec"]["versions"]
        versions.append(versions[0] | {"name": OLD, "storage": False})
        crds.install(namespace.api, [self.crd])
        wait_for(lambda: self._is_served(namespace, OLD), "both versions")
        git = reference(f"{self.group}/{version}", "Gadget", "web")
        git["metadata"]["labels"] = {"team": "shop"}
        super().__init__(namespace, git | {"spec": {"size": 1, "early": 1, "other": 1}}, deployer)
        self.deploy()

    def _is_served(self, namespace: Namespace, version: str) -> bool:
        try:
            namespace.api.request("GET", f"/apis/{self.group}/{version}/gadgets")
            namespace.api.items(f"{self.group}/{version}", "Gadget")
        except ApiError:
            return False
        return True

    def move_git(self) -> None:
        self.deploy({"apiVersion": f"{self.group}/{NEW}"})

    def control(self, version: str, how: str, change: Object) -> None:
        self.address["apiVersion"] = f"{self.group}/{version}"
        if how == "apply":
            self.apply(change, force=True)
        else:
            self.patch(change)

    def behind(self) -> set[tuple[str, str]]:
        entries = self.live["metadata"]["managedFields"]
        return {(e["manager"], e["operation"]) for e in entries if e["apiVersion"].endswith(OLD)}

    def retire_and_apply(self) -> None:
        self.address["apiVersion"] = f"{self.group}/{NEW}"
        self.namespace.api.patch(self.crd, {"spec": {"versions": self.crd["spec"]["versions"][:1]}})
        wait_for(lambda: not self._is_served(self.namespace, OLD), "the old version to go")
        self.apply({"spec": {"more": 1}}, "dana", "tool")


@pytest.fixture
def twins(plane, namespace, webhooks):
    """A namespace without the webhook, and one with it."""
    namespace.use(webhooks.serving(POLICY))
    with closing(Namespace(plane)) as bare:
        yield bare, namespace


@pytest.mark.parametrize("how", ["patch", "apply"])
@pytest.mark.parametrize("deployer", ["flux", "helm-controller", "kubectl", "kapp"])
def test_nothing_stays_behind_when_git_moves_on(twins, deployer, how):
    bare, kept = gadgets = [Gadget(namespace, deployer) for namespace in twins]
    for gadget in gadgets:
        gadget.control(OLD, how, {"spec": {"size": 2}})
        gadget.deploy()
        gadget.control(OLD, how, {"spec": {"size": 2}})
        gadget.move_git()
    assert (bare.live["spec"]["size"], kept.live["spec"]["size"]) == (1, 2)
    assert kept.behind() <= bare.behind()
    kept.assert_at_peace()
    if deployer in ("flux", "helm-controller"):
        for gadget in gadgets:
            gadget.retire_and_apply()
        assert kept.deploy()["spec"]["size"] == 2


@pytest.mark.parametrize("how", ["patch", "apply"])
def test_a_field_that_is_kept_with_no_hold(twins, how):
    webhook = twins[1].webhook
    twins[1].use(None)
    gadgets = [Gadget(namespace, "flux") for namespace in twins]
    for gadget in gadgets:
        gadget.control(OLD, how, {"spec": {"early": 2}})
    twins[1].use(webhook)
    for gadget, early in zip(gadgets, (1, 2), strict=True):
        gadget.move_git()
        gadget.retire_and_apply()
        assert gadget.deploy()["spec"]["early"] == early
    gadgets[1].assert_at_peace()


@pytest.mark.parametrize("deployer", ["flux", "kubectl"])
def test_an_update_that_is_undone_entirely_moves_what_it_took(twins, deployer):
    """The deployer's entry loses all that it has to a controller that is on the new version."""
    bare, kept = gadgets = [Gadget(namespace, deployer, NEW) for namespace in twins]
    for gadget in gadgets:
        api = gadget.namespace.api
        old = merged(gadget.address, {"apiVersion": f"{gadget.group}/{OLD}"})
        label = {"metadata": {"labels": {"tier": "web"}}}
        if deployer == "flux":
            api.apply(merged(old, label), "helm")
        else:
            api.patch(old, label, manager="helm")
        gadget.control(NEW, "patch", {"metadata": {"labels": {"tier": None}}})
        assert not gadget.behind()
        gadget.retire_and_apply()
    assert "tier" in kept.live["metadata"]["labels"] and "tier" not in bare.live["metadata"]["labels"]
    version = kept.live["metadata"]["resourceVersion"]
    kept.control(NEW, "patch", {"metadata": {"labels": {"tier": None}}})
    assert kept.live["metadata"]["resourceVersion"] == version


def test_only_what_the_write_took_moves(twins):
    """The rest may lie elsewhere in the new version, and stays behind with no webhook too."""
    for namespace in twins:
        gadget = Gadget(namespace, "kubectl")
        gadget.control(OLD, "patch", {"spec": {"size": 2, "unruled": 1}})
        gadget.move_git()
        entries = {(e["manager"], e["apiVersion"]): e for e in gadget.live["metadata"]["managedFields"]}
        assert entries["operator", f"{gadget.group}/{OLD}"]["fieldsV1"] == {"f:spec": {"f:unruled": {}}}


@pytest.mark.parametrize("how", ["patch", "apply"])
@pytest.mark.parametrize("deployer", ["flux", "helm-controller", "kubectl"])
@pytest.mark.parametrize(("gits", "controllers"), [(OLD, NEW), (NEW, OLD)])
def test_writers_on_different_versions_come_to_rest(twins, gits, controllers, deployer, how):
    gadget = Gadget(twins[1], deployer, gits)
    seen = []
    for _ in range(5):
        gadget.control(controllers, how, {"spec": {"size": 2}})
        gadget.control(controllers, "patch", {"metadata": {"labels": {"team": None}}})
        seen.append(gadget.deploy()["metadata"]["resourceVersion"])
    assert len(set(seen[1:])) == 1
    assert gadget.live["spec"]["size"] == 2
    if controllers == NEW:
        assert not any(manager == "operator" for manager, _ in gadget.behind())
