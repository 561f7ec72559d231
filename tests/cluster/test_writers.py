"""Whose write it is, where a controller's users take in a deployer's; and that an audit changes none."""

import pytest

from tests.testbed.api import reference
from tests.testbed.arena import OPERATOR, Arena

SETTINGS = reference("v1", "ConfigMap", "settings") | {"data": {"a": "git", "b": "git"}}
RULE = {"name": "tuned", "resources": ["configmaps"], "keep": ["data.*"], "of": "operator"}
SHARED = {
    "presets": [],
    "writers": {
        "operator": {"users": ["system:serviceaccount:ops:*", "system:serviceaccount:argocd:*"]},
        "embedder": {"users": ["system:serviceaccount:charts:operator"], "fieldManagers": ["helm"]},
    },
    "rules": [RULE | {"of": ["operator", "embedder"]}],
}


@pytest.fixture
def arena(namespace, webhooks):
    def deployed(deployer, user="system:serviceaccount:ops:tenant"):
        arena = Arena(namespace, SETTINGS, deployer)
        arena.deployer.api = arena.deployer.api.acting_as(user, arena.deployer.api.agent)
        arena.deploy()
        return arena

    namespace.use(webhooks.serving(SHARED).behind_match_condition())
    return deployed


@pytest.mark.parametrize("deployer", ["flux", "helm-controller", "kapp", "pulumi", "argocd"])
def test_a_deployer_among_the_controllers_users(arena, deployer):
    settings = arena(deployer)
    settings.patch({"data": {"a": "held"}})
    assert settings.deploy()["data"]["a"] == "held"
    settings.assert_at_peace()
    for value in ("new", "git"):
        assert settings.deploy({"data": {"a": value, "b": value}})["data"] == {"a": value, "b": value}
    assert settings.held is None


def test_a_put_of_kapps_that_only_removes(arena):
    settings = arena("kapp")
    settings.patch({"data": {"own": "1"}})
    assert settings.deploy({"data": {"b": None}})["data"] == {"a": "git", "own": "1"}
    assert settings.deploy({"data": {"b": "git"}})["data"] == {"a": "git", "b": "git", "own": "1"}


def test_a_deployer_that_is_known_by_its_user(arena):
    settings = arena("applicationset", "system:serviceaccount:argocd:argocd-applicationset-controller")
    settings.patch({"data": {"a": "held"}})
    assert settings.deploy()["data"]["a"] == "held"


def test_a_controller_that_names_a_deployers_field_manager_as_its_own(arena):
    settings = arena("flux")
    settings.patch({"data": {"a": "held"}}, "system:serviceaccount:charts:operator", manager="helm")
    assert settings.deploy()["data"]["a"] == "held"


@pytest.mark.parametrize("audited_first", [True, False])
def test_an_audited_rule_leaves_an_enforced_one_armed(namespace, webhooks, audited_first):
    rules = [RULE | {"mode": "audit"}, RULE | {"name": "gits", "of": "gitops", "against": "operator"}]
    writers = {"operator": {"users": [OPERATOR]}}
    namespace.use(webhooks.serving({"writers": writers, "rules": rules[:: 1 if audited_first else -1]}))
    settings = Arena(namespace, SETTINGS)
    settings.deploy()
    assert settings.patch({"data": {"a": "changed"}})["data"] == SETTINGS["data"]


def test_marks_make_nobody_a_controller(namespace, webhooks):
    writers = {"operator": {"users": [OPERATOR], "marks": ["data.b"]}}
    namespace.use(webhooks.serving({"presets": [], "writers": writers, "rules": [RULE]}))
    settings = Arena(namespace, SETTINGS)
    settings.deploy()
    settings.patch({"data": {"a": None}}, "dana@example.com", "curl")
    assert settings.deploy()["data"] == SETTINGS["data"]
