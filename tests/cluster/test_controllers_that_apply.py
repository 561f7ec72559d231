"""Programs that apply server-side get the conflicts and the pruning that they would get with no webhook."""

import pytest

from tests.testbed.api import reference
from tests.testbed.arena import BYSTANDER, HELD, OPERATOR, Arena
from tests.testbed.documents import merged

ACK = "system:serviceaccount:ack-system:ack-rds-controller"
IGNORE = "fieldkeeper.io/ignore"
POLICY = {
    "presets": ["ack", "flagger", "kapp", "image-updater"],
    "writers": {"operator": {"users": [OPERATOR], "fieldManagers": ["operator"]}},
    "rules": [
        {"name": name, "resources": ["configmaps"], "match": {"names": [name]}, "of": "operator", **keys}
        for name, keys in {
            "keys": {"keep": ["data.*"]},
            "released": {"keep": ["data.*"], "until": "released"},
            "whole": {"keep": ["data"]},
            "released-whole": {"keep": ["data"], "until": "released"},
        }.items()
    ],
}
DATABASE = reference("rds.services.k8s.aws/v1alpha1", "DBInstance", "db") | {"spec": {"engine": "postgres"}}
APPLICATION = merged(
    reference("argoproj.io/v1alpha1", "Application", "app"),
    {
        "metadata": {"annotations": {"argocd-image-updater.argoproj.io/image-list": "a"}},
        "spec": {"project": "shop"},
    },
)

with_and_without = pytest.mark.parametrize("webhook", [True, False], ids=["with", "without"])


@pytest.fixture
def webhook():
    return True


@pytest.fixture
def arena(namespace, webhooks, webhook):
    if webhook:
        namespace.use(webhooks.serving(POLICY).behind_match_condition())
    return lambda git, deployer="flux": Arena(namespace, git, deployer)


def config_map(name, **data):
    return reference("v1", "ConfigMap", name) | {"data": data}


def storage(size, **more):
    return {"spec": {"allocatedStorage": size, **more}}


def images(*tags):
    return {"spec": {"source": {"kustomize": {"images": [f"a:{tag}" for tag in tags]}}}}


@with_and_without
@pytest.mark.parametrize("creates", [False, True])
def test_a_namesake_of_acks_field_manager(arena, creates):
    database = arena(DATABASE)
    if not creates:
        database.deploy()
    database.apply(storage(1, engineVersion="16"), BYSTANDER, "controller")
    assert database.apply(storage(2), BYSTANDER, "controller")["spec"].keys() - {"engine"} == {
        "allocatedStorage"
    }
    assert database.apply(storage(3), BYSTANDER, "controller")["spec"]["allocatedStorage"] == 3
    assert database.deploy()["spec"]["allocatedStorage"] == 3
    database.assert_at_peace()
    assert database.apply({}, BYSTANDER, "controller")["spec"] == DATABASE["spec"]
    assert database.held is None


@with_and_without
def test_a_namesake_of_the_image_updaters_field_manager(arena):
    application = arena(APPLICATION)
    application.deploy()
    for tag in (1, 2):
        assert (
            application.apply(images(tag), BYSTANDER, "manager")["spec"]["source"]
            == images(tag)["spec"]["source"]
        )
    assert application.apply({}, BYSTANDER, "manager")["spec"] == APPLICATION["spec"]


@pytest.mark.parametrize("meanwhile", ["nothing", "wiped", "purged", "ack patches"])
def test_the_name_gains_no_protection(arena, meanwhile):
    database = arena(DATABASE, "kapp")
    database.deploy()
    database.apply(storage(1), BYSTANDER, "controller")
    wipe = {"metadata": {"annotations": {HELD: None}}}
    if meanwhile == "wiped":
        database.patch(wipe, BYSTANDER)
    elif meanwhile == "purged":
        database.patch(wipe, BYSTANDER, manager="fieldkeeper-release")
    elif meanwhile == "ack patches":
        database.patch({"metadata": {"labels": {"seen": "yes"}}}, ACK, "controller", manager="controller")
    assert database.deploy()["spec"] == DATABASE["spec"]


