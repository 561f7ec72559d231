"""The hold that managedFields, ownerReferences and watches imply, for a value that has none stored."""

from collections.abc import Iterator

from webhook.core.added_annotations import owned_annotations
from webhook.core.fields import controller_wrote, fields_of, is_singled_out, owned_by
from webhook.core.holds import PENDING, Evidence, Hold
from webhook.core.keep_annotation import arrives, may_be_controllers
from webhook.core.managed_fields import NOBODY, leaves_at
from webhook.core.manifests import changed_in_manifest, manifest_changed, recorded
from webhook.core.review import Review
from webhook.core.rules import Rule
from webhook.core.scale import count_hold, is_count
from webhook.core.values import ABSENT, equal, leaves
from webhook.core.walk import Field
from webhook.core.writers import RequestType, Role


def fields_with_evidence(review: Review, rule: Rule) -> Iterator[Field]:
    """With no hold, an unchanged value matters only as evidence, which Git or a release can end."""
    whole = review.writer.type is RequestType.REPLACE or manifest_changed(review)
    shown = whole and any(manager.name in rule.of_managers for manager in review.managed.before)
    for field in fields_of(review, rule, review.sent, bool(review.released) or shown):
        if rule.scale or not field.hold:
            hold = count_hold(review, field) if is_count(field) else None
            field = field._replace(hold=hold if hold or rule.scale else _implied_hold(review, field))
        if not field.hold and field.differs and arrives(review, field):
            field = field._replace(hold=_on_arrival(review, field))
        yield field


def _implied_hold(review: Review, field: Field) -> Hold | None:
    """Git's last value is not known. So under `until: changed`, only a write that drops the field reverts."""
    rule = field.rule
    if rule.until == "released" or not field.differs:
        shown = controller_wrote(review, field, all_of_it=False)
    else:
        shown = _is_dropped_unasked(review, field) and controller_wrote(review, field, all_of_it=True)
    if shown:
        return Hold(rule.of[0].name, "", ("",), evidence=Evidence.OWNERS)
    return _guess(review, field) if rule.audit and field.differs else None


def _on_arrival(review: Review, field: Field) -> Hold | None:
    """The deploy that brings the annotation keeps what a controller owns, if it changes no more than that."""
    rule, before = field.rule, review.managed.before
    owners = leaves_at(before, field.steps)
    theirs = {m: before[m] for m in owners if may_be_controllers(review, rule, m)}
    if not theirs or review.was_ignored or (field.in_atomic_value and not is_singled_out(field)):
        return None
    gits = {m: before[m] for m in owners if review.is_deployers(m)}
    own, shared = ({*leaves(owned_by(review, each, field, live=True))} for each in (theirs, gits))
    own, live, sent = own - shared, {*leaves(field.live)}, {*leaves(field.sent)}
    if not (live - sent <= own and {at for at, _ in sent - live} <= {at for at, _ in own}):
        return None
    manager = next(iter(theirs))
    scaled = is_count(field) and manager.subresource == "scale"
    hold = Hold(rule.of[0].name, "" if scaled else PENDING, (), by=manager.name, evidence=Evidence.OWNERS)
    return hold._replace(annotations=owned_annotations(review, manager))


def _is_dropped_unasked(review: Review, field: Field) -> bool:
    absent = review.digests.absent
    if not absent(field.sent) or field.is_reference:
        return False
    # A deployer that merges never drops a field it does not declare, unless Git clears it on purpose.
    if field.rule.additions_only and review.writer.type in (RequestType.APPLY, RequestType.PATCH):
        return False
    return absent((recorded(review, field.rule, review.stored) or {}).get(field.address, ABSENT))


def _guess(review: Review, field: Field) -> Hold | None:
    """In audit mode, the controller's write may have gone to another replica, or come before this one."""
    rule = field.rule
    if rule.only and not any(equal(field.live, value) for value in rule.only):
        return None
    if rule.additions_only and not (field.is_reference or type(field.live) is type(field.sent) is list):
        return None
    # The controller owns all of an atomic value. Any hold that is remembered says which parts it wrote.
    if field.in_atomic_value and any(hold.of in rule.of_names for hold in review.holds.holds.values()):
        return None
    present = {part.path.steps for part in field.parts if not review.digests.absent(part.live)}
    roles = {review.role(m, rule) for m in leaves_at(review.managed.before, present) if m.name != NOBODY}
    if (Role.CONTROLLER if rule.of_managers else Role.OTHER) not in roles:
        return None
    if rule.until == "changed" and changed_in_manifest(review, field):
        return None
    # Under a rule for any controller, a field manager does not show whose write counts.
    sure = rule.of_managers and review.manifest(review.stored) and review.manifest(review.sent)
    evidence = Evidence.OWNERS if sure else Evidence.GUESS
    return Hold(rule.of[0].name, "", (review.digests.of(field.sent),), evidence=evidence)
