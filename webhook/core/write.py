"""One write under review: the facts that every stage needs, and what the stages have found so far."""

from collections import Counter

import orjson

from webhook.core import holds as annotation
from webhook.core.conditions import World, holds_true
from webhook.core.decision import Cause, Outcome, Reason, Request
from webhook.core.digests import Digests
from webhook.core.holds import ALLOW, HELD, IGNORE, NO_HOLDS, RELEASE, DamagedHolds, Hold
from webhook.core.identity import Style, identify, same_content
from webhook.core.ownership import Claim, FieldSet, Manager, Ownership, owned_part
from webhook.core.paths import Path, is_within
from webhook.core.policy import Policy, Rule
from webhook.core.units import Field, Unit, Walk
from webhook.core.values import ABSENT, Json, Location, equal, lookup, metadata_map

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
        self.digests = Digests((self.old.get("metadata") or {}).get("uid") or "", self.built_in)
        self.ownership = Ownership(self.old, self.new)
        self.who = identify(request, policy, self.ownership)

        self.old_annotations = metadata_map(self.old, "annotations")
        self.new_annotations = metadata_map(self.new, "annotations")
        self.holds = NO_HOLDS
        self.damaged = False
        self.unguarded = metadata_map(self.old, "labels").get(IGNORE) == "true"
        """While the object was ignored, anyone could write its holds and managedFields."""
        if not self.unguarded:
            try:
                self.holds = annotation.decode(self.old_annotations.get(HELD))
            except DamagedHolds as error:
                self.damaged = True
                self.reasons.append(Reason(Outcome.PASSED, Cause.DAMAGED_HOLDS, path=HELD, detail=str(error)))

        self.ended: dict[str, Cause] = {}
        """Holds that end although their value may stay, by address."""
        self.renewed: dict[str, Hold] = {}
        """Holds with a new displaced value, by address."""
        self.kept: set[str] = set()
        self.edited = False
        self._stirred: dict[tuple[tuple[str, ...], int], tuple[Json, bool]] = {}
        self._compared: tuple[Json, bool] = (None, False)
        self._names: dict[int, Counter[str]] = {}
        self._conditions: dict[Rule, bool | None] = {}
        self._units: dict[tuple[Rule, int, bool], tuple[Json, list[Unit]]] = {}

    @property
    def undone(self) -> bool:
        """Whether the result so far has the stored content."""
        if self._compared[0] is not self.result:
            self._compared = (self.result, same_content(self.old, self.result))
        return self._compared[1]

    def say(self, outcome: Outcome, cause: Cause, rule: Rule, address: str, detail: str = "") -> None:
        path = address.removeprefix(".")
        self.reasons.append(Reason(outcome, cause, rule.name, path, rule.of_label, rule.audit, detail))

    def is_of(self, rule: Rule) -> bool:
        return not rule.of_names.isdisjoint(self.who.names)

    def is_against(self, rule: Rule) -> bool:
        return not rule.against_names.isdisjoint(self.who.names) and rule.of_names.isdisjoint(self.who.names)

    def condition(self, rule: Rule) -> bool | None:
        if rule not in self._conditions:
            self._conditions[rule] = holds_true(rule, self.request, self.world)
        return self._conditions[rule]

    def units(self, rule: Rule, new: Json, everything: bool = False) -> list[Unit]:
        """Return a rule's units between the stored object and `new`."""
        key = (rule, id(new), everything)
        if key not in self._units:
            paths = rule.paths if everything else [p for p in rule.paths if self._is_stirred(p, new)]
            if not paths:
                return []
            walk = Walk(self.holds, self.digests, rule.references, everything)
            for path in paths:
                walk.follow(path, rule.together, self.old, new)
            self._units[key] = (new, walk.units)
            if walk.ambiguous and new is self.new and (self.is_of(rule) or self.is_against(rule)):
                for address in dict.fromkeys(walk.ambiguous):
                    self.say(Outcome.PASSED, Cause.AMBIGUOUS, rule, address)
        return self._units[key][1]

    def _is_stirred(self, path: Path, new: Json) -> bool:
        """Most paths lead where nothing is held or changed. Many share a start, such as the labels."""
        start = path.leading_keys[:2]
        key = (start, id(new))
        if key not in self._stirred:
            held = path.leading_addresses[len(start)] in self.holds.children
            self._stirred[key] = (new, held or not equal(lookup(self.old, start), lookup(new, start)))
        return self._stirred[key][1]

    def hold(self, rule: Rule | None, unit: Unit) -> Hold | None:
        """Return the unit's hold, unless it is void or another rule's controller made it."""
        hold = self.holds.by_address.get(unit.address)
        if hold is None or (rule is not None and hold.of not in rule.of_names):
            return None
        digest = self.digests.of
        if hold.stored == digest(unit.old) or hold.stored == digest(self.written(unit, self.old)):
            return hold
        return None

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

    def is_deployers(self, manager: Manager) -> bool:
        if manager.subresource or (manager.name == "kubectl" and manager.operation == "Update"):
            return False
        return any(writer.deployer for writer in self.policy.recognise("", (), manager.name))

    def own_entry(self) -> Manager:
        if self.who.style is Style.APPLY:
            return Manager(self.who.manager, "Apply")
        return Manager(self.who.manager, "Update", "", self.new.get("apiVersion", ""))

    def released(self, address: str) -> bool:
        """Whether `fieldkeeper release` has marked this unit, a part of it or a parent."""
        mark = self.old_annotations.get(RELEASE)
        if mark is None:
            return False
        marked = [annotation.internal(line) for line in mark.splitlines() if line]
        return ".*" in marked or any(is_within(address, at) or is_within(at, address) for at in marked)

    def allows(self, *names: str) -> bool:
        return any(name.strip() in names for name in self.new_annotations.get(ALLOW, "").split(","))

    def manifest(self, annotations: dict[str, str]) -> Json:
        """Return the manifest that the deployer recorded in these annotations, or None."""
        key = self.who.deployer and self.who.deployer.manifest_annotation
        try:
            manifest = orjson.loads(annotations[key]) if key in annotations else None
        except orjson.JSONDecodeError:
            return None
        return manifest if isinstance(manifest, dict) else None
