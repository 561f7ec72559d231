"""A unit that the API server owns part by part: a deployer owns only the parts that it declared."""

import pytest

from tests.testbed.api import reference
from tests.testbed.arena import BYSTANDER, OPERATOR, Arena

ANONYMOUS = "system:serviceaccount:ops:anonymous"
POLICY = {
    "presets": [],
    "writers": {
        "operator": {"users": [OPERATOR], "fieldManagers": ["operator"]},
        "anonymous": {"users": [ANONYMOUS]},
    },
    "rules": [
        {"name": "data", "resources": ["configmaps"], "keep": ["data"], "of": "operator"},
        {"name": "unnamed", "resources": ["configmaps"], "keep": ["data"], "of": "anonymous"},
        {"name": "ports", "resources": ["services"], "keep": ["spec.ports"], "of": "operator"},
        {
            "name": "parts",
            "resources": ["gadgets.example.com"],
            "keep": ["spec.**", "spec.**[*]"],
            "of": "operator",
        },
    ],
}
SETTINGS = reference("v1", "ConfigMap", "settings") | {"data": {"a": "git", "b": "git"}}

with_and_without = pytest.mark.parametrize("webhook", [True, False], ids=["with", "without"])
appliers = pytest.mark.parametrize("deployer", ["flux", "helm-ssa"])
controllers = pytest.mark.parametrize(
    "writer", [(OPERATOR, "operator"), (ANONYMOUS, "manager")], ids=["operator", "anonymous"]
)


@pytest.fixture
def webhook():
    return True


@pytest.fixture
def deployer():
    return "flux"


@pytest.fixture
def arena(namespace, webhooks, webhook, deployer):
    def deployed(git=SETTINGS):
        arena = Arena(namespace, git, deployer)
        arena.deploy()
        return arena

    if webhook:
        namespace.use(webhooks.serving(POLICY))
    return deployed


def data(**keys):
    return {"data": keys}


@with_and_without
@pytest.mark.parametrize("writer", [(OPERATOR, "operator"), (BYSTANDER, "program")], ids=lambda w: w[1])
def test_a_key_of_its_own_is_applied_unforced(arena, writer):
    settings = arena()
    for value in "12":
        assert settings.apply(data(own=value), *writer)["data"]["own"] == value
        settings.assert_at_peace()
    assert settings.apply({}, *writer)["data"] == SETTINGS["data"]


@with_and_without
def test_a_third_party_keeps_its_key_among_the_controllers_writes(arena):
    settings = arena()
    for value in "123":
        settings.apply(data(third=value), BYSTANDER, "program")
        for held in "xy":  # Within one second, the second shows no manager.
            settings.patch(data(a=held))
    assert settings.deploy(data(b="new"))["data"] == {"a": "git", "b": "new", "third": "3"}


@with_and_without
def test_a_third_party_that_applies_gits_value_owns_it(arena):
    settings = arena()
    settings.patch(data(a="held"))
    settings.apply(data(a="git"), BYSTANDER, "program", force=True)
    assert settings.apply(data(a="third"), BYSTANDER, "program")["data"]["a"] == "third"


@with_and_without
@appliers
def test_the_controllers_key_outlasts_an_outage(arena):
    settings = arena()
    settings.patch(data(own="1"))
    settings.deploy()
    settings.namespace.use(None)
    assert settings.deploy()["data"] == SETTINGS["data"] | {"own": "1"}


@appliers
@controllers
@pytest.mark.parametrize("written", [{"own": "1"}, {"own": "1", "a": "held"}], ids=["added", "changed"])
def test_a_change_in_git_replaces_the_unit(arena, writer, written):
    settings = arena()
    held = settings.patch(data(**written), *writer)["data"]
    settings.assert_at_peace()
    assert settings.live["data"] == held
    assert settings.deploy(data(b="new"))["data"] == {"a": "git", "b": "new"}
    assert settings.held is None


@controllers
def test_git_adopts_a_part_and_changes_back(arena, writer):
    settings = arena()
    settings.patch(data(a="held", own="1"), *writer)
    assert settings.deploy(data(a="held"))["data"] == {"a": "held", "b": "git"}
    assert settings.deploy(data(a="git"))["data"] == SETTINGS["data"]


def test_a_release_replaces_the_unit(arena):
    settings = arena()
    settings.patch(data(own="1"))
    settings.patch({"metadata": {"annotations": {"fieldkeeper.io/release": "data"}}}, BYSTANDER)
    assert settings.deploy()["data"] == SETTINGS["data"]


@with_and_without
def test_git_leaves_the_map_to_the_controller(arena):
    settings = arena()
    settings.patch(data(own="1"))
    assert settings.deploy({"data": None})["data"] == {"own": "1"}


@pytest.mark.parametrize("deployer", ["helm-ssa"])
def test_a_key_that_the_controller_deletes_and_adds_again_is_no_conflict(arena):
    settings = arena()
    for value in (None, "held"):
        held = settings.patch(data(a=value))["data"]
        assert settings.deploy()["data"] == held


@appliers
def test_a_replaced_port_is_kept_and_goes_when_git_changes(arena):
    def ports(number):
        return {"spec": {"ports": [{"name": "http", "port": number, "protocol": "TCP", "targetPort": 3000}]}}

    service = arena(reference("v1", "Service", "web") | ports(80))
    service.patch(ports(8080))
    service.assert_at_peace()
    assert service.live["spec"]["ports"] == ports(8080)["spec"]["ports"]
    assert service.deploy(ports(81))["spec"]["ports"] == ports(81)["spec"]["ports"]


def test_an_element_with_a_hold_of_its_own_outlasts_a_change_to_its_list(arena):
    gadget = arena(reference("example.com/v1", "Gadget", "g") | {"spec": {"parts": [{"name": "a"}]}})
    gadget.patch({"spec": {"parts": [{"name": "a"}, {"name": "own"}]}})
    stored = gadget.deploy({"spec": {"parts": [{"name": "a"}, {"name": "b"}]}})["spec"]["parts"]
    assert sorted(part["name"] for part in stored) == ["a", "b", "own"]
    gadget.assert_at_peace()


def test_a_server_side_diff_of_a_client_side_deployer_is_empty(namespace, webhooks):
    namespace.use(webhooks.serving(POLICY))
    settings = Arena(namespace, SETTINGS, "argocd")
    settings.deploy()
    for change in (data(own="1"), data(a="held")):
        settings.patch(change)
        settings.assert_at_peace()


@with_and_without
@pytest.mark.parametrize("before", ["a third party", "a person", "a removal", "letting go", "an outage"])
def test_an_unchanged_manifest_removes_no_key_of_the_controllers(arena, before):
    settings = arena()
    if before == "letting go":
        settings.apply(data(a="held"), force=True)
        settings.apply({})
    elif before == "a third party":
        settings.apply(data(own="1"))
        settings.apply(data(third="1"), BYSTANDER, "program")
    elif before == "an outage":
        webhook = settings.namespace.webhook
        settings.namespace.use(None)
        settings.apply(data(own="1"))
        settings.namespace.use(webhook)
    else:
        edit = data(a="edited" if before == "a person" else None)
        settings.patch(edit, "dana@example.com", manager="kubectl-patch")
    settings.apply(data(own="2"))
    assert settings.deploy()["data"].items() >= (SETTINGS["data"] | {"own": "2"}).items()
