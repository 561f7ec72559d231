"""What a policy keeps on one stored object, and why its other rules keep nothing."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from webhook.core import keep_annotation
from webhook.core.cluster import ClusterCache
from webhook.core.fields import controller_wrote, fields_of, written_by
from webhook.core.give_back import implied_rules
from webhook.core.globs import Globs
from webhook.core.holds import KEEP, KEEP_FOR, Evidence, Hold
from webhook.core.managed_fields import leaves_at, owners_at, signer
from webhook.core.manual_holds import next_record
from webhook.core.own_rules import bound
from webhook.core.paths import is_within, parse
from webhook.core.protected import is_protected
from webhook.core.review import Review, at_rest
from webhook.core.rules import MANUAL, Basis, Policy, Reading, Rule, Writer
from webhook.core.scale import AT, COUNT, STEPS, count_hold, is_count, noted_count
from webhook.core.selection import Selection, exemption, in_scope
from webhook.core.values import ABSENT, Json, equal, lookup, metadata_map
from webhook.core.walk import Field
from webhook.core.writers import Role, is_edit

_ANY_COUNT = Rule("", Globs(), (parse(COUNT[1:]),), Basis.HOLD, (Writer(""),), (), "", "")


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
    git: Json
    """Git's value, perhaps as a summary. None if Git has none, and ABSENT if it is not known."""
    overridden: bool
    account: str
    manager: str
    since: str


class Survey(NamedTuple):
    kept: list[Kept]
    idle: dict[Rule, str]
    """The rules for this resource that keep nothing here, each with the reason."""
    void: list[str]
    """Holds in the annotation that no longer count."""
    damaged: bool
    manual: Mapping[str, str]
    """The record of a manual hold, with `ended` in the place of `until` once it is over."""
    unheld: list[str]
    """Why fields that the annotation names have no hold of its own."""


def survey(obj: Json, resource: str, policy: Policy, cache: ClusterCache) -> Survey:
    review = at_rest(obj, resource, policy, cache)
    kept: list[Kept] = []
    idle: dict[Rule, str] = {}
    named: list[Field] = []
    for rule in bound(review, policy.rules_for(resource)):
        if rule.annotated and rule.basis is not Basis.HOLD:
            continue
        if rule.paths and rule.annotated:  # It stands in for the policy's selfService.
            idle = {each: why for each, why in idle.items() if not each.reads}
        if rule.manual and not rule.paths:
            idle |= {} if review.holds.manual else {rule: _excluded(review, rule) or "it has no manual hold"}
            continue
        reason = exemption(review.request) or _excluded(review, rule)
        fields = [] if reason else fields_of(review, rule, obj, True)
        found = [_kept(review, field, evidence) for field in fields if (evidence := _evidence(review, field))]
        kept += found
        named += fields if rule.annotated else ()
        if not (found or rule.manual):
            idle[rule] = reason or _nothing(review, rule)
    held = {each.path for each in kept if each.evidence == Evidence.HOLD}
    knows_manual = any(rule.manual for rule in policy.rules_for(resource))
    manual = next_record(review) if knows_manual else review.holds.manual
    counting = (at for at, hold in review.holds.holds.items() if hold.of != MANUAL or "ended" not in manual)
    void = [path for address in counting if (path := address.removeprefix(".")) not in held]
    return Survey(kept, idle, void, bool(review.damage), manual, [*_unheld(review, named, kept)])


def _unheld(review: Review, named: list[Field], kept: list[Kept]) -> Iterator[str]:
    for field in (each for each in named if not each.hold):
        path = field.address.removeprefix(".")
        around = (each for each in kept if is_within(path, each.path) or is_within(each.path, path))
        tools = [m.name for m in leaves_at(review.managed.before, field.steps) if is_edit(m)]
        if other := next((each.rule for each in around if each.rule.basis is Basis.HOLD), None):
            yield from [] if other.annotated or other.manual else [keep_annotation.left_to(other, path)]
        elif tools:
            yield f"{path} was written with {tools[0]}; if a script ran that, name its account in {KEEP_FOR}"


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
    """Return what the holds at these paths, and the note of a count, show where the rules are not known."""
    review = at_rest(obj, resource, policy, ClusterCache())
    fields = (f for rule in implied_rules(review, review.holds.holds) for f in fields_of(review, rule, obj))
    found = {each.path: each for each in (_kept(review, f, Evidence.HOLD) for f in fields if f.hold)}
    kept = [found[path] for path in paths if path in found]
    owners = owners_at(review.managed.before, STEPS)
    by_hand = any(review.role(m) is Role.PERSON and not signer(m.name) for m in owners)
    noted = noted_count(review).removesuffix("?")
    if noted.isdecimal() and noted != str(lookup(obj, AT)) and not by_hand and COUNT[1:] not in found:
        counts = fields_of(review, _ANY_COUNT, obj, True)
        kept += [_kept(review, field, Evidence.OWNERS)._replace(git=int(noted[:12])) for field in counts]
    return kept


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
    of = hold.of if hold and not (rule.annotated or rule.manual) else rule.of_label
    hold = hold or (count_hold(review, field) if is_count(field) else None) or Hold("", "", ())
    manager, time = written_by(review, field)
    manual = review.holds.manual if rule.manual else {}
    return Kept(
        rule,
        field.address.removeprefix("."),
        evidence.value,
        of,
        field.live,
        hold.value,
        review.condition(rule),
        review.is_released(field.rule, field.address),
        hold.git if hold.git is not ABSENT or not hold.can_hand_back else hold.value,
        hold.overridden,
        hold.account or signer(manager),
        hold.by or manager,
        hold.since or time or manual.get("since", ""),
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
