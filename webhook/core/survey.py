"""What a policy keeps on one stored object, and why its other rules keep nothing."""

from typing import NamedTuple

from webhook.core.cases import Case
from webhook.core.decision import Request
from webhook.core.holds import KEEP
from webhook.core.implied import implied
from webhook.core.observe import at_rest
from webhook.core.policy import Basis, Policy, Reading, Rule
from webhook.core.scope import in_scope
from webhook.core.select import exemption
from webhook.core.self_service import bound, complaints
from webhook.core.values import ABSENT, Json, equal, metadata_map
from webhook.core.world import World
from webhook.core.write import Write


class Kept(NamedTuple):
    rule: Rule
    path: str
    evidence: str
    """`hold`, `managedFields`, `watch` or `pin`."""
    of: str
    stored: Json
    displaced: Json
    """ABSENT unless the hold has the value itself."""
    condition: bool | None
    released: bool


class Survey(NamedTuple):
    kept: list[Kept]
    idle: dict[Rule, str]
    """The rules for this resource that keep nothing here, each with the reason."""
    void: list[str]
    """Holds in the annotation that no longer count."""
    damaged: bool


def survey(obj: Json, resource: str, policy: Policy, world: World) -> Survey:
    metadata = obj["metadata"]
    request = Request(resource, metadata.get("namespace", ""), metadata["name"], "", obj, obj)
    write = Write(request, policy, world)
    kept: list[Kept] = []
    idle: dict[Rule, str] = {}
    for rule in bound(write, policy.rules_for(resource)):
        if rule.annotated and rule.basis is not Basis.HOLD:
            continue
        if rule.paths and rule.annotated:  # It stands in for the policy's selfService.
            idle = {each: why for each, why in idle.items() if not each.reads}
        reason = exemption(request) or _excluded(write, rule)
        found = [] if reason else [_kept(write, case) for case in at_rest(write, rule, True) if case.evidence]
        kept += found
        if not found:
            idle[rule] = reason or _nothing(write, rule)
    live = {each.path for each in kept if each.evidence == "hold"}
    void = [path for address in write.holds.by_address if (path := address.removeprefix(".")) not in live]
    return Survey(kept, idle, void, write.damaged)


def read_annotation(obj: Json, resource: str, policy: Policy) -> Reading:
    """Return the rule of an object's annotation, and what is wrong with that. The metadata is enough."""
    metadata = obj["metadata"]
    request = Request(resource, metadata.get("namespace", ""), metadata["name"], "", obj, obj)
    write = Write(request, policy, World())
    offer = next(
        (rule for rule in policy.rules_for(resource) if rule.reads and in_scope(rule, request)), None
    )
    faults = tuple(reason.detail for reason in complaints(write, offer, True))
    return Reading(tuple(bound(write, [offer])[1:2]) if offer else (), faults)


def recorded(obj: Json, resource: str, policy: Policy, paths: list[str]) -> list[Kept]:
    """Return what the holds at these paths show by themselves, where their rules are not known."""
    metadata = obj["metadata"]
    request = Request(resource, metadata.get("namespace", ""), metadata["name"], "", obj, obj)
    write = Write(request, policy, World())
    cases = (case for rule in implied(write, True) for case in at_rest(write, rule, False) if case.hold)
    found = {each.path: each for each in (_kept(write, case) for case in cases)}
    return [found[path] for path in paths if path in found]


def _excluded(write: Write, rule: Rule) -> str | None:
    request, labels = write.request, metadata_map(write.new, "labels")
    if not in_scope(rule, request):
        parts = (scope.excludes(request.namespace, request.name, labels) for scope in rule.scopes)
        return f"its match leaves out this object's {next(filter(None, parts))}"
    holds = [None, *(hold for hold in write.holds.by_address.values() if hold.of in rule.of_names)]
    return "its condition is not met" if all(write.lapsed(rule, hold) for hold in holds) else None


def _kept(write: Write, case: Case) -> Kept:
    rule, unit, hold = case.rule, case.unit, case.hold
    of, displaced = (hold.of, hold.value) if hold else (rule.of_label, ABSENT)
    path, evidence = unit.address.removeprefix("."), case.evidence.value
    of = rule.of_label if rule.annotated else of
    return Kept(rule, path, evidence, of, unit.old, displaced, write.condition(rule), case.released)


def _nothing(write: Write, rule: Rule) -> str:
    if rule.reads:
        return f"its {KEEP} does not count" if KEEP in write.new_annotations else f"it has no {KEEP}"
    units = [unit for unit in write.units(rule, write.new, True) if not write.digests.absent(unit.old)]
    if not units:
        return "the object has none of its fields"
    if any(equal(unit.old, value) for unit in units for value in rule.unless_stored):
        return "it never keeps the stored value"
    if rule.basis is Basis.PIN:
        return "the values are a person's edit"
    if rule.basis is Basis.HOLD and rule.audit:
        return "audit mode stores no holds; its warnings and Events say what it would keep"
    if rule.basis is Basis.OWNER:
        return f"managedFields gives none of its fields to {rule.of_label}"
    hint = "; a user that is no service account must be among the policy's writers" * rule.is_open
    return f"nothing shows that {rule.of_label} wrote its fields{hint}"
