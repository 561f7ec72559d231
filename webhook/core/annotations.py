"""Writing fieldkeeper's own annotations and managedFields into the result."""

from collections.abc import Iterable

import orjson

from webhook.core.draft import Draft
from webhook.core.entries import in_order, listed, moves_back
from webhook.core.holds import (
    HELD,
    MAX_HELD_BYTES,
    NO_HOLDS,
    RELEASE,
    RESTORED,
    DamagedHolds,
    Holds,
    decode,
    encode,
)
from webhook.core.managed_fields import Manager, Owners, owned_part
from webhook.core.review import Operation, Review
from webhook.core.values import ABSENT, Json, annotation, metadata_map, same_content
from webhook.core.writers import RequestType

MAX_ANNOTATION_BYTES = 256 * 1024
"""The API server's limit on all of an object's annotations, keys and values together."""
_ETCD_BYTES = 1536 * 1024
"""etcd's default limit for a request."""


def annotated(obj: Json, key: str, text: str | None) -> Json:
    annotations = metadata_map(obj, "annotations")
    if annotations.get(key) == text:
        return obj
    draft = Draft(obj)
    if text is None and len(annotations) == 1:
        draft.put(("metadata", "annotations"), ABSENT)
    else:
        draft.put(("metadata", "annotations", key), ABSENT if text is None else text)
    return draft.root


def with_marks(review: Review, result: Json, owners: Owners, used: bool, released: Iterable[str]) -> Json:
    """Look after the release marks, and the holds that a restore has brought."""
    stored, writer = metadata_map(review.stored, "annotations"), review.writer
    if review.operation is Operation.CREATE:
        brought = metadata_map(result, "annotations").get(HELD, "")
        worth = review.rules.trusting and not writer.deployer and 0 < len(brought) <= MAX_HELD_BYTES
        result = annotated(result, RESTORED, _keyed(review, brought) if worth else None)
        return annotated(result, RELEASE, None)
    if RESTORED in stored:
        spent = writer.deployer or any(manager.applies for manager in owners)
        sent = annotation(result, RESTORED)
        result = annotated(result, RESTORED, None if spent or sent is None else _keyed(review, sent))
    # A mark lasts until a deployer's real write, also across a controller that wipes annotations.
    if RELEASE in stored and writer.deployer and (used or writer.type is not RequestType.BOOKKEEPING):
        result = annotated(result, RELEASE, None)
    elif RELEASE in stored and (writer.deployer or writer.verified):
        result = annotated(result, RELEASE, metadata_map(result, "annotations").get(RELEASE, stored[RELEASE]))
    if addresses := {address.removeprefix(".") for address in released}:
        marks = metadata_map(result, "annotations").get(RELEASE, "").splitlines()
        result = annotated(result, RELEASE, "\n".join(sorted(addresses.union(marks))))
    return result


def _keyed(review: Review, text: str) -> str | None:
    try:
        return encode(decode(text)[0].with_key(review.digests.keyed)) if review.digests.key else text
    except DamagedHolds:
        return None


def with_holds(review: Review, result: Json, holds: Holds, owners: Owners, needed: bool, real: bool) -> Json:
    """Store the owners, and the holds. Unless they are `needed`, those only go along with a `real` write."""
    text = None if review.was_ignored else annotation(review.stored, HELD)
    result = annotated(result, HELD, text)
    if not (real or needed):
        unchanged = with_owners(review, result, owners)
        if not _moves_version(review, unchanged, owners):
            return _as_seen(review, unchanged)
        holds = holds._replace(moved=f"{review.writer.manager} {review.sent.get('apiVersion')}")
    if holds.is_empty:
        return with_owners(review, annotated(result, HELD, None), owners)
    # Only where a deployer applies a held field must the holds outlast a restore.
    request, uid = review.request, (review.stored.get("metadata") or {}).get("uid", "")
    if request.old and (review.digests.salt != uid or any(hold.appliers for hold in holds.holds.values())):
        holds = holds._replace(origin=f"{request.namespace}/{request.name}/{review.digests.salt}")
    result = with_owners(review, annotated(result, HELD, "?"), owners)
    if holds.holds or holds.replicas:
        holds, result = _seen(review, holds, result, real)
    return annotated(result, HELD, encode(holds))


def is_real(review: Review, result: Json, owners: Owners) -> bool:
    """Whether the write changes the object. What nobody owns, the API server fills in again afterwards."""
    before = review.managed.before
    if review.was_ignored or review.is_undone(result):
        return review.was_ignored
    if RESTORED in metadata_map(review.stored, "annotations").keys() - metadata_map(result, "annotations"):
        return True
    nodes = [*before.values(), *owners.values()]
    was, now = (
        _content(review, owned_part(obj, nodes, nodes) if before else obj) for obj in (review.stored, result)
    )
    return bool(was != now)


