"""Once deployer and controller have met, nothing is written any more."""

import pytest

from tests.testbed.fights import Fight, StartFight, ack_rule, ack_service, flagger_service
from tests.testbed.namespace import Namespace
from tests.testbed.webhooks import Webhooks

ROUNDS = 4

fights = pytest.mark.parametrize(
    ("start", "deployer"),
    [
        *((flagger_service, name) for name in ("flux", "kubectl", "helm", "kapp")),
        *((ack_service, name) for name in ("flux", "kubectl", "kapp")),
        (ack_rule, "flux"),
    ],
)


def assert_peace(fight: Fight) -> None:
    if fight.deployer.bookkeeping:
        # kapp records the controller's last write once.
        fight.deployer.deploy(fight.manifest)
    version = fight.stored()["metadata"]["resourceVersion"]
    assert fight.writes_in(ROUNDS) == 0
    assert fight.stored()["metadata"]["resourceVersion"] == version
    assert not fight.deployer.drift(fight.manifest)


@fights
def test_both_sides_write_in_every_round_without_the_webhook(
    start: StartFight, deployer: str, namespace: Namespace
) -> None:
    assert start(namespace, deployer).writes_in(3) == 6


@fights
def test_peace(start: StartFight, deployer: str, namespace: Namespace, webhooks: Webhooks) -> None:
    namespace.use(webhooks.serving())
    fight = start(namespace, deployer)
    fight.round()
    assert_peace(fight)


@fights
@pytest.mark.parametrize("last_writer", ["controller", "deployer"])
def test_peace_when_installed_mid_fight(
    start: StartFight, deployer: str, last_writer: str, namespace: Namespace, webhooks: Webhooks
) -> None:
    fight = start(namespace, deployer)
    assert fight.writes_in(2) == 4
    if last_writer == "deployer":
        fight.deployer.deploy(fight.manifest)
    namespace.use(webhooks.serving())
    fight.round()
    assert_peace(fight)


@pytest.mark.parametrize("preset", ["ack", "ack-refs"])
def test_ack_calls_aws_only_for_the_first_deploy(
    preset: str, namespace: Namespace, webhooks: Webhooks
) -> None:
    namespace.use(webhooks.serving() if preset == "ack" else webhooks.serving({"presets": [preset]}))
    fight = ack_service(namespace, "flux")
    fight.writes_in(ROUNDS)
    assert fight.controller.aws_calls == 1
