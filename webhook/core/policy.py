"""A policy as the core uses it: writers and rules, with every name resolved and every path parsed."""

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Literal

from webhook.core.globs import Globs
from webhook.core.paths import Path
from webhook.core.references import References
from webhook.core.values import Json

DEPLOYERS = "gitops"
CONTROLLERS = "controllers"
OTHERS = "others"

_CACHE_SIZE = 2048


@dataclass(frozen=True, eq=False)
class Writer:
    name: str
    deployer: bool = False
    users: Globs = field(default_factory=Globs)
    groups: Globs = field(default_factory=Globs)
    field_managers: Globs = field(default_factory=Globs)
    owner_kinds: tuple[str, ...] = ()
    client_side: Literal["replace", "merge"] | None = None
    manifest_annotation: str | None = None
    marks: tuple[Path, ...] = ()

    def is_user(self, user: str, groups: tuple[str, ...]) -> bool:
        return user in self.users or (bool(self.groups) and any(group in self.groups for group in groups))


@dataclass(frozen=True)
class Scope:
    namespaces: Globs = field(default_factory=Globs)
    exclude_namespaces: Globs = field(default_factory=Globs)
    names: Globs = field(default_factory=Globs)
    labels: tuple[tuple[str, Globs], ...] = ()

    def excludes(self, namespace: str, name: str, labels: dict[str, str]) -> str | None:
        """Return which part of the scope leaves an object out, if any."""
        if (
            self.namespaces.patterns and namespace not in self.namespaces
        ) or namespace in self.exclude_namespaces:
            return "namespace"
        if self.names.patterns and name not in self.names:
            return "name"
        for key, values in self.labels:
            if key not in labels or labels[key] not in values:
                return "labels"
        return None


@dataclass(frozen=True)
class Has:
    """True while the object itself has this field."""

    path: Path


@dataclass(frozen=True)
class Exists:
    """True while an object of another resource names this one."""

    resource: str
    name: tuple[Path, ...]
    kind: Path | None
    namespace: Path | None


class Basis(Enum):
    """What shows that a stored value is worth keeping."""

    HOLD = "hold"
    """A controller wrote it."""
    OWNER = "owner"
    """managedFields gives it to the `of` writer."""
    PIN = "pin"
    """It is there."""


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    resources: Globs
    paths: tuple[Path, ...]
    basis: Basis
    of: tuple[Writer, ...]
    against: tuple[Writer, ...]
    of_label: str
    against_label: str
    until: Literal["changed", "released"] = "changed"
    audit: bool = False
    action: Literal["keep", "warn", "deny"] = "keep"
    scopes: tuple[Scope, ...] = ()
    together: int = 0
    conditions: tuple[Has | Exists, ...] = ()
    hand_back: bool = False
    additions_only: bool = False
    removals_only: bool = False
    references: References | None = None
    compare: Literal["value", "repository"] = "value"
    scale: bool = False
    unless_incoming: tuple[Json, ...] = ()
    unless_stored: tuple[Json, ...] = ()

    @cached_property
    def watched(self) -> tuple[Exists, ...]:
        return tuple(condition for condition in self.conditions if isinstance(condition, Exists))

    @cached_property
    def of_names(self) -> frozenset[str]:
        return frozenset(writer.name for writer in self.of)

    @cached_property
    def against_names(self) -> frozenset[str]:
        return frozenset(writer.name for writer in self.against)

    @cached_property
    def of_managers(self) -> Globs:
        return Globs(pattern for writer in self.of for pattern in writer.field_managers.patterns)

    @cached_property
    def against_managers(self) -> Globs:
        return Globs(pattern for writer in self.against for pattern in writer.field_managers.patterns)


class Policy:
    def __init__(self, writers: dict[str, Writer], rules: tuple[Rule, ...]) -> None:
        self.writers = writers
        self.rules = rules
        self._rules: dict[str, tuple[Rule, ...]] = {}
        self._recognised: dict[tuple[str, tuple[str, ...], str], tuple[Writer, ...]] = {}

    def rules_for(self, resource: str) -> tuple[Rule, ...]:
        """Return the rules that name a resource, given as `plural.group`."""
        rules = self._rules.get(resource)
        if rules is None:
            if len(self._rules) >= _CACHE_SIZE:
                self._rules.clear()
            rules = self._rules[resource] = tuple(rule for rule in self.rules if resource in rule.resources)
        return rules

    def recognise(self, user: str, groups: tuple[str, ...], manager: str) -> tuple[Writer, ...]:
        """Return who is writing. Anyone can claim a field manager, so it identifies deployers only."""
        key = (user, groups, manager)
        writers = self._recognised.get(key)
        if writers is None:
            if len(self._recognised) >= _CACHE_SIZE:
                self._recognised.clear()
            writers = self._recognised[key] = tuple(
                writer
                for writer in self.writers.values()
                if writer.is_user(user, groups) or (writer.deployer and manager in writer.field_managers)
            )
        return writers


NO_POLICY = Policy({}, ())