def test_the_name_gains_no_protection_where_the_annotations_are_full(arena):
    database = arena(DATABASE, "kapp")
    database.deploy()
    used = sum(len(key) + len(text) for key, text in database.live["metadata"]["annotations"].items())
    database.patch({"metadata": {"annotations": {"a": "x" * (256 * 1024 - used - 10)}}}, BYSTANDER)
    database.apply(storage(1), BYSTANDER, "controller")
    assert database.deploy()["spec"] == DATABASE["spec"]


def test_the_controller_itself_ends_the_doubt(arena):
    database = arena(DATABASE, "kapp")
    database.deploy()
    database.apply(storage(1), BYSTANDER, "controller")
    assert '"doubted":["controller"]' in database.held
    database.apply({"spec": {"engineVersion": "16"}}, ACK, "controller")
    assert database.held is None
    assert database.deploy()["spec"] == {"engine": "postgres", "engineVersion": "16"}


@with_and_without
def test_the_controller_applies_behind_the_ignore_label(arena):
    settings = arena(config_map("keys", a="git"))
    settings.deploy({"metadata": {"labels": {IGNORE: "true"}}})
    settings.apply({"data": {"b": "1", "c": "1"}})
    settings.deploy({"metadata": {"labels": {IGNORE: None}}})
    assert settings.apply({"data": {"b": "2"}})["data"] == {"a": "git", "b": "2"}


@pytest.mark.parametrize("deployer", ["flux", "kubectl", "helm-ssa", "kapp"])
@pytest.mark.parametrize("rule", ["keys", "released", "whole"])
def test_a_controller_lets_go_of_a_field(arena, rule, deployer):
    settings = arena(config_map(rule, a="git"), deployer)
    settings.deploy()
    for _ in range(2):
        settings.apply({"data": {"a": "held", "b": "held"}}, force=True)
        assert settings.deploy()["data"] == {"a": "held", "b": "held"}
    settings.apply({"data": {"b": "held"}}, force=True)
    stored = settings.deploy()["data"]
    assert stored["a"] == "git"
    # kapp replaces the map, which is one unit.
    assert "b" in stored or (rule, deployer) == ("whole", "kapp")


@with_and_without
@pytest.mark.parametrize("deployer", ["flux", "kubectl"])
def test_a_controller_lets_go_of_its_only_field(arena, deployer):
    settings = arena(config_map("keys", a="git"), deployer)
    settings.deploy()
    settings.apply({"data": {"a": "held"}}, force=True)
    settings.apply({})
    assert settings.deploy()["data"] == {"a": "git"}
    assert settings.held is None


def test_a_controllers_other_writes_let_go_of_nothing(arena):
    settings = arena(config_map("keys", a="git"))
    settings.deploy()
    settings.apply({"data": {"a": "held"}}, force=True)
    settings.apply({"data": {"b": "1"}}, manager="operator-too")
    for finalizers in (["example.com/wait"], None):
        settings.patch({"metadata": {"finalizers": finalizers}}, manager="operator")
    assert settings.deploy()["data"] == {"a": "held", "b": "1"}


def test_dropping_a_key_of_its_own_leaves_the_rest_of_a_whole_map_held(arena):
    settings = arena(config_map("whole", a="git"))
    settings.deploy()
    settings.apply({"data": {"a": "held", "b": "1"}}, force=True)
    settings.apply({"data": {"a": "held"}}, force=True)
    assert settings.deploy()["data"] == {"a": "held"}


def test_patches_within_one_second_let_go_of_nothing(arena):
    settings = arena(config_map("keys", a="git"))
    settings.deploy()
    settings.apply({"data": {"a": "held"}}, force=True)
    for number in "123":
        settings.patch({"metadata": {"labels": {"n": number}}}, manager="operator")
    assert settings.deploy()["data"] == {"a": "held"}


def test_letting_go_of_a_part_of_a_released_map(arena):
    settings = arena(config_map("released-whole", a="git"))
    settings.deploy()
    for keys in ({"a": "held", "own": "1"}, {"own": "1"}, {"own": "2"}):
        settings.apply({"data": keys}, force=True)
    assert settings.deploy()["data"] == {"a": "git", "own": "2"}
