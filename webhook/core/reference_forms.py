"""Storing references in a form that the controller takes: never beside their values, and new where due.

A reference to the object's own namespace has two spellings: with that namespace, and without. Changing from
one to the other makes a new generation, which triggers a reconcile and means nothing else.
"""

from webhook.core.decision import Cause, Outcome
from webhook.core.draft import Draft
from webhook.core.edits import obstacle
from webhook.core.fields import is_owned
from webhook.core.intent import own_entry
from webhook.core.paths import key_token
from webhook.core.reference_targets import has_changed
from webhook.core.references import References, Siblings, siblings
from webhook.core.restore import Merged
from webhook.core.review import Operation, Review, Side, reason
from webhook.core.rules import Rule
from webhook.core.values import ABSENT, Json, Location, canonical, equal, lookup
from webhook.core.walk import Field
from webhook.core.writers import RequestType


def stores_references(review: Review, rule: Rule, obj: Json) -> bool:
    """With no reference that could trigger a reconcile, their values are held, which can be let go."""
    if not rule.references or rule.references.store != "reference":
        return False
    return not (rule.references.targets and review.cache.now()) or bool(_spellings(review, rule, obj))


def is_resolved(review: Review, field: Field) -> bool:
    """Whether the controller replaces a reference that is to be stored. A list with any goes back whole."""
    references = field.rule.references
    if not (references and field.differs and (field.is_reference or type(field.live) is list)):
        return False
    replaced = (
        field.sent is not ABSENT and review.operation is Operation.UPDATE and any(references.find(field.live))
    )
    return replaced and stores_references(review, field.rule, review.stored) and not obstacle(review, field)


def repair_references(review: Review, found: Merged) -> Merged:
    if review.operation is Operation.UPDATE and review.writer.type is not RequestType.BOOKKEEPING:
        for rule in review.rules.enforced:
            if rule.references and review.side(rule) is not Side.OTHER:
                found = _separated(review, rule, rule.references, found)
                if review.writer.deployer and rule.references.store == "reference":
                    found = _respelled(review, rule, found)
    return found


def _separated(review: Review, rule: Rule, references: References, so_far: Merged) -> Merged:
    """Where a write leaves both a reference and its value, drop the one that the deployer does not declare.

    If it declares both, there is no telling which is meant, and the controller's own error is the answer.
    """
    result, removed, reasons = so_far.result, [*so_far.removed], [*so_far.repairs]
    draft, entry = Draft(result), own_entry(review, review.managed.sent)
    compared: dict[Location, bool] = {}

    def is_changed(at: Location) -> bool:
        """Positions in a list mean nothing, and it is sent whole."""
        at = at[: next((depth for depth, step in enumerate(at) if type(step) is int), len(at))]
        if at not in compared:
            compared[at] = not equal(lookup(review.stored, at), lookup(review.sent, at))
        return compared[at]

    def is_meant(at: Location) -> bool:
        return is_changed(at) or is_owned(entry, review.managed.locate(result, at).steps)

    for root in rule.roots:
        scope = lookup(result, root)
        beside: dict[Location, Siblings] = {}
        worth = scope is not ABSENT and references.suffix.encode() in canonical(scope)
        for at, parent, key in references.find(scope, root) if worth else ():
            if at not in beside:
                beside[at] = siblings(parent)
            for value_key in references.value_keys(key, beside[at]):
                both = reference, value = (*at, key), (*at, value_key)
                if review.writer.deployer:
                    drop = next((each for each in (value, reference) if not is_meant(each)), None)
                elif is_changed(value) and any(lookup(review.stored, each) is ABSENT for each in both):
                    drop = value
                else:
                    continue
                told = (Cause.REFERENCE_AND_VALUE, rule, _address(reference))
                if drop is None:
                    reasons.append(reason(Outcome.WARNED, *told, value_key))
                elif lookup(draft.root, drop) is not ABSENT:
                    reasons.append(reason(Outcome.REPAIRED, *told, str(drop[-1])))
                    draft.put(drop, ABSENT)
                    removed.append(review.managed.locate(result, drop))
    return so_far._replace(result=draft.root, removed=removed, repairs=reasons)


def _respelled(review: Review, rule: Rule, so_far: Merged) -> Merged:
    """Respell a reference if only that would trigger a reconcile, and keep it so until Git's next change."""
    due, draft, reasons = has_changed(review, rule), Draft(so_far.result), [*so_far.repairs]
    if not (due or so_far.respelled):
        return so_far
    if not equal(
        _in_one_spelling(review, rule, review.stored), _in_one_spelling(review, rule, so_far.result)
    ):
        return so_far._replace(respelled=False)
    places = _spellings(review, rule, review.stored)
    for index, at in enumerate(places):
        value = lookup(review.stored, at)
        if due and not index:
            value = review.request.namespace if value is ABSENT else ABSENT
            reasons.append(reason(Outcome.REPAIRED, Cause.STALE_REFERENCE, rule, _address(at)))
        if value != lookup(so_far.result, at):
            draft.put(at, value)
    return so_far._replace(result=draft.root, respelled=so_far.respelled or bool(places), repairs=reasons)


def _spellings(review: Review, rule: Rule, obj: Json) -> list[Location]:
    """Return where references to the own namespace would name it. First come those that no apply undoes."""
    references, found = rule.references, []
    for root in rule.roots:
        for at, parent, key in references.find(lookup(obj, root), root) if references else ():
            steps = [(index,) for index in range(len(parent[key]))] if type(parent[key]) is list else [()]
            found += [(*at, key, *step, *references.namespace) for step in steps if references]
    own = (ABSENT, review.request.namespace)
    found = [at for at in found if type(lookup(obj, at[:-1])) is dict and lookup(obj, at) in own]
    return sorted(found, key=lambda at: (int in map(type, at), lookup(obj, at) is not ABSENT))


def _in_one_spelling(review: Review, rule: Rule, obj: Json) -> list[Json]:
    draft = Draft(obj)
    for at in _spellings(review, rule, obj):
        draft.put(at, review.request.namespace)
    return [None if (part := lookup(draft.root, root)) is ABSENT else part for root in rule.roots]


def _address(at: Location) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else key_token(step) for step in at)
