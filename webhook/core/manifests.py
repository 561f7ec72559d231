"""The manifests that client-side deployers record on an object, such as kubectl's last-applied one."""

from collections.abc import Iterable

from webhook.core.fields import fields_of
from webhook.core.paths import select
from webhook.core.review import Review, once
from webhook.core.rules import Rule, Writer
from webhook.core.values import ABSENT, Json, annotation, equal, leaves, lookup
from webhook.core.walk import Field, Part
from webhook.core.writers import RequestType


@once
def recorded(review: Review, rule: Rule, obj: Json) -> dict[str, Json] | None:
    """Return a rule's fields as the writer has recorded them on the stored or the sent object."""
    manifest = review.manifest(obj)
    return (
        {field.address: field.sent for field in fields_of(review, rule, manifest, True)} if manifest else None
    )


def manifest_changed(review: Review) -> bool:
    key = review.writer.deployer.manifest_annotation if review.writer.deployer else None
    return key is not None and annotation(review.stored, key) != annotation(review.sent, key)


def changed_in_manifest(review: Review, field: Field) -> bool:
    """Whether the recorded manifest says something else about the field than it did before."""
    if not manifest_changed(review):
        return False
    was, now = recorded(review, field.rule, review.stored), recorded(review, field.rule, review.sent)
    if was is None or now is None:
        return False
    return not review.digests.same(was.get(field.address, ABSENT), now.get(field.address, ABSENT))


def shows_a_change(review: Review, field: Field) -> bool:
    """The same, also for a deployer that sends its whole manifest first and records it afterwards."""
    was = recorded(review, field.rule, review.stored) if review.writer.type is RequestType.REPLACE else None
    if was is None:
        return changed_in_manifest(review, field)
    declared = was.get(field.address, ABSENT)  # The write has defaults besides.
    return not {*leaves(declared)} <= {*leaves(field.sent)} or (
        review.digests.absent(declared) and not review.digests.absent(field.sent)
    )


def any_declares(review: Review, deployers: Iterable[Writer], part: Part) -> bool:
    """Whether the live value is that of a recorded manifest, or one of a deployer's own records."""
    at = part.live_at or ()
    for writer in deployers if int not in map(type, at) else ():
        manifest = review.manifest(review.stored, writer)
        if manifest and equal(lookup(manifest, at), part.live):
            return True
        domain = (writer.manifest_annotation or "").partition("/")[0]
        is_record = writer.marks and at[0] == "metadata" and str(at[-1]).startswith(f"{domain}/")
        if is_record and (manifest or _bears_marks(review.stored, writer)):
            return True
    return False


def _bears_marks(obj: Json, writer: Writer) -> bool:
    """A controller's own objects may have them from the object that they were made for."""
    owned = any(owner.get("controller") for owner in obj["metadata"].get("ownerReferences") or ())
    return not owned and all(select(obj, mark.steps) for mark in writer.marks)