def _content(review: Review, obj: Json) -> Json:
    """Leave out the webhook's record, and the deployer's."""
    deployer = review.writer.deployer
    records = (HELD, (deployer and deployer.manifest_annotation) or HELD)
    annotations = {k: v for k, v in metadata_map(obj, "annotations").items() if not k.startswith(records)}
    return obj | {"status": None, "metadata": [metadata_map(obj, "labels"), annotations]}


def _moves_version(review: Review, result: Json, owners: Owners) -> bool:
    """Flux applies only if its dry run shows a difference, and an entry's new API version is none."""
    entries = result["metadata"].get("managedFields")
    undone = review.applies and owners == review.managed.before != review.managed.sent
    return undone and entries != review.stored["metadata"].get("managedFields") and review.is_undone(result)


def _seen(review: Review, holds: Holds, result: Json, real: bool) -> tuple[Holds, Json]:
    """Record how far the webhook has seen the deployers write, by the times in their entries.

    A new time is a difference to Flux and to kapp. So a write that changes nothing keeps the last one. So
    does the same write again, which a later webhook must have undone.
    """
    stored, write = review.holds, review.holds.write
    if real and review.is_deploy:
        write = review.digests.of([_content(review, review.stored), _content(review, result)])
    if write == stored.write:
        result = _as_seen(review, result)
    entries = result["metadata"].get("managedFields") or ()
    seen = max([stored.seen, *(e.get("time") or "" for e in entries if review.is_deployers(_manager(e)))])
    # An upgrade is over by the next day.
    inherited = stored.inherited and seen[:10] == stored.seen[:10]
    inherited = inherited or bool(seen and not stored.seen and (stored.holds or stored.replicas))
    return holds._replace(seen=seen, write=seen and write, inherited=inherited), result


def _as_seen(review: Review, result: Json) -> Json:
    """Set the deployers' times back to what the holds have seen, unless those have missed a write."""
    seen, entries = review.holds.seen, result["metadata"].get("managedFields") or ()
    later = [e for e in entries if "" < seen < (e.get("time") or "") and review.is_deployers(_manager(e))]
    if not later or review.missed():
        return result
    entries = in_order(entry | {"time": seen} if entry in later else entry for entry in entries)
    return result | {"metadata": result["metadata"] | {"managedFields": entries}}


def _manager(entry: Json) -> Manager:
    return Manager(entry.get("manager", ""), entry.get("operation", ""), entry.get("subresource", ""))


def with_owners(review: Review, result: Json, owners: Owners) -> Json:
    """Return the result with its managedFields. Their form depends on whether anything else is stored."""
    managed, untouched = review.managed, result is review.sent and review.holds is NO_HOLDS
    undone = owners == managed.before and same_content(review.stored, result)
    if undone and moves_back(managed):
        entries = list(managed.stored_entries.values())
    elif owners == managed.sent and (untouched or not managed.before):
        return result
    else:
        entries = listed(managed, owners, review.sent.get("apiVersion", ""), undone)
    if entries == (result["metadata"].get("managedFields") or []):
        return result
    return result | {"metadata": result["metadata"] | {"managedFields": entries}}


def has_room(review: Review, result: Json) -> bool:
    annotations = metadata_map(result, "annotations")
    held, stored = annotations.get(HELD), metadata_map(review.stored, "annotations").get(HELD, "")
    if held is None or result is review.sent:
        return annotations is metadata_map(review.sent, "annotations") or annotations_fit(annotations)
    if held == stored and same_content(review.stored, result):
        return True
    # Holds that are stored stay, though a release may have more to say of each.
    if len(held.encode()) > MAX_HELD_BYTES and len(decode(held)[0].holds) > len(review.holds.holds):
        return False
    return annotations_fit(annotations) and not _is_near_etcds_limit(review, result)


def annotations_fit(annotations: dict[str, str]) -> bool:
    return len("".join([*annotations, *annotations.values()]).encode()) <= MAX_ANNOTATION_BYTES


def _is_near_etcds_limit(review: Review, result: Json) -> bool:
    """A custom resource is stored as JSON, so a larger one is refused anyway, or the limit is raised."""
    if len(orjson.dumps(result)) <= _ETCD_BYTES - 4 * MAX_HELD_BYTES:
        return False
    content = result | {"metadata": None}
    return review.digests.built_in or len(orjson.dumps(content)) <= _ETCD_BYTES + 4 * MAX_HELD_BYTES
