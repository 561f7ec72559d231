"""Plays every file in tests/scenarios on a real API server."""

from collections.abc import Callable

import pytest

from tests.testbed import crds
from tests.testbed.controllers.ack import BothSetError
from tests.testbed.namespace import Namespace
from tests.testbed.player import ClusterPlay
from tests.testbed.scenario import Scenario, scenarios
from tests.testbed.webhooks import Webhooks
from webhook.offline.play import Unmet


def under(deployers: Callable[[Scenario], list[str]]) -> pytest.MarkDecorator:
    plays = [
        pytest.param(each, deployer, id=f"{name}-{deployer}")
        for name, each in scenarios().items()
        for deployer in deployers(each)
    ]
    return pytest.mark.parametrize(("scenario", "deployer"), plays)


@under(lambda scenario: scenario.deployers)
def test_holds(scenario: Scenario, deployer: str, namespace: Namespace, webhooks: Webhooks) -> None:
    """Behind the match condition, as in an installation."""
    ClusterPlay(scenario, deployer, namespace, webhooks, matched=True).run()


@under(lambda scenario: scenario.fought_under)
def test_fails_without_the_webhook(scenario: Scenario, deployer: str, namespace: Namespace) -> None:
    with pytest.raises((Unmet, BothSetError)):
        ClusterPlay(scenario, deployer, namespace, None).run()


@under(lambda scenario: scenario.deployers[:1] if crds.has_upstream(scenario.git) else [])
def test_holds_with_upstream_crds(
    scenario: Scenario, deployer: str, upstream_namespace: Namespace, webhooks: Webhooks
) -> None:
    ClusterPlay(scenario, deployer, upstream_namespace, webhooks).run()
