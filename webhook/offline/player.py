"""Playing a scenario under one deployer, with no cluster."""

from webhook.core.policy import Policy
from webhook.offline._model import Model
from webhook.offline._play import Play, Unmet
from webhook.offline.scenario import Scenario

__all__ = ["Player", "Unmet"]


class Player:
    def __init__(self, scenario: Scenario, deployer: str, policy: Policy) -> None:
        self._play = Play(scenario, deployer, Model(scenario, policy))

    def play(self) -> str | None:
        """Return what went wrong, if anything."""
        try:
            self._play.run()
        except Unmet as error:
            return str(error)
        return None
