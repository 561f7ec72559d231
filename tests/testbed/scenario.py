"""Reads scenario files. tests/scenarios/README.md describes the format."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from tests.testbed import REPOSITORY
from tests.testbed.deployers import DEPLOYERS
from tests.testbed.documents import Object, load_yaml, merged
from tests.testbed.webhooks import DEFAULT_POLICY

PERSON_ACTIONS = ("edit", "patch", "label", "annotate", "scale")
DEPLOYER_ACTIONS = ("deploy", "git", "orphan")
CONTROLLER_ACTIONS = ("write", "reconcile", "resync")
ACTIONS = (*DEPLOYER_ACTIONS, *CONTROLLER_ACTIONS, *PERSON_ACTIONS, "apply", "delete", "webhook")

# ack-refs is the alternative to ack.
PRESETS = sorted({path.stem for path in REPOSITORY.glob("webhook/policy/presets/*.yaml")} - {"ack-refs"})


@dataclass(frozen=True)
class Step:
    action: str | None = None
    argument: Any = None
    by: str | None = None
    only: list[str] | None = None
    unless: list[str] = field(default_factory=list)
    times: int = 1
    retry: bool = False
    expect: Object = field(default_factory=dict)
    eventually: Object = field(default_factory=dict)
    owners: dict[str, list[str]] = field(default_factory=dict)
    quiet: bool | None = None
    drift: bool | None = None
    warning: str | list[str] | bool | None = None
    fails: str | list[str] | None = None

    @classmethod
    def parse(cls, source: str | Object) -> "Step":
        entries = {source: None} if isinstance(source, str) else dict(source)
        actions = [key for key in entries if key in ACTIONS]
        unknown = entries.keys() - {*ACTIONS, *(each.name for each in fields(cls))}
        if unknown or len(actions) > 1:
            raise ValueError(f"step {source!r} has an unknown key or more than one action")
        if actions:
            entries |= {"action": actions[0], "argument": entries.pop(actions[0])}
        step = cls(**entries)
        _check_deployers([*(step.only or []), *step.unless])
        return step

    def applies_under(self, deployer: str) -> bool:
        return deployer not in self.unless and (self.only is None or deployer in self.only)

    def checks_something(self) -> bool:
        checks = (self.quiet, self.drift, self.warning, self.fails)
        return bool(self.expect or self.eventually or self.owners) or any(each is not None for each in checks)


@dataclass(frozen=True)
class Scenario:
    name: str
    git: Object
    steps: list[Step]
    about: str = ""
    policy: Object = field(default_factory=lambda: DEFAULT_POLICY)
    watches: bool = False
    context: list[Object] = field(default_factory=list)
    deployers: list[str] = field(default_factory=lambda: ["flux", "kubectl", "helm", "kapp"])
    controller: Object | None = None
    controllers: dict[str, Object] = field(default_factory=dict)
    fight: bool | list[str] = True

    def __post_init__(self) -> None:
        _check_deployers(self.deployers + self.fought_under)
        if not any(step.checks_something() for step in self.steps):
            raise ValueError("the scenario expects nothing")

    @property
    def fought_under(self) -> list[str]:
        """The deployers under which the scenario must fail without the webhook."""
        if isinstance(self.fight, list):
            return self.fight
        return self.deployers if self.fight else []


def _check_deployers(names: list[str]) -> None:
    if unknown := set(names) - DEPLOYERS.keys():
        raise ValueError(f"unknown deployers {sorted(unknown)}; there are {', '.join(DEPLOYERS)}")


def load(path: Path) -> list[Scenario]:
    (defaults,) = load_yaml(path)
    defaults.pop("anchors", None)
    scenarios = []
    for name, own in defaults.pop("scenarios").items():
        entries = defaults | own
        try:
            entries["git"] = merged(entries["git"], entries.pop("with", {}))
            if entries.get("policy") == "all-presets":
                entries["policy"] = {"presets": PRESETS}
            entries["steps"] = [Step.parse(step) for step in _flattened(entries["steps"])]
            scenarios.append(Scenario(name=f"{path.stem}/{name}", **entries))
        except (KeyError, TypeError, ValueError) as error:
            error.add_note(f"in scenario {name} of {path.name}")
            raise
    return scenarios


def _flattened(steps: list[Any]) -> list[Any]:
    """A list among the steps, usually a YAML alias, stands for its own steps."""
    return [each for step in steps for each in (_flattened(step) if isinstance(step, list) else [step])]
