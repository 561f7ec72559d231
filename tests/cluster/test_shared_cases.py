"""Plays the case files that lie beside the checkout, if there are any, against the upstream CRDs."""

import pytest

from tests.testbed.cases import CASES, applier_of, install_kind, scenario_for
from tests.testbed.namespace import Namespace
from tests.testbed.player import ClusterPlay
from tests.testbed.webhooks import Webhooks
from webhook.offline.play import Unmet

DEPLOYERS = ["flux", "argocd", "helm", "helm-ssa", "kapp"]
NAMES = sorted(path.stem for path in CASES.glob("*.yaml"))
PLAYS = [(name, deployer) for name in NAMES for deployer in dict.fromkeys([applier_of(name), *DEPLOYERS])]

BEYOND_THE_ANNOTATION = {
    # A Ref and its value must be tied to each other.
    *(name for name in NAMES if name.startswith("ack-") and name != "ack-ecs-service"),
    # The field is the deployer's, or a person's.
    "flagger-kapp-service",
    "flux-rollout-restart",
    "rollouts-dropped-backend",
    # Git drops the count, and Helm's write then has the default of 1, as if Git had set that.
    "hpa-helm-replicas",
}

pytestmark = pytest.mark.skipif(not CASES.is_dir(), reason="there is no ../shared/cases beside the checkout")


def play(name: str, deployer: str, namespace: Namespace, webhooks: Webhooks | None, annotated=False) -> None:
    install_kind(namespace.api, name)
    ClusterPlay(scenario_for(name, deployer, annotated), deployer, namespace, webhooks).run()


@pytest.mark.parametrize(("name", "deployer"), PLAYS)
def test_holds(name: str, deployer: str, upstream_namespace: Namespace, webhooks: Webhooks) -> None:
    play(name, deployer, upstream_namespace, webhooks)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in BEYOND_THE_ANNOTATION])
def test_holds_with_the_annotation_alone(name, upstream_namespace, webhooks) -> None:
    play(name, applier_of(name), upstream_namespace, webhooks, True)


@pytest.mark.parametrize("name", NAMES)
def test_fails_without_the_webhook(name: str, upstream_namespace: Namespace) -> None:
    with pytest.raises(Unmet):
        play(name, applier_of(name), upstream_namespace, None)
