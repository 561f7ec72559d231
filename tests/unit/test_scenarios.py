"""Plays tests/scenarios on the offline model, as far as it reaches."""

import json

import pytest

from tests.testbed.deployers import manager_of
from tests.testbed.player import OwnersPlay
from tests.testbed.scenario import Scenario, scenarios
from webhook.offline.model import NAMESPACE, Model
from webhook.offline.scenario import ACTIONS
from webhook.offline.writers import DEPLOYERS
from webhook.policy import parse_policy

UNMODELLED_FIELDS = ("/metadata/generation", "kapp.k14s.io")


class ModelPlay(OwnersPlay):
    def check_values(self, expected):
        """Leaves to the cluster what the model lacks. A null is how Go spells an empty list."""
        super().check_values(
            {
                pointer: value
                for pointer, value in expected.items()
                if value is not None and not any(field in pointer for field in UNMODELLED_FIELDS)
            }
        )


class Unwatched(Model):
    """With no `watches` the webhook sees no other object."""

    def show_context(self) -> None:
        self.cache.objects = None


def is_modelled(scenario: Scenario) -> bool:
    controllers = [scenario.controller, *scenario.controllers.values()]
    if scenario.needs_cluster or any(each and each.like for each in controllers):
        return False
    return all(
        step.action in (None, *ACTIONS)
        and step.by in (None, *DEPLOYERS, *scenario.controllers)
        and not step.eventually
        and "Namespace" not in step.apply
        for step in scenario.steps
    )


PLAYS = [
    pytest.param(scenario, deployer, id=f"{name}-{deployer}")
    for name, scenario in scenarios().items()
    if is_modelled(scenario)
    for deployer in scenario.deployers
    if deployer in DEPLOYERS
]


@pytest.mark.parametrize(("scenario", "deployer"), PLAYS)
def test_holds(scenario: Scenario, deployer: str) -> None:
    # The real Pulumi adds a suffix to its field manager.
    manager = "pulumi-kubernetes" if deployer == "pulumi" else manager_of(deployer)
    scenario = scenario.filled(NAMESPACE, manager)
    policy = parse_policy(
        json.dumps({"apiVersion": "fieldkeeper.io/v1", "kind": "Policy", **scenario.policy})
    )
    ModelPlay(scenario, deployer, (Model if scenario.watches else Unwatched)(scenario, policy)).run()
