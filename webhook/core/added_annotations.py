"""The annotations that a controller adds as it writes a held field, such as the count to wake up with.

Without them the controller could not undo its own write, so they last as long as the hold.
"""

from webhook.core.holds import Hold
from webhook.core.intent import is_a_persons
from webhook.core.managed_fields import Manager, annotation_steps, owners_at, subtree
from webhook.core.review import Review
from webhook.core.values import ABSENT, metadata_map
from webhook.core.verdict import Edit, Verdict
from webhook.core.walk import Field, Part

_MAX_ANNOTATIONS = 8


def added_with(review: Review, field: Field, hold: Hold) -> tuple[str, ...]:
    """Return those of a controller's write and its earlier ones. A preset names what it keeps."""
    was, now = (metadata_map(obj, "annotations") for obj in (review.stored, review.sent))
    if field.rule.known:
        return ()
    earlier = [key for key in hold.annotations if key in now]
    return _limited([*earlier, *(key for key in now if key not in was)])


def owned_annotations(review: Review, manager: Manager) -> tuple[str, ...]:
    fields, keys = review.managed.before[manager], metadata_map(review.stored, "annotations")
    return _limited([key for key in keys if subtree(fields, annotation_steps(key)) is not None])


def _limited(keys: list[str]) -> tuple[str, ...]:
    return tuple(key for key in dict.fromkeys(keys) if not key.startswith("fieldkeeper.io/"))[
        :_MAX_ANNOTATIONS
    ]


def with_annotations(review: Review, verdict: Verdict) -> Verdict:
    """Put back those that a deploy drops. One that a deployer has declared since is Git's to remove."""
    hold = verdict.hold
    if not (hold and hold.annotations):
        return verdict
    annotations = Part(review.stored, review.sent, (), ()).child("metadata").child("annotations")
    edits = []
    for key in hold.annotations:
        part, owners = annotations.child(key), owners_at(review.managed.before, annotation_steps(key))
        is_gits = any(map(review.is_deployers, owners)) and not is_a_persons(review, hold)
        if part.sent is ABSENT and part.live is not ABSENT and not is_gits:
            path = review.managed.locate(review.stored, part.live_at or ())
            edits.append(Edit(part._replace(path=path), part.live))
    return verdict._replace(edits=(*verdict.edits, *edits))
