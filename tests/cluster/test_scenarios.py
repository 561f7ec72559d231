"""Plays every file in tests/scenarios on a real API server."""

from collections.abc import Callable

import pytest

from tests.testbed import REPOSITORY, crds
from tests.testbed.controllers.ack import BothSetError
from tests.testbed.namespace import Namespace
from tests.testbed.player import Player, UnmetError
from tests.testbed.scenario import Scenario, load
from tests.testbed.webhooks import Webhooks

SCENARIOS = [each for path in sorted(REPOSITORY.glob("tests/scenarios/*.yaml")) for each in load(path)]


def under(deployers: Callable[[Scenario], list[str]]) -> pytest.MarkDecorator:
    plays = [
        pytest.param(each, name, id=f"{each.name}-{name}") for each in SCENARIOS for name in deployers(each)
    ]
    return pytest.mark.parametrize(("scenario", "deployer"), plays)


@under(lambda scenario: scenario.deployers)
def test_holds(scenario: Scenario, deployer: str, namespace: Namespace, webhooks: Webhooks) -> None:
    Player(scenario, deployer, namespace, webhooks).play()


@under(lambda scenario: scenario.deployers[-1:])
def test_holds_behind_the_match_condition(
    scenario: Scenario, deployer: str, namespace: Namespace, webhooks: Webhooks
) -> None:
    Player(scenario, deployer, namespace, webhooks, matched=True).play()


@under(lambda scenario: scenario.fought_under)
def test_fails_without_the_webhook(scenario: Scenario, deployer: str, namespace: Namespace) -> None:
    with pytest.raises((UnmetError, BothSetError)):
        Player(scenario, deployer, namespace, None).play()


@under(lambda scenario: scenario.deployers[:1] if crds.has_upstream(scenario.git) else [])
def test_holds_with_upstream_crds(
    scenario: Scenario, deployer: str, upstream_namespace: Namespace, webhooks: Webhooks
) -> None:
    Player(scenario, deployer, upstream_namespace, webhooks).play()
