"""The rules that an object brings with it, in the annotation `fieldkeeper.io/keep`.

Anyone may write the annotation, so it counts only as a deployer declares it, and only against that deployer.

- Only kubectl, kapp and client-side Argo CD record a manifest, so only under them does a change land in the
  same commit that brings the annotation.
- Client-side Helm sends no unchanged field of a custom resource, so there the controller's value stays when
  the annotation leaves Git, as with no webhook.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from webhook.core.decision import Cause, Outcome, Reason
from webhook.core.exclusions import why_not_held
from webhook.core.fields import fields_of
from webhook.core.holds import HAND_BACK_MANAGER, KEEP, KEEP_FOR, RESTORED
from webhook.core.managed_fields import (
    MERGED,
    NOBODY,
    UNVERIFIED,
    Manager,
    annotation_steps,
    claimed,
    owners_at,
)
from webhook.core.paths import is_within
from webhook.core.review import Operation, Review, Side, once, reason
from webhook.core.rules import ACCOUNT_PREFIX, SELF_SERVICE, Basis, Reading, Rule, Writer, short_account
from webhook.core.selection import is_annotated
from webhook.core.values import Json, annotation, lookup, metadata_map
from webhook.core.walk import Field
from webhook.core.writers import RequestType, Role

_Texts = tuple[str, str]
"""Of the two annotations."""
_NONE = ("", "")
_FAULT = Reason(Outcome.WARNED, Cause.BAD_ANNOTATION, SELF_SERVICE, KEEP)
TOO_WIDE = _FAULT._replace(
    detail="it covers more of this object than there is room to hold; name fewer fields"
)


def with_own_rules(review: Review) -> Review:
    rules = review.rules
    return review.under(
        rules._replace(enforced=bound(review, rules.enforced), audited=bound(review, rules.audited))
    )


def bound(review: Review, rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Put the object's own rules in the place of the policy's `selfService`."""
    return tuple(each for rule in rules for each in (_rules(review, rule) if rule.reads else (rule,)))


def beside_the_policy(review: Review, rule: Rule, fields: list[Field]) -> list[Field]:
    return [field for field in fields if not _outranked_by(review, field)] if rule.annotated else fields


def _outranked_by(review: Review, field: Field) -> Rule | None:
    """Leave to the policy's rules for this controller what they hold, or have their own way to let go.

    An element of a list that they simply hold can have a hold besides.
    """
    address = field.address
    for at, rule in _of_the_policy(review):
        is_element = address.endswith("]") and address.rpartition("[")[0] == at and not rule.conditions
        if is_within(at, address) or (is_within(address, at) and not is_element):
            return rule
    return None


@once
def _of_the_policy(review: Review) -> list[tuple[str, Rule]]:
    return [
        (part.address, rule)
        for rule in review.rules.enforced
        if not rule.annotated and rule.basis is Basis.HOLD and review.side(rule) is Side.OF
        for field in fields_of(review, rule, review.sent)
        if rule.conditions or field.hold or not why_not_held(review, field, None)
        for part in field.parts
    ]


def not_held(review: Review) -> Iterator[Reason]:
    """Say why a program's change of what the annotation names makes no hold, where one is expected."""
    rules = (rule for rule in review.rules.enforced if rule.annotated and rule.basis is Basis.HOLD)
    for rule in rules if review.operation is Operation.UPDATE and not review.writer.deployer else ():
        side = review.side(rule)
        if rule.withdrawn or not (side is Side.OF or is_a_script(review, review.writer.manager)):
            continue
        for field in (each for each in fields_of(review, rule, review.sent) if each.differs):
            if side is not Side.OF:
                yield unnamed_account(review, rule, field.address)
            elif other := _outranked_by(review, field):
                yield _FAULT._replace(detail=left_to(other, field.address))


def left_to(rule: Rule, address: str) -> str:
    return f"{address.removeprefix('.')} is left to the policy's rule {rule.name}, and kept on its terms"


def is_a_script(review: Review, manager: str) -> bool:
    """Whether a service account writes with kubectl, and so passes for a person."""
    return manager.startswith("kubectl") and review.request.user.startswith(ACCOUNT_PREFIX)


def unnamed_account(review: Review, rule: Rule, address: str) -> Reason:
    return reason(Outcome.WARNED, Cause.UNNAMED_ACCOUNT, rule, address, short_account(review.request.user))


def arrives(review: Review, field: Field) -> bool:
    """Whether this deploy brings the line of the annotation that names a field."""
    rule = field.rule
    if not (rule.annotated and review.is_deploy) or rule.withdrawn:
        return False
    owners = owners_at(review.managed.before, annotation_steps(KEEP))
    by_hand = bool(owners) and all(review.role(manager) is Role.PERSON for manager in owners)
    offer = next(each for each in review.rules.all if each.reads)
    was = _read(review, offer, _NONE if by_hand else _texts(review.stored)).rules[:1]
    return not (was and was[0].of_names == rule.of_names) or all(
        each.address != field.address for each in fields_of(review, was[0], review.sent)
    )


