"""The form of a scenario file: a series of writes to one object, and what must hold after each."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from webhook.core.values import Json, lookup
from webhook.offline.reader import read
from webhook.offline.writers import DEPLOYERS
from webhook.policy.document import suggest

ACTIONS = (
    "deploy",
    "git",
    "write",
    "edit",
    "patch",
    "label",
    "annotate",
    "scale",
    "apply",
    "delete",
    "webhook",
    "replace",
)


def _deployer(name: str, info: ValidationInfo) -> str:
    """A stage with deployers of its own gives their names as the context of the validation."""
    known = info.context or DEPLOYERS
    if name not in known:
        raise ValueError(f"unknown deployer {name!r}; {suggest(name, known)}")
    return name


def _manifest(obj: Json) -> Json:
    if not all(isinstance(lookup(obj, at), str) for at in (("apiVersion",), ("kind",), ("metadata", "name"))):
        raise ValueError("it needs apiVersion, kind and metadata.name")
    if not re.fullmatch("[A-Za-z][A-Za-z0-9-]*", obj["kind"]):
        raise ValueError(f"{obj['kind']!r} is not a kind; write it in ASCII letters and digits, as ConfigMap")
    return obj


def _pointer(text: str) -> str:
    if not text.startswith("/") or re.search("~(?![01])", text):
        raise ValueError(f"{text!r} is not a JSON pointer, such as /spec/replicas")
    return text


Deployer = Annotated[str, AfterValidator(_deployer)]
Patch = dict[str, Any]
Manifest = Annotated[Patch, AfterValidator(_manifest)]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Controller(_Form):
    user: str
    agent: str = "manager"
    request: Literal["update", "patch", "apply", "scale"] = "update"
    force: bool = True

    @model_validator(mode="after")
    def _only_an_apply_is_forced(self) -> Self:
        if not self.force and self.request != "apply":
            raise ValueError("`force: false` needs `request: apply`")
        return self


class Step(_Form):
    actions: ClassVar[tuple[str, ...]] = ACTIONS
    deployers_actions: ClassVar[tuple[str, ...]] = ("deploy", "git")
    controllers_actions: ClassVar[tuple[str, ...]] = ("write",)

    deploy: None = None
    git: Patch = {}
    write: Patch = {}
    edit: Patch = {}
    patch: Patch = {}
    replace: Patch = {}
    label: dict[str, str | None] = {}
    annotate: dict[str, str | None] = {}
    scale: int = 0
    apply: dict[str, Patch] = {}
    delete: str = ""
    webhook: bool | None = None
    by: str | None = None
    times: int = Field(default=1, ge=1, le=1000)
    only: list[Deployer] | None = None
    unless: list[Deployer] = []
    expect: dict[Annotated[str, AfterValidator(_pointer)], Any] = {}
    quiet: bool | None = None
    warning: bool | str | list[str] | None = None
    fails: str | list[str] | None = None

    @property
    def action(self) -> str | None:
        return next((name for name in self.actions if name in self.model_fields_set), None)

    @property
    def is_a_deployers(self) -> bool:
        return self.action in self.deployers_actions

    @property
    def is_a_controllers(self) -> bool:
        return self.action in self.controllers_actions

    @property
    def checks_something(self) -> bool:
        return bool(self.expect) or any(each is not None for each in (self.quiet, self.warning, self.fails))

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if len(self.model_fields_set.intersection(self.actions)) > 1:
            raise ValueError("a step has at most one action")
        return self


class Scenario(_Form):
    about: str = ""
    git: Manifest
    resource: str | None = None
    policy: Patch | None = None
    context: list[Manifest] | None = None
    deployers: list[Deployer] = Field(default=["flux", "kubectl", "helm", "kapp"], min_length=1)
    controller: Controller | None = None
    controllers: dict[str, Controller] = {}
    steps: list[Step]

    @field_validator("steps", mode="before")
    @classmethod
    def _spelled_out(cls, steps: Json) -> Json:
        """A bare word is an action, and a list among the steps stands for its own steps."""
        if not isinstance(steps, list):
            return steps
        parts = (
            cls._spelled_out(s) if isinstance(s, list) else [{s: None} if isinstance(s, str) else s]
            for s in steps
        )
        return [step for part in parts for step in part]

    @model_validator(mode="after")
    def _is_complete(self, info: ValidationInfo) -> Self:
        if not any(step.checks_something for step in self.steps):
            raise ValueError("it expects nothing; add expect, quiet, warning or fails to a step")
        for step in self.steps:
            if step.is_a_controllers and not (step.by in self.controllers if step.by else self.controller):
                raise ValueError("a write needs `controller`, or `by` with a name from `controllers`")
            if step.is_a_deployers and step.by:
                _deployer(step.by, info)
        return self


def load(content: bytes, source: str) -> dict[str, Scenario]:
    """Keys beside `scenarios` are defaults for each of them."""
    return read(content, source, Scenario.model_validate)
