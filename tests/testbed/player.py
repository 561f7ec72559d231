"""Plays a scenario under one deployer."""

import base64
import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import yaml

from tests.testbed.api import ApiError
from tests.testbed.authority import authority
from tests.testbed.controllers import Ack, Controller, Flagger, Person, Skiperator
from tests.testbed.deployers import DEPLOYERS, Deployer, DeployError
from tests.testbed.documents import ABSENT, Object, canonical, content, merge_patch, merged, owners, value_at
from tests.testbed.namespace import Namespace
from tests.testbed.outcome import Outcome
from tests.testbed.processes import wait_for
from tests.testbed.scenario import CONTROLLER_ACTIONS, DEPLOYER_ACTIONS, PERSON_ACTIONS, Scenario, Step
from tests.testbed.webhooks import Webhooks

PRESENT = "$present"
STAND_INS: dict[str | None, Callable[..., Controller]] = {
    None: Controller,
    "flagger": Flagger,
    "ack": Ack,
    "skiperator": Skiperator,
}
LOST_FIGHTS = ("Apply failed with", "caBundle: Invalid value")
"""Refusals that the webhook is there to prevent. Any other is a fault in the scenario."""
WATCH_DELAY = 0.15
"""Seconds for a change to reach the webhook's watches, which show nobody how far they have got."""


class UnmetError(AssertionError):
    """The object is not as a step expects."""


