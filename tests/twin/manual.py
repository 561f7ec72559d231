"""Timed holds. The controller is someone on call, and the reason is their hold."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING

from tests.testbed.api import ON_CALL
from tests.testbed.documents import Object, annotations
from tests.testbed.processes import wait_for
from tests.twin.controllers import Controller
from tests.twin.fields import Values
from tests.twin.generated import SUBJECTS
from tests.twin.story import Story

if TYPE_CHECKING:
    from tests.twin.side import Side


class OnCall(Controller):
    """Runs `kubectl edit`, and with the request `scale too`, `kubectl scale` for the count."""

    def __init__(self, side: "Side", request: str) -> None:
        self.side, self.story, self.request = side, side.story, "patch"
        self.api, self._scales = side.api.acting_as(ON_CALL, "kubectl-edit"), request == "scale too"

    def tick(self, wishes: Values, stale: Object | None = None) -> None:
        count = wishes.get("replicas") if self._scales else None
        super().tick({name: value for name, value in wishes.items() if count is None or name != "replicas"})
        if count is not None and count != self.side.values["replicas"]:
            change = {"spec": {"replicas": count}}
            self.side.api.acting_as(ON_CALL, "kubectl").patch(self.side.address, change, subresource="scale")


def take(side: "Side", seconds: int = 3600) -> None:
    """The request of `fieldkeeper hold`."""
    asked = json.dumps({"seconds": seconds, "reason": "an incident", "paths": []})
    change = {"metadata": {"annotations": {"fieldkeeper.io/hold": asked}}}
    side.api.acting_as(ON_CALL, "fieldkeeper").patch(side.address, change, manager="fieldkeeper-hold")
    side.look()


def expire(side: "Side") -> None:
    def has_ended() -> bool:
        side.look()
        return "ended" in json.loads(annotations(side.live)["fieldkeeper.io/held"])["manual"]

    take(side, 1)
    wait_for(has_ended, "the hold to expire")


def _story(kind: str, *requests: str) -> Story:
    """Each leaf has a hold of its own, unless it is in an atomic value."""
    subject = SUBJECTS[kind]
    fields = {
        name: replace(each, taken=True, unit=each.unit if each.unit == "nodes" else None) if each.of else each
        for name, each in subject.fields.items()
    }
    return Story(f"manual-{kind}", subject.manifest, fields, OnCall, requests, subject.wishes, timed=True)


STORIES = [_story("deployment", "edit", "scale too"), _story("hpa", "edit"), _story("keyed", "edit")]
MANUAL_HOLDS = {
    "groups": ["oncall"],
    "resources": [SUBJECTS[kind].resource for kind in ("deployment", "hpa", "keyed")],
    "match": {"namespaces": ["manual-*"]},
}
