"""The writers that deployers fight with: any controller, stand-ins for particular ones, and a person."""

from tests.testbed.controllers.ack import Ack
from tests.testbed.controllers.flagger import Flagger
from tests.testbed.controllers.generic import Controller
from tests.testbed.controllers.person import Person
from tests.testbed.controllers.skiperator import Skiperator

__all__ = ["Ack", "Controller", "Flagger", "Person", "Skiperator"]
