"""What Git's change has just taken out of a field, which a controller's late write would bring back.

A patch has no precondition, so it may rest on what Git said before. Such a write looks like any other. So
the first one that brings something back is not held against Git; a value that is meant comes again, and is.
"""

import re
from collections import Counter
from collections.abc import Iterable

from webhook.core.decision import Cause
from webhook.core.digests import pack, unpack
from webhook.core.fields import fields_of
from webhook.core.managed_fields import leaves_at
from webhook.core.references import siblings
from webhook.core.review import Review, Side, once
from webhook.core.rules import Rule
from webhook.core.values import Leaf, leaves
from webhook.core.verdict import Verdict
from webhook.core.walk import Field

_MAX_LEAVES = 64
_ANY_TEXT = "****"
"""Among the digests: Git has changed the field again, and what was made of the value between is not known."""
_TEXT = re.compile(rb'"(?![0-9.]*[a-zA-Z]*")')
"""A number, a quantity or one word is the controller's own choice. Other text it may have made of Git's."""


def next_removed(review: Review, verdicts: Iterable[Verdict]) -> dict[str, str]:
    """Return the digests to remember after this write, by address."""
    found = dict(review.holds.removed)
    for verdict in verdicts:
        field, side = verdict.field, review.side(verdict.field.rule)
        if side is Side.OF and field.differs:
            found.pop(field.address, None)
        elif side is Side.AGAINST and verdict.cause in (Cause.CHANGED, Cause.NO_EVIDENCE):
            lost = _gits_own(review, field) if field.rule.additions_only else _derived(review, field)
            earlier = unpack(found.get(field.address, "")) - lost
            found[field.address] = pack([*sorted(lost), *sorted(earlier)][:_MAX_LEAVES])
    return {address: digests for address, digests in found.items() if digests}


def _derived(review: Review, field: Field) -> set[str]:
    """The controller's texts that stood in the place of Git's, such as an ARN for an alias."""
    hold = field.hold
    if not (field.rule.known or hold) and field.address in review.holds.removed:
        return {_ANY_TEXT}
    if field.rule.known or not hold or hold.is_implied or hold.late or not all(hold.gits_last or [""]):
        return set()
    lost = {leaf for leaf in leaves(field.live) if _TEXT.match(leaf[1])} - {*leaves(field.sent)}
    return {*map(review.digests.of_leaf, lost)} - hold.leaves


def _gits_own(review: Review, field: Field) -> set[str]:
    """Of the leaves that Git had in a list, those that are gone and not merely changed."""
    digest, hold, references = review.digests.of_leaf, field.hold, field.rule.references
    if type(field.live) is not list:
        return set()
    if not hold and not any(map(review.is_deployers, leaves_at(review.managed.before, field.steps))):
        return set()
    known = hold.leaves if hold else None
    gits = Counter(leaf for leaf in leaves(field.live) if not known or digest(leaf) in known)
    sent = Counter(leaves(field.sent))
    fewer = _paths(gits) - _paths(sent)
    lost = [leaf for leaf in gits - sent if leaf[0] in fewer]
    if references and review.holds.respelled:
        lost = [leaf for leaf in lost if leaf[0][-len(references.namespace) :] != references.namespace]
    # A value that Git has replaced with a reference is meant to come back.
    names, resolved = siblings({path[-1]: True for path, _ in lost if path}), set()
    if references and names:
        keys = {key for _, _, key in references.find(field.sent)}
        resolved = {name for key in keys for name in references.value_keys(key, names)}
    return {digest(leaf) for leaf in lost if resolved.isdisjoint(leaf[0][-1:])}


def _paths(counted: Counter[Leaf]) -> Counter[tuple[str, ...]]:
    return Counter(path for path, _ in counted.elements())


def is_late(review: Review, field: Field) -> bool:
    """Whether a controller's write brings something back to this field, or to the list that it is in."""
    late = _late(review, field.rule)
    return field.address in late or field.address.rpartition("[")[0] in late or _is_from_before(review, field)


@once
def _late(review: Review, rule: Rule) -> set[str]:
    fields = fields_of(review, rule, review.sent)
    return {f.address for f in fields if f.address in review.holds.removed and _brings_back(review, f)}


def _is_from_before(review: Review, field: Field) -> bool:
    """Whether a write brings back the value of a hold that Git's change has made void, unseen."""
    void, digest = review.holds.holds.get(field.address), review.digests.of
    if field.rule.known or field.hold or not void or not all(void.gits_last or [""]):
        return False
    is_text = any(_TEXT.match(value) for _, value in leaves(field.sent))
    return is_text and void.stored == digest(field.sent) and digest(field.live) not in void.gits_last


def _brings_back(review: Review, field: Field) -> bool:
    added = Counter(leaves(field.sent)) - Counter(leaves(field.live))
    removed = unpack(review.holds.removed[field.address])
    if _ANY_TEXT in removed and any(_TEXT.match(value) for _, value in added):
        return True
    return not removed.isdisjoint(map(review.digests.of_leaf, added))
