"""Plays the case files that lie beside the checkout, if there are any, against the upstream CRDs."""

import pytest

from tests.testbed.cases import CASES, applier_of, scenario_for
from tests.testbed.namespace import Namespace
from tests.testbed.player import Player, UnmetError
from tests.testbed.webhooks import Webhooks

DEPLOYERS = ["flux", "kubectl", "helm", "kapp", "kubectl-ssa-force", "kubectl-ssa"]
NAMES = sorted(path.stem for path in CASES.glob("*.yaml"))
# Client-side Helm reverts nothing in a custom resource, and Git's change replaces these lists whole.
NO_FIGHT = [("ack-ecs-service", "helm"), ("ack-elbv2-rule", "helm")]
# kapp copies an aggregated role's rules from the cluster, and Flux leaves out an invalid caBundle.
NO_FIGHT += [("aggregated-clusterrole", "kapp"), ("cainjector-crd-cabundle", "flux")]
PLAYS = [(name, deployer) for name in NAMES for deployer in dict.fromkeys([applier_of(name), *DEPLOYERS])]

pytestmark = pytest.mark.skipif(not CASES.is_dir(), reason="there is no ../shared/cases beside the checkout")


@pytest.mark.parametrize(("name", "deployer"), PLAYS)
def test_holds(name: str, deployer: str, upstream_namespace: Namespace, webhooks: Webhooks) -> None:
    Player(scenario_for(name, deployer), deployer, upstream_namespace, webhooks).play()


@pytest.mark.parametrize(("name", "deployer"), [play for play in PLAYS if play not in NO_FIGHT])
def test_fails_without_the_webhook(name: str, deployer: str, upstream_namespace: Namespace) -> None:
    with pytest.raises(UnmetError):
        Player(scenario_for(name, deployer), deployer, upstream_namespace, None).play()
