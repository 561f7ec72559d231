"""What a policy keeps on one stored object, and why its other rules keep nothing."""

from typing import NamedTuple

from webhook.core.conditions import World
from webhook.core.decision import Request
from webhook.core.evidence import controller_wrote
from webhook.core.holds import IGNORE
from webhook.core.owned import is_protected
from webhook.core.policy import Basis, Policy, Rule
from webhook.core.scope import in_scope
from webhook.core.units import Unit
from webhook.core.values import ABSENT, Json, equal, metadata_map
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
    for rule in policy.rules_for(resource):
        reason = _excluded(write, rule)
        found = (
            [] if reason else [each for u in write.units(rule, obj, True) if (each := _kept(write, rule, u))]
        )
        kept += found
        if not found:
            idle[rule] = reason or _nothing(write, rule)
    live = {each.path for each in kept if each.evidence == "hold"}
    void = [path for address in write.holds.by_address if (path := address.removeprefix(".")) not in live]
    return Survey(kept, idle, void, write.damaged)


def _excluded(write: Write, rule: Rule) -> str | None:
    request, labels = write.request, metadata_map(write.new, "labels")
    if labels.get(IGNORE) == "true":
        return f"the object has the label {IGNORE}"
    if write.new["metadata"].get("deletionTimestamp"):
        return "the object is being deleted"
    if not in_scope(rule, request):
        parts = (scope.excludes(request.namespace, request.name, labels) for scope in rule.scopes)
        return f"its match leaves out this object's {next(filter(None, parts))}"
    return "its condition is not met" if write.condition(rule) is False else None


def _kept(write: Write, rule: Rule, unit: Unit) -> Kept | None:
    hold = write.hold(rule, unit)
    if any(equal(unit.old, value) for value in rule.unless_stored):
        return None
    if hold:
        evidence = "hold"
    elif write.digests.absent(unit.old):
        return None
    elif rule.basis is not Basis.HOLD:
        if not is_protected(write, rule, unit):
            return None
        evidence = "pin" if rule.basis is Basis.PIN else "managedFields"
    elif not rule.additions_only and controller_wrote(write, rule, unit, rule.until == "changed"):
        evidence = "watch" if rule.scale and write.condition(rule) else "managedFields"
    else:
        return None
    path, of = unit.address.removeprefix("."), hold.of if hold else rule.of_label
    displaced = hold.value if hold else ABSENT
    return Kept(
        rule, path, evidence, of, unit.old, displaced, write.condition(rule), write.released(unit.address)
    )


def _nothing(write: Write, rule: Rule) -> str:
    units = [unit for unit in write.units(rule, write.new, True) if not write.digests.absent(unit.old)]
    if not units:
        return "the object has none of its fields"
    if any(equal(unit.old, value) for unit in units for value in rule.unless_stored):
        return "it never keeps the stored value"
    if rule.basis is Basis.PIN:
        return "the values are a person's edit"
    if rule.basis is Basis.OWNER:
        return f"managedFields gives none of its fields to {rule.of_label}"
    return f"nothing shows that {rule.of_label} wrote its fields"
