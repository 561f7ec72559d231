"""Histories in which a hold could mistake Git's last value. Each change must land, as with no webhook."""

import json
from base64 import b64decode, b64encode

import pytest

from tests.testbed.api import reference
from tests.testbed.arena import OPERATOR, Arena
from tests.testbed.deployers.base import checked
from tests.testbed.documents import merged

POLICY = {
    "presets": [],
    "writers": {"operator": {"users": [OPERATOR]}},
    "rules": [
        {"name": "key", "resources": ["configmaps", "secrets"], "keep": ["data.key"], "of": "operator"}
    ],
}


@pytest.fixture(params=[False, True], ids=["no webhook", "webhook"])
def webhook(request, namespace, webhooks):
    serving = webhooks.serving(POLICY) if request.param else None
    if serving:
        namespace.use(serving)
    return serving


def key(value):
    return {"data": {"key": value}}


def settings(namespace, deployer="flux"):
    arena = Arena(namespace, reference("v1", "ConfigMap", "settings") | key("alias/a"), deployer)
    arena.deploy()
    return arena


@pytest.mark.parametrize("deployer", ["flux", "kapp", "helm3"])
def test_a_hotfix_by_kubectl_apply_is_overwritten_and_then_committed(namespace, webhook, deployer):
    arena = settings(namespace, deployer)
    hotfix = json.dumps(merged(arena.git, key("fixed")))
    checked(namespace.plane.run("kubectl", "apply", "-n", namespace.name, "-f", "-", stdin=hotfix))
    arena.patch(key("tuned"))
    assert arena.deploy(key("fixed"))["data"]["key"] == "fixed"
    arena.patch(key("tuned"))
    assert arena.deploy()["data"]["key"] == ("tuned" if webhook else "fixed")


@pytest.mark.parametrize("deployer", ["kubectl", "argocd"])
def test_git_adopts_a_value_in_string_data_client_side(namespace, webhook, deployer):
    arena = Arena(namespace, reference("v1", "Secret", "login") | {"stringData": {"key": "git"}}, deployer)
    arena.deploy()
    arena.patch(key(b64encode(b"rotated").decode()))
    arena.deploy({"stringData": {"key": "rotated"}})
    assert b64decode(arena.deploy({"stringData": {"key": "git"}})["data"]["key"]) == b"git"


def test_a_late_write_is_made_from_a_commit_in_between(namespace, webhook):
    arena = settings(namespace)
    arena.patch(key("arn:aws:1"))
    arena.deploy(key("alias/b"))
    arena.deploy(key("alias/c"))
    arena.patch(key("arn:aws:2"))
    assert arena.deploy()["data"]["key"] == "alias/c"
    arena.patch(key("arn:aws:3"))
    assert arena.deploy()["data"]["key"] == ("arn:aws:3" if webhook else "alias/c")


def test_a_late_write_follows_a_commit_that_was_not_seen(namespace, webhooks):
    namespace.use(serving := webhooks.serving(POLICY))
    arena = settings(namespace)
    arena.patch(key("arn:aws:1"))
    namespace.use(None)
    arena.deploy(key("alias/b"))
    namespace.use(serving)
    arena.patch(key("arn:aws:1"))
    assert arena.deploy()["data"]["key"] == "alias/b"
