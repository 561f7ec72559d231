"""A policy as the core uses it: writers and rules, with every name resolved and every path parsed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from webhook.core.globs import Globs
from webhook.core.paths import Elements, Path
from webhook.core.references import References
from webhook.core.values import Json

DEPLOYERS = "gitops"
CONTROLLERS = "controllers"
OTHERS = "others"
ANYONE = "anyone"
SELF_SERVICE = "selfService"
MANUAL = "manualHolds"
ACCOUNT_PREFIX = "system:serviceaccount:"

_CACHE_SIZE = 2048
_CACHED_LENGTH = 2048
"""Of a key, which a request chooses."""


def short_account(user: str) -> str:
    """Return a service account as NAMESPACE/NAME, which is how people write one."""
    return user.removeprefix(ACCOUNT_PREFIX).replace(":", "/")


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
    unless: tuple[tuple[Path, tuple[str | None, ...]], ...] = ()
    """An object that has one of these values, or for None no value, is not at work, and does not count."""

    @cached_property
    def present(self) -> "Exists":
        """The same, but an object counts whether or not it is at work."""
        return replace(self, unless=()) if self.unless else self

    @cached_property
    def lingering(self) -> "Exists | None":
        """The condition that a hold outlasts this one by, asked of the name that was found at `lingers`."""
        return Exists(self.resource, (self.lingers,), None, self.namespace) if self.lingers else None

    @cached_property
    def key(self) -> str:
        """Equal where the conditions are. To hash or compare one takes a call for each step of a path."""
        return repr(self)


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
    """`subresource: scale`: its controller is an autoscaler, which writes the count there."""
    unless_incoming: tuple[Json, ...] = ()
    unless_stored: tuple[Json, ...] = ()
    unless_unseen: tuple[Json, ...] = ()
    """Counts that an autoscaler at work is not taken to have written."""
    hand_back_by_scale: bool = False
    needs_hand_back: bool = False
    """Without the right to hand a value back, none is held."""
    derived: bool = False
    """What the controller fills in comes from Git's other fields at these paths."""
    listed_in: str = ""
    """Of a pin: the annotation that lists its keys."""
    only: tuple[Json, ...] = ()
    """If there are any, the values that are held."""
    excepted: tuple[tuple[Globs, str], ...] = ()
    """Resources, each with an address that the paths leave out."""
    refuses: bool = False
    """In an outage, a deployer's write that would change a held field, or pinned data, is refused."""
    description: str = ""
    known: bool = False
    """It is known how the controller writes, as for a preset: no write is late, and no annotation needed."""
    annotated: bool = False
    """It is the policy's `selfService`, or comes from an object's annotation."""
    reads: "Callable[[str, str, str], Reading] | None" = None
    """Of `selfService`: makes an object's rules from its resource and its two annotations."""
    withdrawn: bool = False
    """The write takes it out of the annotation, or its manual hold has ended. So its condition fails."""
    longest: int = 0
    longest_label: str = ""
    """Of `manualHolds`: the longest hold, in seconds and as the policy spells it."""

    @property
    def manual(self) -> bool:
        """Whether it is the policy's `manualHolds`, or comes from an object's manual hold."""
        return self.longest > 0

    @cached_property
    def is_open(self) -> bool:
        """Whether it holds for writers that the policy need not know."""
        anyone = any(writer.name == CONTROLLERS or writer.members is not None for writer in self.of)
        return self.basis is Basis.HOLD and anyone

    @cached_property
    def keeps_count(self) -> bool:
        """Whether it keeps a count that the controller may write through `/scale`."""
        named = any(path.leading_addresses[len(path.steps) :] == (".spec.replicas",) for path in self.paths)
        return (
            self.basis is Basis.HOLD
            and not (self.only or self.hand_back_by_scale)
            and (named or bool(self.reads))
        )

    @cached_property
    def hands_count_back(self) -> bool:
        return self.hand_back_by_scale or self.keeps_count

    def hand_back_target(self, resource: str) -> str:
        """Return what a hand-back patches."""
        return f"{resource}/scale" if self.hand_back_by_scale else resource

    @cached_property
    def watched(self) -> tuple[Exists, ...]:
        return tuple(condition for condition in self.conditions if isinstance(condition, Exists))

    @cached_property
    def makes_holds(self) -> bool:
        return self.basis is Basis.HOLD and not self.audit

    @cached_property
    def derives(self) -> bool:
        """Whether the controller's values are made from Git's, and so go with them."""
        return self.additions_only or self.references is not None

    @cached_property
    def manager(self) -> str:
        """A field manager of its controller, if the policy names one."""
        return next((name for name in self.of_managers.patterns if "*" not in name), "")

    @cached_property
    def roots(self) -> tuple[tuple[str, ...], ...]:
        return tuple(dict.fromkeys(path.leading_keys for path in self.paths))

    @cached_property
    def starts(self) -> dict[tuple[str, ...], str]:
        """The first two keys of each path, with their address."""
        return {path.leading_keys[:2]: path.leading_addresses[:3][-1] for path in self.paths}

    @cached_property
    def enters_lists(self) -> bool:
        return any(type(step) is Elements for path in self.paths for step in path.steps)

    @cached_property
    def of_names(self) -> frozenset[str]:
        return frozenset(writer.name for writer in self.of)

    @cached_property
    def against_names(self) -> frozenset[str]:
        return frozenset(writer.name for writer in self.against)

    @cached_property
    def of_managers(self) -> Globs:
        return _managers(self.of)

    @cached_property
    def against_managers(self) -> Globs:
        return _managers(self.against)


