"""The label `fieldkeeper.io/ignore`, once set by hand, stays until a person removes it.

Flux and Pulumi take over what kubectl owns in order to prune it, so the label gets an owner of another name.
kapp and some controllers replace all labels, so it is put back. One that Git declares is Git's to remove.

While no replica answers, neither happens. A field manager that Flux leaves alone, or the label in Git, does
the job then.
"""

from webhook.core.annotations import with_owners
from webhook.core.cluster import ClusterCache
from webhook.core.decision import Cause, Decision, Outcome, Reason, Request
from webhook.core.draft import Draft
from webhook.core.entries import OwnersDraft
from webhook.core.holds import IGNORE, IGNORE_MANAGER, is_ignored
from webhook.core.managed_fields import MERGED, NOBODY, Manager, owners_at
from webhook.core.review import Review, review_of
from webhook.core.rules import Policy
from webhook.core.writers import RequestType, Role

STEPS = ("f:metadata", "f:labels", f"f:{IGNORE}")
_KEPT = Reason(Outcome.KEPT, Cause.IGNORED, path=f'metadata.labels["{IGNORE}"]')


def keep_ignore_label(request: Request, policy: Policy, cache: ClusterCache) -> Decision:
    """Decide on this label, and on nothing else of the write."""
    review = review_of(request, policy, cache)
    before = review.managed.before
    setters = [m for m in owners_at(before, STEPS) if review.was_ignored and _sets_by_hand(review, m)]
    result, draft = Draft(review.sent), OwnersDraft(review.managed.sent, before)
    restores = not is_ignored(review.sent) and any(_may_not_lift(review, setter) for setter in setters)
    if restores:
        result.put(("metadata", "labels", IGNORE), "true")
    if restores or (setters and review.writer.type is RequestType.BOOKKEEPING):
        draft.reset(STEPS, before)
    for manager in owners_at(draft.owners, STEPS) if is_ignored(result.root) else ():
        if review.role(manager) is Role.PERSON and manager.name not in policy.bystanders.field_managers:
            draft.move([STEPS], manager, review.updater(IGNORE_MANAGER))
    changed = restores or draft.owners != review.managed.sent
    stored = with_owners(review, result.root, draft.owners) if changed else review.sent
    return Decision(stored, review.writer.label, [_KEPT] if restores else [])


def _sets_by_hand(review: Review, manager: Manager) -> bool:
    return manager.name not in (NOBODY, MERGED) and not review.is_deployers(manager)


def _may_not_lift(review: Review, setter: Manager) -> bool:
    """A program may take back a label that a program has set."""
    is_a_persons = setter.name == IGNORE_MANAGER or review.role(setter) is Role.PERSON
    return bool(review.writer.deployer or (review.writer.verified and is_a_persons))