class Player:
    """With `webhooks=None` it plays with no webhook, and does not look for warnings."""

    def __init__(
        self,
        scenario: Scenario,
        deployer: str,
        namespace: Namespace,
        webhooks: Webhooks | None,
        matched: bool = False,
    ) -> None:
        self.scenario = scenario
        self.namespace = namespace
        self.api = namespace.api
        self.git = scenario.git
        self._under = deployer
        self._webhooks = webhooks
        self._matched = matched
        self._deployers: dict[str, Deployer] = {}
        self._context = {f"{obj['kind']}/{obj['metadata']['name']}": obj for obj in scenario.context}
        settings = {None: scenario.controller, **scenario.controllers}
        self._controllers = {name: self._controller(**each) for name, each in settings.items() if each}

    @property
    def target(self) -> Object:
        return self.namespace.place(self._filled(self.git))

    def deployer(self, name: str | None = None) -> Deployer:
        name = name or self._under
        if name not in self._deployers:
            self._deployers[name] = DEPLOYERS[name](self.namespace)
        return self._deployers[name]

    def play(self) -> None:
        first_switch = next(
            (step.argument for step in self.scenario.steps if step.action == "webhook"), False
        )
        if first_switch is False:
            self._switch_webhook(True)
        for obj in self.scenario.context:
            self.namespace.create(self._filled(obj))
        if self.scenario.context:
            self._let_watches_catch_up()
        for number, step in enumerate(self.scenario.steps, 1):
            for repeat in range(step.times if step.applies_under(self._under) else 0):
                try:
                    self._play_patiently(step, first=repeat == 0)
                except Exception as error:
                    where = f"step {number} ({step.action or 'check'}, time {repeat + 1})"
                    error.add_note(f"at {where} of {self.scenario.name} under {self._under}; the object:")
                    error.add_note(yaml.safe_dump(self.api.find(self.target), default_flow_style=None))
                    raise

    def _play_patiently(self, step: Step, first: bool) -> None:
        deadline = time.monotonic() + (15 if step.retry and self._webhooks else 0)
        while time.monotonic() < deadline:
            with suppress(UnmetError):
                return self._play(step, first)
            time.sleep(WATCH_DELAY)
        self._play(step, first)

    def _let_watches_catch_up(self) -> None:
        if self._webhooks and self.scenario.watches:
            time.sleep(WATCH_DELAY)

    def _play(self, step: Step, first: bool) -> None:
        outcome = None
        try:
            outcome = self._act(step)
        except (ApiError, DeployError) as error:
            if step.fails is None or not _has_all(str(error), step.fails):
                _require(not any(text in str(error) for text in LOST_FIGHTS), f"refused: {error}")
                raise
        else:
            _require(step.fails is None, f"the write went through; expected {step.fails!r}")
        if step.eventually:
            with suppress(TimeoutError):
                wait_for(lambda: not self._mismatches(step.eventually), "", 15 if self._webhooks else 0)
        mismatches = self._mismatches(step.expect | step.eventually)
        _require(not mismatches, "\n".join(mismatches))
        for pointer, wanted in self._filled(step.owners).items():
            found = owners(self.api.get(self.target), pointer)
            _require(found == sorted(wanted), f"{pointer} is owned by {found}; expected {wanted}")
        if step.quiet is not None:
            self._check_quiet(step, outcome, first)
        if step.warning is not None and self._webhooks:
            _check_warning(self._filled(step.warning), outcome.warnings)
        if step.drift is not None and (drift := self.deployer().drift(self._filled(self.git))) is not None:
            _require(bool(drift) == step.drift, f"a dry run would change {drift or 'nothing'}")

    def _act(self, step: Step) -> Outcome | None:
        action, argument = step.action, self._filled(step.argument)
        if action in DEPLOYER_ACTIONS:
            if action == "git":
                self.git = merged(self.git, argument)
            deployer = self.deployer(step.by)
            return (deployer.orphan if action == "orphan" else deployer.deploy)(self._filled(self.git))
        if action in CONTROLLER_ACTIONS:
            arguments = [argument] if action == "write" else []
            return getattr(self._controllers[step.by], action)(self.target, *arguments)
        if action in PERSON_ACTIONS:
            change = {
                "label": {"metadata": {"labels": argument}},
                "annotate": {"metadata": {"annotations": argument}},
                "scale": {"spec": {"replicas": argument}},
            }.get(action, argument)
            return Person(self.api).kubectl(action, self.target, change)
        if action == "apply":
            for name, change in argument.items():
                self._change_context(name, change)
            self._let_watches_catch_up()
        elif action == "delete":
            self.api.delete(self.namespace.place(self._context[argument]))
            self._let_watches_catch_up()
        elif action == "webhook":
            self._switch_webhook(argument is not False)
        return None

    def _change_context(self, name: str, change: Object) -> None:
        if name == "Namespace":
            self.api.patch(self.namespace.object, change)
            return
        obj = self._context[name] = merged(self._context.get(name), change)
        if not self.api.find(placed := self.namespace.place(obj)):
            self.namespace.create(obj)
            return
        self.api.patch(placed, change)
        if "status" in change:
            self.api.patch(placed, change, subresource="status")

    def _switch_webhook(self, on: bool) -> None:
        if self._webhooks:
            kubeconfig = self.namespace.plane.kubeconfig if self.scenario.watches else None
            webhook = self._webhooks.serving(self.scenario.policy, kubeconfig) if on else None
            self.namespace.use(webhook.behind_match_condition() if webhook and self._matched else webhook)

    def _check_quiet(self, step: Step, outcome: Outcome, first: bool) -> None:
        change = merge_patch(content(outcome.before), content(outcome.after)) if outcome.before else None
        excused = self.deployer(step.by).bookkeeping if step.action in DEPLOYER_ACTIONS and first else ()
        if excused and outcome.before:
            without = {"metadata": {"annotations": dict.fromkeys(excused)}}
            quiet = merged(content(outcome.before), without) == merged(content(outcome.after), without)
        else:
            quiet = not outcome.wrote
        what = (
            "nothing was written" if quiet else f"a write changed {change or 'only managedFields or status'}"
        )
        _require(quiet == step.quiet, what)

    def _mismatches(self, expectations: Object) -> list[str]:
        live = self.api.find(self.target) if expectations else None
        found = {pointer: value_at(live, pointer) for pointer in expectations}
        return [
            f"{pointer} is {canonical(found[pointer])}; expected {canonical(wanted)}"
            for pointer, wanted in self._filled(expectations).items()
            if (
                found[pointer] == ABSENT
                if wanted == PRESENT
                else canonical(found[pointer]) != canonical(wanted)
            )
        ]

    def _controller(self, like: str | None = None, **settings: Any) -> Controller:
        return STAND_INS[like](self.api, **settings)

    def _filled(self, value: Any) -> Any:
        text = json.dumps(value).replace("$namespace", self.namespace.name)
        text = text.replace("$ca1", _ca_bundle(1)).replace("$ca2", _ca_bundle(2))
        return json.loads(text.replace("$deployer", self.deployer().manager))


@cache
def _ca_bundle(number: int) -> str:
    return base64.b64encode(authority().cert_pem).decode()


def _has_all(text: str, wanted: str | list[str]) -> bool:
    """A part that starts with `!` must be missing."""
    parts = [wanted] if isinstance(wanted, str) else wanted
    return all(part[1:] not in text if part.startswith("!") else part in text for part in parts)


def _check_warning(wanted: str | list[str] | bool, warnings: list[str]) -> None:
    if isinstance(wanted, bool):
        _require(
            any("fieldkeeper" in warning for warning in warnings) == wanted, f"the warnings are {warnings}"
        )
        return
    found = any(_has_all(warning, wanted) for warning in warnings)
    _require(found, f"no warning has {wanted!r}; the warnings are {warnings}")


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise UnmetError(message)
