"""One write under review: the facts that every step of the decision reads. None of them changes."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import ParamSpec, TypeVar

import orjson

from webhook.core import managed_fields
from webhook.core.cluster import ClusterCache
from webhook.core.decision import Cause, Outcome, Reason, Request
from webhook.core.digests import Digests
from webhook.core.holds import (
    HELD,
    NO_HOLDS,
    PURGE_MANAGER,
    RELEASE,
    RESTORED,
    Addresses,
    DamagedHolds,
    Hold,
    Holds,
    Released,
    decode,
    is_ignored,
    summary,
)
from webhook.core.managed_fields import ManagedFields, Manager
from webhook.core.paths import address_tree, select
from webhook.core.rules import Has, Policy, Rule, Writer
from webhook.core.selection import NO_RULES, Selection
from webhook.core.values import ABSENT, Json, annotation, is_empty, lookup, metadata_map, same_but_for
from webhook.core.writers import Identity, RequestType, Role, identify, role, standing_for

BUILT_IN_GROUPS = frozenset(["", "apps", "autoscaling", "batch", "policy"]) | {
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination"),
        *("discovery", "events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization"),
        *("resource", "scheduling", "storage"),
    )
}


class Operation(StrEnum):
    UPDATE = auto()
    CREATE = auto()
    SCALE = auto()
    PURGE = auto()
    """`fieldkeeper release --all` takes holds away."""
    DAMAGED = auto()
    """An update of an object whose holds cannot be read."""


class Side(StrEnum):
    """Who the writer is to a rule."""

    OF = auto()
    AGAINST = auto()
    OTHER = auto()


_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")


def once(function: Callable[_Arguments, _Answer]) -> Callable[_Arguments, _Answer]:
    """Work an answer out once in a review: it is dear, or a watch could change it in mid-decision."""

    def remembered(review: "Review", *arguments: Json) -> Json:
        key = (function, *[id(each) if type(each) is dict else each for each in arguments])
        if (found := review.memo.get(key)) is None:
            found = review.memo[key] = function(review, *arguments), arguments  # type: ignore
        return found[0]

    return remembered  # type: ignore[return-value]


@dataclass(frozen=True, slots=True)
class Review:
    request: Request
    policy: Policy
    cache: ClusterCache
    rules: Selection
    operation: Operation
    writer: Identity
    entry: Manager
    """The writer's own."""
    stored: Json
    sent: Json
    managed: ManagedFields
    holds: Holds
    addresses: Addresses
    digests: Digests
    released: Released | None
    damage: str
    was_ignored: bool
    """While the object was ignored, anyone could write its holds and managedFields."""
    trusts_holds: bool
    """Their digests cannot be checked, so the holds are taken at their word."""
    manual: Mapping[str, str] = field(default_factory=dict)
    """The record of a manual hold, as it is after this write."""
    memo: dict[object, Json] = field(default_factory=dict, init=False)
    """Only for `once`. It keeps the arguments too, so that no other object gets their id."""

    @property
    def is_deploy(self) -> bool:
        """A deployer's bookkeeping write, such as kapp's second PUT, says nothing of its manifest."""
        return bool(self.writer.deployer) and self.writer.type is not RequestType.BOOKKEEPING

    @property
    def applies(self) -> bool:
        return self.writer.type is RequestType.APPLY

    @once
    def now(self) -> float:
        return self.cache.clock()

    def shown(self, value: Json) -> Json:
        """Return Git's value as a hold may show it. A Secret's is never stored."""
        return ABSENT if self.digests.key else summary(value)

    def under(self, rules: Selection) -> "Review":
        return replace(self, rules=rules, writer=standing_for(self.writer, self.request, rules.all))

    def with_audit_holds(self) -> "Review":
        """Add the holds that audited rules would have made."""
        uid = lookup(self.stored, ("metadata", "uid"))
        holds = {**decode(self.cache.audit_holds(uid) or None if type(uid) is str else None)[0].holds}
        holds |= self.holds.holds
        return replace(self, holds=self.holds._replace(holds=holds), addresses=address_tree(holds))

    def updater(self, name: str, subresource: str = "") -> Manager:
        return Manager(name[:128], "Update", subresource, self.sent.get("apiVersion", ""))

    def side(self, rule: Rule) -> Side:
        names = self.writer.names
        if not names.isdisjoint(rule.of_names):
            return Side.OF
        return Side.OTHER if names.isdisjoint(rule.against_names) else Side.AGAINST

    def role(self, manager: Manager, rule: Rule | None = None) -> Role:
        doubted = manager.name in self.holds.doubted and manager == Manager(manager.name, "Apply")
        return role(manager, self.policy, None if doubted else rule)

    def is_deployers(self, manager: Manager) -> bool:
        return role(manager, self.policy) is Role.DEPLOYER

    def is_controllers(self, manager: Manager, rule: Rule, hold: Hold) -> bool:
        return manager.name == hold.by or self.role(manager, rule) is Role.CONTROLLER

    def forces(self, manager: Manager) -> bool:
        return any(writer.forces for writer in self.policy.recognise("", (), manager.name))

    def is_unforced(self, manager: Manager) -> bool:
        """Whether an entry is that of a deployer which applies without force."""
        return manager.applies and not self.forces(manager) and self.is_deployers(manager)

    def is_released(self, rule: Rule, address: str) -> bool:
        """Whether `fieldkeeper release` has marked this field, a part of it or a parent."""
        marks = Released(self.holds.manual.get("released", "")) if rule.manual else self.released
        return bool(marks and (marks.above(address) or marks.below(address)))

    @once
    def is_undone(self, result: Json) -> bool:
        """Whether the result has the stored content, leaving aside the holds."""
        return same_but_for([HELD], self.stored, result)

    def missed(self, deployers: tuple[str, ...] = ()) -> bool:
        """Whether one of these deployers, or with none any, has written since the webhook last saw one."""
        return bool(self.holds.seen) and any(
            (entry.get("time") or "") > self.holds.seen and self.is_deployers(manager)
            for manager, entry in self.managed.stored_entries.items()
            if not deployers or manager.name in deployers
        )

    @once
    def condition(self, rule: Rule) -> bool | None:
        """A rule's `while`: true if any is. One that this write makes false outweighs those not known."""
        if not rule.conditions:
            return not rule.withdrawn
        if (
            rule.needs_hand_back
            and self.cache.may_patch(rule.hand_back_target(self.request.resource)) is False
        ):
            return False
        unknown = withdrawn = False
        for each in rule.conditions:
            if isinstance(each, Has):
                # A Scale shows nothing of its object. The deployer's next write does, and is judged by that.
                if self.request.subresource or _has(self.sent, each):
                    return True
                withdrawn = withdrawn or _has(self.stored, each)
            elif answer := self.cache.exists(each, *self.request.subject):
                return True
            else:
                unknown = unknown or answer is None
        return None if unknown and not withdrawn else False

    def condition_is_false(self, rule: Rule, hold: Hold | None) -> bool:
        """A hold may linger beyond its rule's condition."""
        resource, namespace, name = self.request.subject
        return self.condition(rule) is False and all(
            self.cache.exists(each.lingering, resource, namespace, hold.via or name) is False
            for each in rule.watched
            if hold and each.lingering
        )

    def lingers_by(self, rule: Rule) -> str:
        """Return the name by which a hold that is made now would linger, if it is not the object's own."""
        names = (self.cache.lingers_by(each, *self.request.subject) for each in rule.watched if each.lingers)
        return next((name for name in names if name and name != self.request.name), "")

    def manifest(self, obj: Json, deployer: Writer | None = None) -> Json:
        """Return the manifest that a deployer, by default the writer, has recorded on an object, or None."""
        deployer = deployer or self.writer.deployer
        key = deployer and deployer.manifest_annotation
        return self._manifest(obj, key) if key else None

    @once
    def _manifest(self, obj: Json, key: str) -> Json:
        try:
            found = orjson.loads(annotation(obj, key) or "null")
        except orjson.JSONDecodeError:
            return None
        # Annotations get copied, so it may be another object's.
        own = all(lookup(found, at) == lookup(obj, at) for at in (("kind",), ("metadata", "name")))
        return _as_stored(found) if own and type(found) is dict else None


