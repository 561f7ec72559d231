"""The steps of a scenario and their checks, on any stage."""

import json
from typing import Generic, NamedTuple, TypeVar

from jsonpointer import EndOfList, resolve_pointer

from webhook.core.values import ABSENT, Json, equal
from webhook.offline.layout import merge_patch
from webhook.offline.scenario import Scenario, Step
from webhook.offline.stage import Refused, Stage
from webhook.offline.store import resource_of

_Stage = TypeVar("_Stage", bound=Stage)


class Unmet(Exception):
    """A check does not hold."""


class Outcome(NamedTuple):
    warnings: list[str]
    refusal: str | None
    difference: str | None
    """What was written. It is looked for only in a step that has `quiet`."""


class Play(Generic[_Stage]):
    """One scenario under one deployer."""

    def __init__(self, scenario: Scenario, deployer: str, stage: _Stage) -> None:
        self.scenario, self.deployer, self.stage = scenario, deployer, stage
        self.manifest = scenario.git

    def run(self) -> None:
        """Raise Unmet at the first check that fails."""
        steps = self.scenario.steps
        if next((step.webhook for step in steps if step.action == "webhook"), False) is False:
            self.stage.switch_webhook(True)
        if self.scenario.context is not None:
            self.stage.create_context(self.scenario.context)
        for number, step in enumerate(steps, 1):
            applies = self.deployer not in step.unless and self.deployer in (step.only or [self.deployer])
            where = f"step {number} ({step.action or 'check'})"
            for repeat in range(step.times if applies else 0):
                try:
                    self.play(step, first=repeat == 0)
                except Exception as error:
                    if isinstance(error, Unmet):
                        error.args = (f"{where}: {error}",)
                    error.add_note(f"at {where}, time {repeat + 1}, under {self.deployer}")
                    raise

    def play(self, step: Step, first: bool) -> None:
        before = None if step.quiet is None else self.stage.stored(self.manifest)
        refusal = difference = None
        try:
            warnings = self.act(step)
        except Refused as refused:
            warnings, refusal = refused.warnings, str(refused)
        if step.quiet is not None:
            excused = (step.by or self.deployer) if first and step.is_a_deployers else None
            difference = self.stage.difference(before, self.stage.stored(self.manifest), excused)
        self.check(step, Outcome(warnings, refusal, difference))

    def act(self, step: Step) -> list[str]:
        """Return the webhook's warnings."""
        match step.action:
            case "deploy" | "git":
                self.manifest = merge_patch(self.manifest, step.git)
                return self.stage.deploy(step.by or self.deployer, self.manifest)
            case "write":
                return self.stage.write(step.by or None, self.manifest, step.write)
            case "edit" | "patch" | "replace" as verb:
                return self.stage.kubectl(verb, self.manifest, getattr(step, verb))
            case "label":
                return self.stage.kubectl("label", self.manifest, {"metadata": {"labels": step.label}})
            case "annotate":
                change = {"metadata": {"annotations": step.annotate}}
                return self.stage.kubectl("annotate", self.manifest, change)
            case "scale":
                return self.stage.kubectl("scale", self.manifest, {"spec": {"replicas": step.scale}})
            case "apply":
                for name, change in step.apply.items():
                    self.stage.change_context(name, change)
            case "delete" if step.delete:
                self.stage.delete_context(step.delete)
            case "webhook":
                self.stage.switch_webhook(step.webhook is not False)
        return []

    def check(self, step: Step, outcome: Outcome) -> None:
        self.check_refusal(step.fails, outcome.refusal)
        self.check_values(step.expect)
        if step.quiet is not None and step.quiet != (outcome.difference is None):
            raise Unmet(outcome.difference or "the object did not change")
        if step.warning is not None:
            self.check_warnings(step.warning, outcome.warnings)

    def check_refusal(self, wanted: str | list[str] | None, refusal: str | None) -> None:
        if wanted is None and refusal is not None:
            raise Unmet(f"the write is refused: {refusal}")
        if wanted is not None and (refusal is None or not _has_all(refusal, wanted)):
            raise Unmet(f"expected a refusal with {wanted!r}, got {refusal or 'none'}")

    def check_values(self, expected: dict[str, Json]) -> None:
        stored = self.stage.stored(self.manifest) if expected else None
        for pointer, wanted in expected.items():
            found = self.value_at(stored, pointer)
            if not (found != "$absent" if wanted == "$present" else equal(found, wanted)):
                secret = (self.scenario.resource or resource_of(self.scenario.git)) == "secrets"
                shown = "another value" if secret else json.dumps(found)
                raise Unmet(f"{pointer} is {shown}; expected {json.dumps(wanted)}")

    def value_at(self, stored: Json, pointer: str) -> Json:
        found = resolve_pointer(stored, pointer, ABSENT)
        return "$absent" if found is ABSENT or isinstance(found, EndOfList) else found

    def check_warnings(self, wanted: bool | str | list[str], warnings: list[str]) -> None:
        if isinstance(wanted, bool):
            if wanted != bool(warnings):
                raise Unmet(f"the warnings are {warnings}")
        elif not any(_has_all(line, wanted) for line in warnings):
            raise Unmet(f"no warning has {wanted!r}; the warnings are {warnings}")


def _has_all(text: str, wanted: str | list[str]) -> bool:
    """A part that starts with `!` must be missing."""
    parts = [wanted] if isinstance(wanted, str) else wanted
    return all(part[1:] not in text if part.startswith("!") else part in text for part in parts)