def may_be_controllers(review: Review, rule: Rule, manager: Manager) -> bool:
    """An entry shows no account. So any program's counts, unless `keep-for` names only others' managers."""
    name, members = manager.name, rule.of[0].members or ()
    if name in (NOBODY, MERGED, HAND_BACK_MANAGER, UNVERIFIED) or claimed(name) != name:
        return False
    is_program = (
        review.role(manager._replace(subresource="")) is Role.OTHER and name not in review.holds.doubted
    )
    return is_program and any(not each.field_managers or name in each.field_managers for each in members)


def _rules(review: Review, offer: Rule) -> list[Rule]:
    """The offer itself keeps nothing. It stays, so that nobody can plant holds for an annotation to come."""
    if not is_annotated(review.request):
        return [offer]
    before = _NONE if review.was_ignored else _declared(review, review.stored)
    against = False
    if review.writer.deployer:
        against = _is_the_writers(review)
        now = _texts(review.sent) if against else _declared(review, review.sent)
    else:
        # A restore puts the deployer's entry back in a write of its own.
        settled = review.writer.verified and RESTORED not in metadata_map(review.stored, "annotations")
        now = before if settled else _declared(review, review.sent)
    was, kept = (_read(review, offer, texts) for texts in (before, now))
    rules = [offer, *kept.rules]
    if review.writer.deployer and not against:
        rules[1:] = map(_not_against, kept.rules)
    if before != now and was.rules:
        old, new = was.rules[0], kept.rules[0] if kept.rules else None
        stay = new.paths if new and new.of_names == old.of_names else ()
        if gone := tuple(path for path in old.paths if path not in stay):
            rules.append(replace(old, paths=gone, withdrawn=True))
    return rules


@lru_cache(maxsize=64)
def _not_against(rule: Rule) -> Rule:
    return replace(rule, against=())


def _read(review: Review, offer: Rule, texts: _Texts) -> Reading:
    return offer.reads(review.request.resource, *texts) if offer.reads and texts != _NONE else Reading((), ())


def _texts(obj: Json) -> _Texts:
    keep, keep_for = (lookup(obj, ("metadata", "annotations", key)) for key in (KEEP, KEEP_FOR))
    return (keep, keep_for if type(keep_for) is str else "") if type(keep) is str else _NONE


def _keys(obj: Json) -> list[str]:
    annotations = metadata_map(obj, "annotations")
    return [key for key in (KEEP, KEEP_FOR) if key in annotations] if KEEP in annotations else []


def _declared(review: Review, obj: Json) -> _Texts:
    """Return the annotations of the stored or the incoming object, if some deployer declares them."""
    state = review.managed.before if obj is review.stored else review.managed.sent
    owners = (owners_at(state, annotation_steps(key)) for key in _keys(obj))
    if all(any(m.name == MERGED or review.is_deployers(m) for m in each) for each in owners):
        return _texts(obj)
    # An update that sends what is there already leaves no owner.
    recorded = any(_is_recorded(review, obj, writer) for writer in review.policy.writers.values())
    return _texts(obj) if recorded else _NONE


def _is_recorded(review: Review, obj: Json, writer: Writer) -> bool:
    manifest = review.manifest(obj, writer)
    return bool(manifest) and _texts(manifest) == _texts(obj)


def _is_the_writers(review: Review) -> bool:
    """Whether the deployer that is writing declares the incoming annotations."""
    deployer, kind, keys = review.writer.deployer, review.writer.type, _keys(review.sent)
    if not (deployer and keys):
        return False
    if kind is RequestType.REPLACE or review.request.old is None:
        return True
    if kind is not RequestType.APPLY and _is_recorded(review, review.sent, deployer):
        return True
    owners = (owners_at(review.managed.sent, annotation_steps(key)) for key in keys)
    if kind is RequestType.APPLY:
        return all(review.entry in each for each in owners)
    return all(any(manager.name in deployer.field_managers for manager in each) for each in owners)


def faults(review: Review, at_rest: bool = False) -> list[Reason]:
    """Say why the annotation, or a line of it, does nothing: to each deployer, and to whoever changes it."""
    offer = next((rule for rule in review.rules.all if rule.reads), None)
    texts, deployer = _texts(review.sent), review.writer.deployer
    told = review.writer.type is not RequestType.BOOKKEEPING if deployer else not review.writer.verified
    asked = [annotation(review.sent, key) for key in (KEEP, KEEP_FOR)]
    changed = asked != [annotation(review.stored, key) for key in (KEEP, KEEP_FOR)]
    if asked == [None, None] or not (at_rest or (told and (deployer or changed))):
        return []
    if KEEP not in metadata_map(review.sent, "annotations"):
        found = [f"{KEEP_FOR} needs {KEEP}, with the paths to keep"]
    elif offer is None:
        found = ["the policy's selfService does not cover this object; ask the platform team"]
    elif not (deployer and _is_the_writers(review)) and _declared(review, review.sent) != texts:
        found = ["no deployer declares it; put it in the manifest in Git"]
    else:
        found = list(offer.reads(review.request.resource, *texts).faults) if offer.reads else []
    return [_FAULT._replace(detail=each) for each in found]
