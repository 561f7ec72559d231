"""The hold that managedFields, ownerReferences and watches imply, for a value that has none stored."""

from webhook.core.holds import Evidence, Hold
from webhook.core.managed_fields import NOBODY, Steps, leaves_at
from webhook.core.manifests import changed_in_manifest, recorded
from webhook.core.paths import Elements, Key
from webhook.core.review import Review
from webhook.core.values import ABSENT, equal
from webhook.core.walk import Field
from webhook.core.writers import RequestType, Role, has_owner_of


def implied_hold(review: Review, field: Field) -> Hold | None:
    """Git's last value is not known. So under `until: changed`, only a write that drops the field reverts."""
    rule = field.rule
    if rule.until == "released" or not field.changed:
        shown = controller_wrote(review, field, all_of_it=False)
    else:
        shown = _is_dropped_unasked(review, field) and controller_wrote(review, field, all_of_it=True)
    if shown:
        return Hold(rule.of[0].name, "", ("",), evidence=Evidence.OWNERS)
    return _guess(review, field) if rule.audit and field.changed else None


def _is_dropped_unasked(review: Review, field: Field) -> bool:
    absent = review.digests.absent
    if not absent(field.sent) or field.is_reference:
        return False
    # A deployer that merges never drops a field it does not declare, unless Git clears it on purpose.
    if field.rule.additions_only and review.writer.type in (RequestType.APPLY, RequestType.PATCH):
        return False
    return absent((recorded(review, field.rule, review.stored) or {}).get(field.address, ABSENT))


def controller_wrote(review: Review, field: Field, all_of_it: bool) -> bool:
    """Whether the rule's controller wrote the live value, or some of it and a deployer the rest."""
    rule, present = field.rule, [part for part in field.parts if not review.digests.absent(part.live)]
    if review.was_ignored or not present or (field.in_atomic_value and not _is_singled_out(field)):
        return False
    theirs, deployers, others = set[Steps](), set[Steps](), set[Steps]()
    for manager, leaves in leaves_at(review.managed.before, {part.path.steps for part in present}).items():
        if manager.name != NOBODY:
            {Role.CONTROLLER: theirs, Role.DEPLOYER: deployers}.get(
                review.role(manager, rule), others
            ).update(leaves)
    if others - theirs - deployers:
        return False
    # While an autoscaler is at work, the count is its own, also if it has seen no need to change Git's.
    if rule.scale and review.condition(rule):
        return True
    if not theirs and not deployers:
        return has_owner_of(review.stored, rule)
    return bool(theirs - deployers) and not (all_of_it and deployers)


def _is_singled_out(field: Field) -> bool:
    """Whoever changes any part of an atomic value owns all of it, Git's parts included.

    So that counts as evidence only where the rule names the one key or element that the controller writes.
    """
    last = field.path.steps[-1]
    if isinstance(last, Elements):
        return bool(last.keys) and all(key.pattern is not None for key in last.keys)
    return isinstance(last, Key) and all(type(step) is str for p in field.parts for step in p.live_at or ())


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
