"""A policy as the core uses it: writers and rules, with every name resolved and every path parsed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, NamedTuple

from webhook.core.globs import Globs
from webhook.core.paths import Path
from webhook.core.references import References
from webhook.core.values import Json

DEPLOYERS = "gitops"
CONTROLLERS = "controllers"
OTHERS = "others"
_ANYONE = "anyone"
_SELF_SERVICE = "selfService"

_NO_NAMES = Globs()
_CACHE_SIZE = 2048
_CACHED_LENGTH = 2048
"""Of a key, which a request chooses."""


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
    forces: bool = False
    members: "tuple[Writer, ...] | None" = None
    """It stands for these, or with none for anyone but a deployer. A nameless one goes by its users."""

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
    form: Literal["name", "pattern", "name.namespace", "any"] = "name"
    """How the other object's values name this one."""
    lingers: Path | None = None

    lingering: "Exists | None" = field(init=False, default=None, compare=False, repr=False)
    """The condition that a hold outlasts this one by, asked of the name that was found at `lingers`."""
    _key: str = field(init=False, default="", compare=False, repr=False)
    """Equal where the conditions are. To hash or compare a condition takes a call for each step of a path."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "_key", repr(self))
        lingering = Exists(self.resource, (self.lingers,), None, self.namespace) if self.lingers else None
        object.__setattr__(self, "lingering", lingering)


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
    by_scale: bool = False
    """The hand-back goes through `/scale`."""
    only: tuple[Json, ...] = ()
    """If there are any, the values that are held."""
    excepted: tuple[tuple[Globs, str], ...] = ()
    """Resources, each with an address that the paths leave out."""
    refuses: bool = False
    """In an outage, a deployer's write that would change a held field is refused."""
    description: str = ""
    annotated: bool = False
    """It is the policy's `selfService`, or comes from an object's annotation."""
    reads: "Callable[[str, str, str], _Reading] | None" = None
    """Of `selfService`: makes an object's rules from its resource and its two annotations."""
    withdrawn: bool = False
    """The write takes it out of the annotation, so its condition fails."""

    # What follows from the rest. mypyc would work a cached property out on every use.
    is_open: bool = field(init=False, default=False)
    """Whether it holds for writers that the policy need not know."""
    counts: bool = field(init=False, default=False)
    """Whether it keeps a count that such a writer may set through `/scale`."""
    watched: tuple[Exists, ...] = field(init=False, default=())
    lingering: tuple[Exists, ...] = field(init=False, default=())
    roots: tuple[tuple[str, ...], ...] = field(init=False, default=())
    of_names: frozenset[str] = field(init=False, default=frozenset())
    against_names: frozenset[str] = field(init=False, default=frozenset())
    of_managers: Globs = field(init=False, default=_NO_NAMES)
    against_managers: Globs = field(init=False, default=_NO_NAMES)

    def __post_init__(self) -> None:
        anyone = any(writer.name == CONTROLLERS or writer.members is not None for writer in self.of)
        is_open = self.basis is Basis.HOLD and anyone
        named = any(path.leading_addresses[len(path.steps) :] == (".spec.replicas",) for path in self.paths)
        watched = tuple(condition for condition in self.conditions if isinstance(condition, Exists))
        derived = {
            "is_open": is_open,
            "counts": is_open and not self.scale and (named or self.reads is not None),
            "watched": watched,
            "lingering": tuple(condition for condition in watched if condition.lingers),
            "roots": tuple(dict.fromkeys(path.leading_keys for path in self.paths)),
            "of_names": frozenset(writer.name for writer in self.of),
            "against_names": frozenset(writer.name for writer in self.against),
            "of_managers": _managers(self.of),
            "against_managers": _managers(self.against),
        }
        for name, value in derived.items():
            object.__setattr__(self, name, value)


def _managers(writers: tuple[Writer, ...]) -> Globs:
    return Globs([pattern for writer in writers for pattern in writer.field_managers.patterns])


class _Reading(NamedTuple):
    rules: tuple[Rule, ...]
    """The one that holds comes first."""
    faults: tuple[str, ...]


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
            rules = tuple(rule for rule in self.rules if resource in rule.resources)
            if len(resource) <= _CACHED_LENGTH:
                self._rules[resource] = rules
        return rules

    def recognise(self, user: str, groups: tuple[str, ...], manager: str) -> tuple[Writer, ...]:
        """Return who is writing. Anyone can claim a field manager, so it identifies deployers only."""
        key = (user, groups, manager)
        writers = self._recognised.get(key)
        if writers is None:
            if len(self._recognised) >= _CACHE_SIZE:
                self._recognised.clear()
            writers = tuple(
                writer
                for writer in self.writers.values()
                if writer.is_user(user, groups) or (writer.deployer and manager in writer.field_managers)
            )
            if len(user) + len(manager) + sum(map(len, groups)) <= _CACHED_LENGTH:
                self._recognised[key] = writers
        return writers


NO_POLICY = Policy({}, ())
