"""One write under review: the facts that every stage needs, and the content and owners that result."""

from collections import Counter

import orjson

from webhook.core import holds as annotation
from webhook.core.cases import Occasion, Role, Side, Sight
from webhook.core.conditions import holds_true
from webhook.core.decision import Cause, Outcome, Reason, Request
from webhook.core.digests import Digests
from webhook.core.fieldsets import FieldSet, owned_part, subtree
from webhook.core.holds import (
    ALLOW,
    HELD,
    NO_HOLDS,
    PURGE_MANAGER,
    RELEASE,
    RESTORED,
    DamagedHolds,
    Hold,
    is_ignored,
)
from webhook.core.identity import Style, identify, role, same_content
from webhook.core.marks import Marks
from webhook.core.ownership import Claim, Manager, Ownership, annotation_claim
from webhook.core.paths import Path, is_within
from webhook.core.policy import OTHERS, Policy, Rule
from webhook.core.scope import in_scope
from webhook.core.units import Field, Unit, Walk
from webhook.core.values import ABSENT, Json, Location, canonical, equal, lookup, metadata_map
from webhook.core.world import World

BUILT_IN_GROUPS = frozenset(
    [
        "",
        "apps",
        "autoscaling",
        "batch",
        "policy",
        "admissionregistration.k8s.io",
        "apiextensions.k8s.io",
        "apiregistration.k8s.io",
        "certificates.k8s.io",
        "coordination.k8s.io",
        "discovery.k8s.io",
        "events.k8s.io",
        "flowcontrol.apiserver.k8s.io",
        "networking.k8s.io",
        "node.k8s.io",
        "rbac.authorization.k8s.io",
        "resource.k8s.io",
        "scheduling.k8s.io",
        "storage.k8s.io",
    ]
)
_MAX_HAND_BACK_BYTES = 8192
_KEEP_STEPS = annotation_claim(annotation.KEEP).steps


