"""What a policy keeps on one stored object, and why its other rules keep nothing."""

from typing import NamedTuple

from webhook.core import keep_annotation
from webhook.core.cluster import ClusterCache
from webhook.core.fields import controller_wrote, fields_of
from webhook.core.give_back import implied_rules
from webhook.core.holds import KEEP, Evidence
from webhook.core.protected import is_protected
from webhook.core.review import Review, at_rest
from webhook.core.rules import Basis, Policy, Reading, Rule
from webhook.core.scale import count_hold, is_count
from webhook.core.selection import Selection, exemption, in_scope
from webhook.core.values import ABSENT, Json, equal, metadata_map
from webhook.core.walk import Field


class Kept(NamedTuple):
    rule: Rule
    path: str
    evidence: str
    """`hold`, `managedFields`, `watch` or `pin`."""
    of: str
    stored: Json
    gits_last: Json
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


def survey(obj: Json, resource: str, policy: Policy, cache: ClusterCache) -> Survey:
    review = at_rest(obj, resource, policy, cache)
    kept: list[Kept] = []
    idle: dict[Rule, str] = {}
    for rule in keep_annotation.bound(review, policy.rules_for(resource)):
        if rule.annotated and rule.basis is not Basis.HOLD:
            continue
        if rule.paths and rule.annotated:  # It stands in for the policy's selfService.
            idle = {each: why for each, why in idle.items() if not each.reads}
        reason = exemption(review.request) or _excluded(review, rule)
        fields = [] if reason else fields_of(review, rule, obj, True)
        found = [_kept(review, field, evidence) for field in fields if (evidence := _evidence(review, field))]
        kept += found
        if not found:
            idle[rule] = reason or _nothing(review, rule)
    held = {each.path for each in kept if each.evidence == Evidence.HOLD}
    void = [path for address in review.holds.holds if (path := address.removeprefix(".")) not in held]
    return Survey(kept, idle, void, bool(review.damage))


def _evidence(review: Review, field: Field) -> Evidence | None:
    rule = field.rule
    if any(equal(field.live, value) for value in rule.unless_stored):
        return None
    if field.hold or review.digests.absent(field.live):
        return field.hold and Evidence.HOLD
    if rule.basis is not Basis.HOLD:
        return (
            (Evidence.PIN if rule.basis is Basis.PIN else Evidence.OWNERS)
            if is_protected(review, field)
            else None
        )
    if is_count(field) and (hold := count_hold(review, field)):
        return hold.evidence
    shown = not rule.additions_only and controller_wrote(review, field, rule.until == "changed")
    return Evidence.OWNERS if shown else None


def read_annotation(obj: Json, resource: str, policy: Policy) -> Reading:
    """Return the rule of an object's annotation, and what is wrong with that. The metadata is enough."""
    review = at_rest(obj, resource, policy, ClusterCache())
    offers = tuple(
        rule for rule in policy.rules_for(resource) if rule.reads and in_scope(rule, review.request)
    )
    faults = keep_annotation.faults(review.under(Selection(offers)), at_rest=True)
    return Reading(keep_annotation.bound(review, offers)[1:2], tuple(reason.detail for reason in faults))


def recorded(obj: Json, resource: str, policy: Policy, paths: list[str]) -> list[Kept]:
    """Return what the holds at these paths show by themselves, where their rules are not known."""
    review = at_rest(obj, resource, policy, ClusterCache())
    fields = (f for rule in implied_rules(review, review.holds.holds) for f in fields_of(review, rule, obj))
    found = {each.path: each for each in (_kept(review, f, Evidence.HOLD) for f in fields if f.hold)}
    return [found[path] for path in paths if path in found]


def _excluded(review: Review, rule: Rule) -> str | None:
    request, labels = review.request, metadata_map(review.sent, "labels")
    if not in_scope(rule, request):
        parts = (scope.excludes(request.namespace, request.name, labels) for scope in rule.scopes)
        return f"its match leaves out this object's {next(filter(None, parts))}"
    holds = [None, *(hold for hold in review.holds.holds.values() if hold.of in rule.of_names)]
    return (
        "its condition is not met" if all(review.condition_is_false(rule, hold) for hold in holds) else None
    )


def _kept(review: Review, field: Field, evidence: Evidence) -> Kept:
    rule, hold = field.rule, field.hold
    of = hold.of if hold and not rule.annotated else rule.of_label
    gits = hold or (count_hold(review, field) if is_count(field) else None)
    values = field.live, gits.value if gits else ABSENT
    path = field.address.removeprefix(".")
    return Kept(
        rule, path, evidence.value, of, *values, review.condition(rule), review.is_released(field.address)
    )


def _nothing(review: Review, rule: Rule) -> str:
    if rule.reads:
        return (
            f"its {KEEP} does not count"
            if KEEP in metadata_map(review.sent, "annotations")
            else f"it has no {KEEP}"
        )
    fields = [
        field for field in fields_of(review, rule, review.sent, True) if not review.digests.absent(field.live)
    ]
    if not fields:
        return "the object has none of its fields"
    if any(equal(field.live, value) for field in fields for value in rule.unless_stored):
        return "it never keeps the stored value"
    if rule.basis is Basis.PIN:
        return "the values are a person's edit"
    if rule.basis is Basis.HOLD and rule.audit:
        return "audit mode stores no holds; its warnings and Events say what it would keep"
    if rule.basis is Basis.OWNER:
        return f"managedFields gives none of its fields to {rule.of_label}"
    hint = "; a user that is no service account must be among the policy's writers" * rule.is_open
    return f"nothing shows that {rule.of_label} wrote its fields{hint}"