def _as_stored(manifest: Json) -> Json:
    """The API server moves a Secret's `stringData` into `data`."""
    texts, data = lookup(manifest, ("stringData",)), lookup(manifest, ("data",))
    if lookup(manifest, ("kind",)) != "Secret" or type(texts) is not dict:
        return manifest
    encoded = {key: b64encode(text.encode()).decode() for key, text in texts.items() if type(text) is str}
    return manifest | {"data": (data if type(data) is dict else {}) | encoded}


def _has(obj: Json, condition: Has) -> bool:
    return any(not is_empty(value) for value in select(obj, condition.path.steps))


def reason(outcome: Outcome, cause: Cause, rule: Rule, address: str, detail: str = "") -> Reason:
    return Reason(outcome, cause, rule.name, address.removeprefix("."), rule.of_label, rule.audit, detail)


def review_of(request: Request, policy: Policy, cache: ClusterCache, rules: Selection = NO_RULES) -> Review:
    stored, sent = request.old or {}, request.new
    annotations, was_ignored = metadata_map(stored, "annotations"), is_ignored(stored)
    try:
        (holds, addresses), damage = decode(None if was_ignored else annotations.get(HELD)), ""
    except DamagedHolds as error:
        holds, addresses, damage = NO_HOLDS, {}, str(error)
    # The holds of an object that was restored unseen are still its own.
    place, _, salt = holds.origin.rpartition("/")
    if place != f"{request.namespace}/{request.name}":
        salt = (stored.get("metadata") or {}).get("uid") or ""
    key = cache.digest_key if request.resource == "secrets" else b""
    digests = Digests(salt, request.resource.partition(".")[2] in BUILT_IN_GROUPS, key)
    managed = managed_fields.read(stored, sent)
    writer = standing_for(identify(request, policy, managed), request, rules.all)
    updater = Manager(writer.manager, "Update", "", sent.get("apiVersion", ""))
    return Review(
        request,
        policy,
        cache,
        rules,
        _operation(request, holds, damage),
        writer,
        Manager(writer.manager, "Apply") if writer.type is RequestType.APPLY else updater,
        stored,
        sent,
        managed,
        holds.with_key(digests.keyed) if key else holds,
        addresses,
        digests,
        Released(annotations[RELEASE]) if RELEASE in annotations else None,
        damage,
        was_ignored,
        holds.keyed and stored is sent,
    )


def at_rest(obj: Json, resource: str, policy: Policy, cache: ClusterCache) -> Review:
    """Review a stored object that nobody is writing."""
    metadata = obj["metadata"]
    request = Request(resource, metadata.get("namespace", ""), metadata["name"], "", obj, obj)
    return review_of(request, policy, cache)


def _operation(request: Request, holds: Holds, damage: str) -> Operation:
    if request.subresource or request.old is None:
        return Operation.SCALE if request.subresource else Operation.CREATE
    if request.field_manager == PURGE_MANAGER and _only_drops_holds(request, holds):
        return Operation.PURGE
    return Operation.DAMAGED if damage else Operation.UPDATE


def _only_drops_holds(request: Request, holds: Holds) -> bool:
    now = metadata_map(request.new, "annotations")
    try:
        left, _ = decode(now.get(HELD))
    except DamagedHolds:
        return False
    rest = (holds if left.replicas else holds.without_count())._replace(holds=left.holds)
    rest = rest if left.manual else rest._replace(manual={})
    fewer = HELD not in now or (left == rest and left.holds.items() <= holds.holds.items())
    return fewer and same_but_for([HELD, *{RELEASE, RESTORED} - now.keys()], request.old, request.new)
