"""The actions and checks that the test bed adds to the product's player."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import yaml

from tests.testbed.deployers import manager_of
from tests.testbed.documents import owners, value_at
from tests.testbed.namespace import Namespace
from tests.testbed.scenario import Scenario, Step
from tests.testbed.stage import WATCH_DELAY, Cluster
from tests.testbed.webhooks import Webhooks
from webhook.offline.play import Outcome, Play, Unmet

LOST_FIGHTS = ("Apply failed with", "caBundle: Invalid value")
"""Refusals that the webhook is there to prevent. Any other is a fault in the scenario."""
PATIENCE = 15


class OwnersPlay(Play):
    """Checks `owners` too."""

    def check(self, step: Step, outcome: Outcome) -> None:
        super().check(step, outcome)
        for pointer, wanted in step.owners.items():
            found = owners(self.stage.stored(self.manifest), pointer)
            if found != sorted(wanted):
                raise Unmet(f"{pointer} is owned by {found}; expected {wanted}")

    def value_at(self, stored: Any, pointer: str) -> Any:
        """A name where a list's index belongs is an error here, and does not count as absent."""
        return value_at(stored, pointer)


class ClusterPlay(OwnersPlay):
    """With `webhooks=None` it plays with no webhook, waits for nothing, and does not look for warnings."""

    def __init__(
        self,
        scenario: Scenario,
        deployer: str,
        namespace: Namespace,
        webhooks: Webhooks | None,
        matched: bool = False,
    ) -> None:
        scenario = scenario.filled(namespace.name, manager_of(deployer))
        super().__init__(scenario, deployer, Cluster(scenario, namespace, webhooks, matched))
        self._has_webhook = webhooks is not None

    def run(self) -> None:
        try:
            super().run()
        except Exception as error:
            stored = yaml.safe_dump(self.stage.stored(self.manifest), default_flow_style=None)
            error.add_note(f"the object:\n{stored}")
            raise

    def play(self, step: Step, first: bool) -> None:
        once = partial(super().play, step, first)
        return self._patiently(once) if step.retry else once()

    def act(self, step: Step) -> list[str]:
        if step.action == "orphan":
            return self.stage.orphan(step.by or self.deployer, self.manifest)
        if step.action in ("reconcile", "resync"):
            return self.stage.run_stand_in(step.by, step.action, self.manifest)
        return super().act(step)

    def check(self, step: Step, outcome: Outcome) -> None:
        self.check_refusal(step.fails, outcome.refusal)
        self._patiently(lambda: self.check_values(step.eventually))
        super().check(step, outcome)
        self.check_values(step.eventually)
        drift = None if step.drift is None else self.stage.drift(self.deployer, self.manifest)
        if drift is not None and bool(drift) != step.drift:
            raise Unmet(f"a dry run would change {drift or 'nothing'}")

    def check_refusal(self, wanted: str | list[str] | None, refusal: str | None) -> None:
        try:
            super().check_refusal(wanted, refusal)
        except Unmet as unmet:
            if refusal is not None and not any(text in refusal for text in LOST_FIGHTS):
                raise RuntimeError(str(unmet)) from None
            raise

    def check_warnings(self, wanted: bool | str | list[str], warnings: list[str]) -> None:
        if self._has_webhook:
            super().check_warnings(wanted, warnings)

    def _patiently(self, attempt: Callable[[], None]) -> None:
        deadline = time.monotonic() + (PATIENCE if self._has_webhook else 0)
        while time.monotonic() < deadline:
            with suppress(Unmet):
                return attempt()
            time.sleep(WATCH_DELAY)
        attempt()
