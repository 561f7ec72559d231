"""`of: gitops` inside a list that the API server gives whole to whoever changes any of it."""

import pytest

from tests.testbed.api import reference
from tests.testbed.arena import Arena

ROLLOUTS = ("system:serviceaccount:argo-rollouts:argo-rollouts", "gatewayAPI")
RULE = {
    "name": "backends",
    "resources": ["httproutes.gateway.networking.k8s.io"],
    "keep": ["spec.rules[name].backendRefs[name,namespace,port]"],
    "of": "gitops",
    "against": "argo-rollouts",
    "on": "removal",
}

deployers = pytest.mark.parametrize("deployer", ["argocd", "helm", "kapp", "flux", "helm-ssa"])


def backends(**weights):
    refs = [{"name": name, "port": 80, "weight": weight} for name, weight in weights.items()]
    return {"spec": {"rules": [{"matches": [{"path": {"value": "/"}}], "backendRefs": refs}]}}


def weights(route):
    return {each["name"]: each["weight"] for each in route["spec"]["rules"][0]["backendRefs"]}


def route(namespace, deployer):
    git = reference("gateway.networking.k8s.io/v1", "HTTPRoute", "cart")
    arena = Arena(namespace, git | backends(stable=100, canary=0, legacy=20), deployer)
    arena.deploy()
    return arena


@deployers
def test_gits_element_outlasts_the_controllers_writes(namespace, webhooks, deployer):
    namespace.use(webhooks.serving({"presets": ["argo-rollouts"], "rules": [RULE]}).behind_match_condition())
    cart = route(namespace, deployer)
    for canary in (30, 60):
        cart.patch(backends(stable=100 - canary, canary=canary, legacy=20), *ROLLOUTS)
        cart.assert_at_peace()
    for canary in (90, 0):
        written = cart.patch(backends(stable=100 - canary, canary=canary), *ROLLOUTS)
        assert weights(written) == {"stable": 100 - canary, "canary": canary, "legacy": 20}
    assert weights(cart.deploy(backends(stable=100, canary=0))) == {"stable": 100, "canary": 0}
    assert cart.held is None


@pytest.mark.parametrize("presets", [[], ["argo-rollouts"]], ids=["alone", "with holds"])
@pytest.mark.parametrize("deployer", ["argocd", "flux"])
def test_the_controller_can_remove_an_element_of_its_own(namespace, webhooks, deployer, presets):
    namespace.use(webhooks.serving({"presets": presets, "rules": [RULE]}))
    cart = route(namespace, deployer)
    for canary in (10, 20):
        cart.patch(backends(stable=100 - canary, canary=canary, legacy=20, own=1), *ROLLOUTS)
    written = cart.patch(backends(stable=50, canary=50), *ROLLOUTS)
    assert weights(written) == {"stable": 50, "canary": 50, "legacy": 20}


def test_an_element_that_git_adds_later_is_kept_too(namespace, webhooks):
    namespace.use(webhooks.serving({"presets": ["argo-rollouts"], "rules": [RULE]}))
    cart = route(namespace, "argocd")
    cart.patch(backends(stable=70, canary=30, legacy=20), *ROLLOUTS)
    cart.deploy(backends(stable=100, canary=0, legacy=20, new=5))
    assert weights(cart.patch(backends(stable=40, canary=60), *ROLLOUTS)).keys() >= {"legacy", "new"}


def test_without_the_webhook_it_is_dropped(namespace):
    assert "legacy" not in weights(route(namespace, "argocd").patch(backends(stable=100), *ROLLOUTS))


def test_git_gives_the_list_up(namespace, webhooks):
    namespace.use(webhooks.serving({"presets": [], "rules": [RULE]}))
    cart = route(namespace, "flux")
    cart.patch(backends(stable=70, canary=30, legacy=20), *ROLLOUTS)
    cart.deploy({"spec": {"rules": None, "hostnames": ["cart"]}})
    assert "legacy" not in weights(cart.patch(backends(stable=70, canary=30), *ROLLOUTS))
