"""The keys that the test bed adds to the form of a scenario. tests/scenarios/README.md describes them."""

import base64
import json
from functools import cache
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from tests.testbed import REPOSITORY
from tests.testbed.authority import authority
from tests.testbed.deployers import DEPLOYERS
from tests.testbed.documents import Object
from tests.testbed.webhooks import DEFAULT_POLICY
from webhook.offline import scenario as form
from webhook.offline.reader import read
from webhook.policy import preset_names

# ack-refs is the alternative to ack.
PRESETS = sorted(set(preset_names()) - {"ack-refs"})


class Controller(form.Controller):
    """The keys that are set, but for `like`, are the arguments of its class in `controllers`."""

    like: Literal["flagger", "ack", "skiperator"] | None = None
    user: str = ""
    markers: bool = True
    service: str = ""
    reorder: bool = False


class Step(form.Step):
    actions: ClassVar = (*form.ACTIONS, "orphan", "reconcile", "resync")
    deployers_actions: ClassVar = (*form.Step.deployers_actions, "orphan")
    controllers_actions: ClassVar = (*form.Step.controllers_actions, "reconcile", "resync")

    orphan: None = None
    reconcile: None = None
    resync: None = None
    retry: bool = False
    eventually: Object = Field(default_factory=dict)
    owners: dict[str, list[str]] = Field(default_factory=dict)
    drift: bool | None = None

    @property
    def checks_something(self) -> bool:
        return super().checks_something or bool(self.eventually or self.owners) or self.drift is not None


class Scenario(form.Scenario):
    policy: Object = DEFAULT_POLICY
    context: list[form.Manifest] = Field(default_factory=list)
    controller: Controller | None = None
    controllers: dict[str, Controller] = Field(default_factory=dict)
    steps: list[Step]
    watches: bool = False
    fight: bool | list[form.Deployer] = True
    needs_cluster: str = ""

    @field_validator("policy", mode="before")
    @classmethod
    def _all_presets(cls, policy: Any) -> Any:
        return {"presets": PRESETS} if policy == "all-presets" else policy

    @property
    def fought_under(self) -> list[str]:
        """The deployers under which the scenario must fail without the webhook."""
        if isinstance(self.fight, list):
            return self.fight
        return self.deployers if self.fight else []

    def filled(self, namespace: str, manager: str) -> "Scenario":
        """A copy with its placeholders replaced. `manager` is the deployer's field manager."""
        text = json.dumps(self.model_dump(exclude_unset=True))
        text = text.replace("$namespace", namespace).replace("$deployer", manager)
        return parse(json.loads(text.replace("$ca1", _ca_bundle(1)).replace("$ca2", _ca_bundle(2))))


@cache
def _ca_bundle(number: int) -> str:
    return base64.b64encode(authority().cert_pem).decode()


def parse(keys: Object) -> Scenario:
    return Scenario.model_validate(keys, context=DEPLOYERS)


@cache
def scenarios() -> dict[str, Scenario]:
    """All of tests/scenarios, each as `file/name`."""
    return {
        f"{path.stem}/{name}": scenario
        for path in sorted(REPOSITORY.glob("tests/scenarios/*.yaml"))
        for name, scenario in read(path.read_bytes(), path.name, parse).items()
    }