class Write:
    def __init__(self, request: Request, policy: Policy, world: World) -> None:
        self.request = request
        self.policy = policy
        self.world = world
        self.old: Json = request.old or {}
        self.new: Json = request.new
        self.result: Json = request.new
        self.reasons: list[Reason] = []
        self.built_in = request.resource.partition(".")[2] in BUILT_IN_GROUPS
        stored = self.old.get("metadata") or {}
        self.ownership = Ownership(self.old, self.new)
        self.who = identify(request, policy, self.ownership)

        self.old_annotations: dict[str, str] = stored.get("annotations") or {}
        self.new_annotations = metadata_map(self.new, "annotations")
        self.marks = Marks(self.old_annotations[RELEASE]) if RELEASE in self.old_annotations else None
        self.holds = NO_HOLDS
        self.damaged = False
        self.unguarded = is_ignored(self.old)
        """While the object was ignored, anyone could write its holds and managedFields."""
        if not self.unguarded:
            try:
                self.holds = annotation.decode(self.old_annotations.get(HELD))
            except DamagedHolds as error:
                self.damaged = True
                self.reasons.append(Reason(Outcome.PASSED, Cause.DAMAGED_HOLDS, path=HELD, detail=str(error)))
        # The holds of an object that was restored unseen are still its own.
        place, _, salt = self.holds.annex.origin.rpartition("/")
        self.place = f"{request.namespace}/{request.name}"
        self.salt = salt if place == self.place else stored.get("uid") or ""
        self.digests = Digests(self.salt, self.built_in)
        self.occasion = Occasion.DAMAGED if self.damaged else Occasion.UPDATE
        if request.subresource or request.old is None:
            self.occasion = Occasion.SCALE if request.subresource else Occasion.CREATE
        elif request.field_manager == PURGE_MANAGER and _only_drops_holds(self):
            self.occasion = Occasion.PURGE
        self.doubted = None if self.occasion in (Occasion.SCALE, Occasion.PURGE) else self.holds.doubted
        """The doubted field managers after this write; None if it cannot carry the annotation."""

        self.sight: Sight | None = None
        self.removed, self.nudged = self.holds.annex.removed, self.holds.annex.nudged
        self.replicas = self.holds.annex.replicas
        self.ended: dict[str, Cause] = {}
        """Holds that end although their value may stay, by address."""
        self.renewed: dict[str, Hold] = {}
        """Holds with a new displaced value, by address."""
        self.kept: set[str] = set()
        self.edited = False
        self._stirred: dict[tuple[tuple[str, ...], int], tuple[Json, bool]] = {}
        self._around: dict[tuple[tuple[str, ...], int], tuple[Json, bool]] = {}
        self._compared: tuple[Json, bool] = (None, False)
        self._allowed: set[str] | None = None
        self._names: dict[int, Counter[str]] = {}
        self._conditions: dict[Rule, bool | None] = {}
        self._units: dict[tuple[Rule, int, bool], tuple[Json, list[Unit]]] = {}

    def admit(self, rules: list[Rule]) -> None:
        """Give the writer the names of those in these rules who stand for it, among others."""
        who, request = self.who, self.request
        for writer in () if who.deployer else (each for rule in rules if rule.is_open for each in rule.of):
            if writer.members is not None and (
                not writer.members
                or any(
                    each.name in who.verified if each.name else each.is_user(request.user, request.groups)
                    for each in writer.members
                )
            ):
                self.who = self.who._replace(names=self.who.names | {writer.name})

    @property
    def undone(self) -> bool:
        """Whether the result so far has the stored content."""
        if self._compared[0] is not self.result:
            self._compared = (self.result, same_content(self.old, self.result))
        return self._compared[1]

    def reason(self, outcome: Outcome, cause: Cause, rule: Rule, address: str, detail: str) -> Reason:
        return Reason(outcome, cause, rule.name, address.removeprefix("."), rule.of_label, rule.audit, detail)

    def say(self, outcome: Outcome, cause: Cause, rule: Rule, address: str, detail: str = "") -> None:
        self.reasons.append(self.reason(outcome, cause, rule, address, detail))

    def side(self, rule: Rule) -> Side:
        if rule.of_names & self.who.names:
            return Side.OF
        return Side.AGAINST if rule.against_names & self.who.names else Side.OTHER

    def is_of(self, rule: Rule) -> bool:
        return self.side(rule) is Side.OF

    def is_against(self, rule: Rule) -> bool:
        return self.side(rule) is Side.AGAINST

    def condition(self, rule: Rule) -> bool | None:
        if rule not in self._conditions:
            self._conditions[rule] = holds_true(rule, self.request, self.world)
        return self._conditions[rule]

    def lapsed(self, rule: Rule, hold: Hold | None) -> Cause | None:
        """Say whether a rule's condition has ended for a hold, which may linger."""
        if self.condition(rule) is not False:
            return None
        request = self.request
        for each in rule.lingering if hold else ():
            asked = (request.resource, request.namespace, (hold and hold.via) or request.name)
            if each.lingering and self.world.exists(each.lingering, *asked) is not False:
                return None
        return Cause.CONDITION

    def via(self, rule: Rule) -> str:
        """Return the name by which a hold that is made now would linger, if it is not the object's own."""
        request = self.request
        for each in rule.lingering:
            if found := self.world.target(each, request.resource, request.namespace, request.name):
                return "" if found == request.name else found
        return ""

    def units(self, rule: Rule, new: Json, everything: bool = False) -> list[Unit]:
        """Return a rule's units between the stored object and `new`."""
        key = (rule, id(new), everything)
        if key not in self._units:
            paths = rule.paths if everything else [p for p in rule.paths if self._is_stirred(p, new, key[1])]
            if not paths:
                return []
            walk = Walk(self.holds, self.digests, rule.references, everything)
            for path in paths:
                walk.follow(path, rule.together, self.old, new)
            for resources, address in rule.excepted:
                if self.request.resource in resources:
                    walk.units = [unit for unit in walk.units if not is_within(unit.address, address)]
            self._units[key] = (new, walk.units)
            if walk.ambiguous and new is self.new and self.side(rule) is not Side.OTHER:
                for address in dict.fromkeys(walk.ambiguous):
                    self.say(Outcome.PASSED, Cause.AMBIGUOUS, rule, address)
        return self._units[key][1]

    def _is_stirred(self, path: Path, new: Json, version: int) -> bool:
        """Most paths lead where nothing is held or changed. Many share a start, such as the labels."""
        start = path.leading_keys[:2]
        key = (start, version)
        known = self._stirred.get(key)
        if known is None:
            held = path.leading_addresses[len(start)] in self.holds.children
            was, now = lookup(self.old, start), lookup(new, start)
            # Labels and annotations are all text, which == compares strictly.
            stirred = held or (was != now if start[0] == "metadata" else not equal(was, now))
            known = self._stirred[key] = (new, stirred)
        return known[1]

    def hold(self, rule: Rule | None, unit: Unit) -> Hold | None:
        """Return the unit's hold, unless it is void or not this rule's. With no rule, any controller's."""
        hold = self.holds.by_address.get(unit.address)
        if hold is None or (rule is not None and hold.of not in rule.of_names):
            return None
        if rule is None and not hold.displaced and self._is_deployer(hold.of):
            return None
        digest = self.digests.of
        if hold.stored == digest(unit.old) or hold.stored == digest(self.written(unit, self.old)):
            return hold
        if digest(unit.old) not in hold.displaced and self._outlasts_an_outage(hold, unit):
            return hold._replace(stored=digest(self.written(unit, self.old)))
        return None

    def _outlasts_an_outage(self, hold: Hold, unit: Unit) -> bool:
        """Whether the controller has written on unseen, while no deployer could. Git's value is the same."""
        for rule in self.policy.rules_for(self.request.resource):
            guards = rule.refuses and hold.of in rule.of_names and not (rule.audit or rule.only)
            if guards and unit.path in rule.paths and in_scope(rule, self.request):
                owners = (m for field in unit.fields for m in self.ownership.owners(self.claim(field)))
                return {self.role(manager, rule) for manager in owners} - {Role.DEPLOYER} == {Role.CONTROLLER}
        return False

    def _is_deployer(self, name: str) -> bool:
        return name == OTHERS or (name in self.policy.writers and self.policy.writers[name].deployer)

    def changes_around(self, field: Field, obj: Json) -> bool:
        """Whether a field lies inside an atomic value that `obj` does not have as it is stored."""
        steps, exact = self.claim(field)
        if not exact and (steps, id(obj)) not in self._around:
            old, new = (field.old_at or field.new_at or ())[: len(steps)], (field.new_at or ())[: len(steps)]
            self._around[steps, id(obj)] = obj, not self.digests.same(lookup(self.old, old), lookup(obj, new))
        return not exact and self._around[steps, id(obj)][1]

    def written(self, unit: Unit, obj: Json) -> Json:
        """Return a unit's value in the old, new or resulting object, less what the API server filled in.

        Some of that, such as a node port, comes and goes after admission. Nobody owns it.
        """
        ownership = self.ownership
        if not self.built_in:
            return unit.old if obj is self.old else unit.new
        state = ownership.before if obj is self.old else ownership.after
        return self.owned(unit, obj, state)

    def owned(self, unit: Unit, obj: Json, state: dict[Manager, FieldSet]) -> Json:
        """Return the part of a unit that the managers in `state` own; of a field that none owns, all."""
        stored = obj is self.old

        def part(value: Json, at: Location | None) -> Json:
            if not isinstance(value, (dict, list)):
                return value
            claim = self.ownership.claim(obj, at or ())
            nodes = list(self.ownership.owners(claim, state).values())
            return owned_part(value, nodes) if claim.exact and nodes else value

        whole = unit.old if stored else unit.new
        places = [(f.old, f.old_at) if stored else (f.new, f.new_at) for f in unit.fields]
        if whole is ABSENT or whole is places[0][0]:
            return part(whole, places[0][1])
        present = [place for place in places if place[0] is not ABSENT]
        return {name: part(*place) for name, place in zip(whole, present, strict=True)}

    def claim(self, field: Field, new: Json = None) -> Claim:
        """Locate a field in managedFields. `new` is the object it was found in, if not the incoming one."""
        if field.claim is None:
            if field.old_at is not None and (field.old is not ABSENT or field.new_at is None):
                field.claim = self.ownership.claim(self.old, field.old_at)
            else:
                field.claim = self.ownership.claim(self.new if new is None else new, field.new_at or ())
        return field.claim

    def names(self, obj: Json, element_at: Location) -> Counter[str]:
        """Count the names in the list around an element."""
        elements = lookup(obj, element_at[:-1])
        if id(elements) not in self._names:
            named = elements if isinstance(elements, list) else ()
            self._names[id(elements)] = Counter(str(lookup(element, ("name",))) for element in named)
        return self._names[id(elements)]

    def role(self, manager: Manager, rule: Rule | None = None) -> Role:
        doubted = manager.name in self.holds.doubted and manager == (manager.name, "Apply", "", "")
        return role(manager, self.policy, None if doubted else rule)

    def is_deployers(self, manager: Manager) -> bool:
        return self.role(manager) is Role.DEPLOYER

    def appliers(self, rule: Rule, unit: Unit) -> list[Manager]:
        """Return the deployers that applied a unit server-side."""
        claims = [self.claim(field, self.result) for field in unit.fields]
        # Nobody owns a deleted field, so only its hold knows who declares it.
        hold = self.holds.by_address.get(unit.address)
        hold = self.hold(None, unit) if hold and hold.appliers else None
        noted = hold.appliers if hold else ()
        return [
            manager
            for manager, fields in self.ownership.before.items()
            if manager.operation == "Apply"
            and self._is_bound(rule, manager, fields)
            and (manager.name in noted or any(subtree(fields, claim.steps) is not None for claim in claims))
        ]

    def _is_bound(self, rule: Rule, manager: Manager, fields: FieldSet) -> bool:
        """An annotation binds only the deployer that declares it."""
        if rule.annotated:
            return self.is_deployers(manager) and subtree(fields, _KEEP_STEPS) is not None
        return manager.name in rule.against_managers

    def displace(self, rule: Rule, of: str, value: Json, created: int = 0) -> Hold:
        """Make a hold for a deployer's value. Its stored digest is filled in when it is noted."""
        digests = self.digests
        hand_back = (
            rule.hand_back
            and self.request.resource != "secrets"
            and not digests.absent(value)
            and len(canonical(value)) <= _MAX_HAND_BACK_BYTES
        )
        kept = value if hand_back else ABSENT
        return Hold(of, "", (digests.of(value),), digests.shape(value), created, kept)

    def own_entry(self) -> Manager:
        if self.who.style is Style.APPLY:
            return Manager(self.who.manager, "Apply")
        return Manager(self.who.manager, "Update", "", self.new.get("apiVersion", ""))

    def released(self, address: str) -> bool:
        """Whether `fieldkeeper release` has marked this unit, a part of it or a parent."""
        return self.marks is not None and (self.marks.above(address) or bool(self.marks.below(address)))

    def allows(self, *names: str) -> bool:
        if self._allowed is None:
            self._allowed = {name.strip() for name in self.new_annotations.get(ALLOW, "").split(",")}
        return not self._allowed.isdisjoint(names)

    def manifest(self, annotations: dict[str, str]) -> Json:
        """Return the manifest that the deployer recorded in these annotations, or None."""
        key = self.who.deployer and self.who.deployer.manifest_annotation
        try:
            manifest = orjson.loads(annotations[key]) if key in annotations else None
        except orjson.JSONDecodeError:
            return None
        return manifest if isinstance(manifest, dict) else None


def _only_drops_holds(write: Write) -> bool:
    rest = {key: text for key, text in write.old_annotations.items() if key not in (HELD, RELEASE, RESTORED)}
    return write.new_annotations == rest and same_content(write.old, write.new, ("labels",))
