"""The form of a scenario file: a series of writes to one object, and what must hold after each."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from webhook.background import Expected
from webhook.core.values import Json, lookup
from webhook.manifests import documents
from webhook.offline.layout import merge_patch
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
)


def _deployer(name: str) -> str:
    if name not in DEPLOYERS:
        raise ValueError(f"unknown deployer {name!r}; {suggest(name, DEPLOYERS)}")
    return name


def _manifest(obj: Json) -> Json:
    if not all(isinstance(lookup(obj, at), str) for at in (("apiVersion",), ("kind",), ("metadata", "name"))):
        raise ValueError("it needs apiVersion, kind and metadata.name")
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


class Step(_Form):
    deploy: None = None
    git: Patch = {}
    write: Patch = {}
    edit: Patch = {}
    patch: Patch = {}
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
        return next((name for name in ACTIONS if name in self.model_fields_set), None)

    @property
    def checks_something(self) -> bool:
        return bool(self.expect) or any(each is not None for each in (self.quiet, self.warning, self.fails))

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if len(self.model_fields_set.intersection(ACTIONS)) > 1:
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
    def _is_complete(self) -> Self:
        if not any(step.checks_something for step in self.steps):
            raise ValueError("it expects nothing; add expect, quiet, warning or fails to a step")
        for step in self.steps:
            if step.action == "write" and not (step.by in self.controllers if step.by else self.controller):
                raise ValueError("a write needs `controller`, or `by` with a name from `controllers`")
            if step.action in ("deploy", "git") and step.by:
                _deployer(step.by)
        return self


def load(content: bytes, source: str) -> dict[str, Scenario]:
    """Keys beside `scenarios` are defaults for each of them."""
    found = {}
    for document in documents(content, source):
        entries = lookup(document, ("scenarios",))
        if not isinstance(entries, dict) or not all(isinstance(each, dict) for each in entries.values()):
            raise Expected(f"{source}: it is neither an AdmissionReview nor a mapping with `scenarios`")
        for name, own in entries.items():
            keys = {
                key: value for key, value in (document | own).items() if key not in ("scenarios", "anchors")
            }
            if "with" in keys:
                keys["git"] = merge_patch(keys.get("git"), keys.pop("with"))
            if name in found:
                raise Expected(f"{source}: two scenarios are called {name}")
            try:
                found[name] = Scenario.model_validate(keys)
            except ValidationError as error:
                first = error.errors()[0]
                place = " ".join(str(step + 1) if isinstance(step, int) else step for step in first["loc"])
                cause = (
                    "unknown key"
                    if first["type"] == "extra_forbidden"
                    else first["msg"].removeprefix("Value error, ")
                )
                raise Expected(f"{source}: scenario {name}: {place}{': ' if place else ''}{cause}") from None
    if not found:
        raise Expected(f"{source}: it has no scenarios")
    return found
