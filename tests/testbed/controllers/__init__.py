"""The writers that deployers fight with: any controller, stand-ins for Flagger and ACK, and a person."""

from tests.testbed.controllers.ack import Ack
from tests.testbed.controllers.flagger import Flagger
from tests.testbed.controllers.generic import Controller
from tests.testbed.controllers.person import Person

__all__ = ["Ack", "Controller", "Flagger", "Person"]