def _managers(writers: tuple[Writer, ...]) -> Globs:
    return Globs([pattern for writer in writers for pattern in writer.field_managers.patterns])


class Reading(NamedTuple):
    rules: tuple[Rule, ...]
    """The one that holds comes first."""
    faults: tuple[str, ...]


_NOBODY = Writer("")


class Policy:
    def __init__(
        self,
        writers: dict[str, Writer],
        rules: tuple[Rule, ...],
        autoscalers: tuple[Rule, ...] = (),
        people: Writer = _NOBODY,
        bystanders: Writer = _NOBODY,
        written: Json = None,
    ):
        self.writers = writers
        """Deployers and controllers: those that a rule can name."""
        self.people = people
        """Tools and accounts by which people edit. They are not among `controllers`."""
        self.bystanders = bystanders
        """Programs that no rule is of or against."""
        self.rules = rules
        self.autoscalers = autoscalers
        """They keep nothing, and say when a known autoscaler is at work on a count of another rule's."""
        self.written: dict[str, Json] = written or {}
        """The document as its author has it, for a command that adds to it."""
        self.rules_for = lru_cache(_CACHE_SIZE)(self._rules_for)
        self._recognise_cached = lru_cache(_CACHE_SIZE)(self._recognise)

    def _rules_for(self, resource: str) -> tuple[Rule, ...]:
        """Return the rules that name a resource, given as `plural.group`."""
        return tuple(rule for rule in self.rules if resource in rule.resources)

    def recognise(self, user: str, groups: tuple[str, ...], manager: str) -> tuple[Writer, ...]:
        """Return who is writing. Anyone can claim a field manager, so it identifies deployers only."""
        short = len(user) + len(manager) + sum(map(len, groups)) <= _CACHED_LENGTH
        return (self._recognise_cached if short else self._recognise)(user, groups, manager)

    def _recognise(self, user: str, groups: tuple[str, ...], manager: str) -> tuple[Writer, ...]:
        return tuple(
            writer
            for writer in self.writers.values()
            if writer.is_user(user, groups) or (writer.deployer and manager in writer.field_managers)
        )


NO_POLICY = Policy({}, ())
