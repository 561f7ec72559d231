"""Whatever a person does with kubectl, a pin does not shield it from Git."""

import json

import pytest

from tests.testbed.api import ApiError, reference
from tests.testbed.arena import Arena
from tests.testbed.command import succeeded
from tests.testbed.documents import merged

PODS = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}}
WORKLOAD = reference("apps/v1", "Deployment", "web") | {
    "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": PODS}
}
OTHER = {"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "debug:1"}]}}}}
SETTINGS = reference("v1", "ConfigMap", "settings") | {"data": {"a": "git", "b": "git"}}
EDITS = {"changes": {"a": "edited"}, "adds": {"c": "edited"}, "removes": {"a": None}}

actions = pytest.mark.parametrize("action", ["keep", "deny"])


@pytest.fixture
def pinned(namespace, webhooks, action):
    rule = {"name": "pin", "resources": ["configmaps"], "keep": ["data"], "action": action}
    namespace.use(webhooks.serving({"presets": [{"name": "image-guard", "action": action}], "rules": [rule]}))
    return namespace


def kubectl(arena, *arguments, stdin=None):
    options = {"stdin": json.dumps(stdin)} if stdin else {}
    succeeded(arena.namespace.plane.run("kubectl", "-n", arena.namespace.name, *arguments, **options))


def image(obj):
    return obj["spec"]["template"]["spec"]["containers"][0]["image"]


@actions
@pytest.mark.parametrize("deployer", ["flux", "kubectl", "kapp"])
@pytest.mark.parametrize("command", ["replace", "replace --force", "create"])
def test_another_image_is_corrected(pinned, command, deployer):
    workload = Arena(pinned, WORKLOAD, deployer)
    live = workload.deploy()
    if command == "create":
        pinned.api.delete(live)
    manifest = merged(WORKLOAD, {"spec": live["spec"]})
    kubectl(workload, *command.split(), "--validate=false", "-f", "-", stdin=merged(manifest, OTHER))
    assert image(workload.live) == "debug:1"
    assert image(workload.deploy()) == "web:1"


@actions
@pytest.mark.parametrize("deployer", ["flux", "kubectl", "kapp"])
@pytest.mark.parametrize("edit", EDITS)
def test_one_key_of_a_pinned_map_is_corrected(pinned, edit, deployer):
    settings = Arena(pinned, SETTINGS, deployer)
    settings.deploy()
    kubectl(settings, "patch", "configmap/settings", "--type=merge", "-p", json.dumps({"data": EDITS[edit]}))
    # A client-side apply leaves what it does not declare.
    left = EDITS[edit] if (edit, deployer) == ("adds", "kubectl") else {}
    assert settings.deploy()["data"] == SETTINGS["data"] | left
    assert "fieldkeeper.io/release" not in settings.live["metadata"].get("annotations", {})


@actions
@pytest.mark.parametrize("deployer", ["flux", "kapp"])
@pytest.mark.parametrize("edit", EDITS)
def test_the_other_keys_stay_pinned(pinned, edit, deployer, action):
    settings = Arena(pinned, SETTINGS, deployer)
    settings.deploy()
    settings.patch({"data": EDITS[edit]}, "dana@example.com", "kubectl", manager="kubectl-patch")
    if action == "deny":
        with pytest.raises(ApiError, match="403"):
            settings.deploy({"data": {"b": "new"}})
    else:
        assert settings.deploy({"data": {"b": "new"}})["data"] == SETTINGS["data"]


@pytest.mark.parametrize("deployer", ["flux", "kubectl"])
def test_one_element_of_a_pinned_list_is_corrected(namespace, webhooks, deployer):
    def containers(web, proxy):
        both = [{"name": "web", "image": web}, {"name": "proxy", "image": proxy}]
        return {"spec": {"template": {"spec": {"containers": both}}}}

    rule = {"name": "pin", "resources": ["deployments.apps"], "keep": ["spec.template.spec.containers"]}
    namespace.use(webhooks.serving({"rules": [rule]}))
    workload = Arena(namespace, merged(WORKLOAD, containers("web:1", "proxy:1")), deployer)
    workload.deploy()
    kubectl(workload, "set", "image", "deployment/web", "web=debug:1")
    stored = workload.deploy(containers("web:1", "proxy:2"))["spec"]["template"]["spec"]["containers"]
    assert [each["image"] for each in stored] == ["web:1", "proxy:1"]


@pytest.fixture
def pin(namespace, webhooks):
    def deployed(git, deployer, **keys):
        resource = {"Service": "services", "ConfigMap": "configmaps", "Deployment": "deployments.apps"}
        namespace.use(
            webhooks.serving({"rules": [{"name": "pin", "resources": resource[git["kind"]], **keys}]})
        )
        arena = Arena(namespace, git, deployer)
        arena.deploy()
        return arena

    return deployed


def by_hand(arena, change):
    arena.patch(change, "dana@example.com", "kubectl", manager="kubectl-patch")


@pytest.mark.parametrize("port", [80, 81])
def test_git_replaces_what_a_person_put_in_place_of_its_own(pin, port):
    def ports(number):
        metrics = {"name": "metrics", "port": 9100}
        return {"spec": {"ports": [{"name": "http", "port": number}, metrics]}}

    service = pin(reference("v1", "Service", "web") | ports(80), "kapp", keep="spec.ports")
    by_hand(service, ports(8080))
    assert {each["port"] for each in service.deploy(ports(port))["spec"]["ports"]} == {port, 9100}


@actions
@pytest.mark.parametrize("deployer", ["flux", "kapp"])
def test_git_takes_over_a_map_that_a_person_made(pinned, deployer):
    settings = Arena(pinned, SETTINGS, deployer)
    settings.deploy()
    by_hand(settings, {"data": None})
    by_hand(settings, {"data": {"c": "edited"}})
    assert settings.deploy()["data"] == SETTINGS["data"]


def test_a_removal_from_fields_that_are_pinned_together(pin):
    settings = pin(SETTINGS, "flux", keep="data.*", together="data")
    by_hand(settings, {"data": {"a": None}})
    assert settings.deploy()["data"] == SETTINGS["data"]


def test_a_reordering_is_corrected(pin):
    def pods(*names):
        env = [{"name": name, "value": "1"} for name in names]
        return {
            "spec": {"template": {"spec": {"containers": [{"name": "web", "image": "web:1", "env": env}]}}}
        }

    workload = pin(merged(WORKLOAD, pods("A", "B")), "kapp", keep="spec.template.spec.containers")
    by_hand(workload, pods("B", "A"))
    (container,) = workload.deploy()["spec"]["template"]["spec"]["containers"]
    assert [each["name"] for each in container["env"]] == ["A", "B"]


@actions
def test_a_removal_awaits_the_deployer_that_declares_the_map(pinned):
    settings = Arena(pinned, SETTINGS)
    settings.deploy()
    by_hand(settings, {"data": {"a": None}})
    settings.apply({"metadata": {"labels": {"team": "shop"}}}, "ci", "helm")
    assert settings.deploy()["data"] == SETTINGS["data"]
