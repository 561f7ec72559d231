"""Record: fieldkeeper's own annotations. No other stage changes them."""

import orjson

from webhook.core.cases import Act, Occasion, Selection, Verdict
from webhook.core.decision import Cause
from webhook.core.draft import Draft
from webhook.core.holds import (
    HELD,
    NO_HOLDS,
    RELEASE,
    RESTORED,
    VERSION,
    Annex,
    DamagedHolds,
    Hold,
    decode,
    encode,
)
from webhook.core.identity import Style, same_content
from webhook.core.values import ABSENT, canonical, metadata_map
from webhook.core.write import Write

MAX_ANNOTATION_BYTES = 256 * 1024
"""The API server's limit on all of an object's annotations, keys and values together."""
MAX_HELD_BYTES = 16 * 1024
"""Of the holds of one object. What they take is missing for a write that the webhook does not see."""
_ETCD_BYTES = 1536 * 1024
"""etcd's default limit for a request."""


def record(write: Write, selection: Selection, verdicts: list[Verdict], fates: list[Verdict] | None) -> None:
    occasion = write.occasion if selection.annotating else None
    holds = holds_of(write, fates) if fates else {}
    if occasion is Occasion.CREATE:
        brought = write.new_annotations.get(HELD) if selection.holding and not write.who.deployer else None
        annotate(write, HELD, encode({}, (), Annex(replicas=write.replicas)))
        annotate(write, RELEASE, None)
        annotate(write, RESTORED, brought if brought and len(brought) <= MAX_HELD_BYTES else None)
    elif occasion is Occasion.DAMAGED and holds:
        # With damaged holds nothing is kept. The controller's next change starts them afresh.
        annotate(write, HELD, encode(holds, (), _annex(write)))
    elif occasion is Occasion.UPDATE and (selection.holding or fates):
        if fates is not None:
            store(write, holds)
    elif selection.guarded:
        refuse_false_holds(write)
    if selection.guarded and write.doubted is not None:
        stored = write.holds.annex
        if (
            write.doubted
            or write.holds.doubted
            or write.sight
            or write.removed
            or stored.targets
            or stored.removed
            or stored.replicas
            # A first count is never the cause of a write.
            or (write.replicas and not write.undone)
        ):
            _complete(write, write.doubted)
    if occasion is Occasion.UPDATE:
        if RESTORED in write.old_annotations and (write.who.deployer or _has_applier(write)):
            annotate(write, RESTORED, None)
        if RELEASE in write.old_annotations:
            carry_release_mark(write)
        if verdicts and (freed := [v.case.unit.address for v in verdicts if v.act is Act.RELEASE]):
            marked = metadata_map(write.result, "annotations").get(RELEASE, "").splitlines()
            annotate(write, RELEASE, "\n".join(sorted({*marked, *(at.removeprefix(".") for at in freed)})))
        if (
            write.edited
            and write.who.style is Style.APPLY
            and write.ownership.moves_on()
            and write.undone
            and not write.unguarded
        ):
            _show_move(write)


def _show_move(write: Write) -> None:
    """Flux applies only if its dry run shows a difference, and an entry's new API version is none."""
    document = orjson.loads(write.old_annotations.get(HELD) or canonical({"v": VERSION, "holds": {}}))
    moved = f"{write.who.manager} {write.new.get('apiVersion')}"
    annotate(write, HELD, canonical(document | {"moved": moved}).decode())


def holds_of(write: Write, fates: list[Verdict]) -> dict[str, Hold]:
    """Each is addressed anew, as elements may have moved or changed."""
    holds = {}
    for case, act, _, new, _ in fates:
        if new:
            stored = write.digests.of(write.written(case.unit, write.result))
            holds[case.unit.next_address] = Hold(new.of, stored, *new[2:])
        elif case.hold and act is not Act.END:
            holds[case.unit.next_address] = case.hold
    return holds


def store(write: Write, holds: dict[str, Hold]) -> None:
    stored = write.old_annotations.get(HELD)
    if holds == write.holds.by_address:
        return annotate(write, HELD, stored if holds else None)
    annotate(write, HELD, stored)
    # Void holds are swept along with a real write, and are never the cause of one.
    if write.ended or write.renewed or not write.undone:
        annotate(write, HELD, encode(holds, write.doubted or (), _annex(write)))


def _has_applier(write: Write) -> bool:
    return "Apply" in [manager.operation for manager in write.ownership.after]


def _annex(write: Write) -> Annex:
    sight, targets = write.sight, write.holds.annex.targets
    if sight:
        woken = sight.fresh is not None and not same_content(write.old, write.result, ())
        targets = sight.fresh or {} if woken else sight.known
    # Only where a deployer may own the controller's values must the holds outlast a restore.
    owed = _has_applier(write) or write.salt != write.old.get("metadata", {}).get("uid", "")
    origin = f"{write.place}/{write.salt}" if owed and write.request.old is not None else ""
    return Annex(origin, targets, write.nudged and bool(targets), write.removed, write.replicas)


def _complete(write: Write, doubted: frozenset[str]) -> None:
    """Put what is not about one unit beside the holds. Their origin alone is not worth a write."""
    try:
        holds = decode(metadata_map(write.result, "annotations").get(HELD))
    except DamagedHolds:
        holds = NO_HOLDS
    annex = _annex(write)
    if holds.doubted == doubted and holds.annex[1:] == annex[1:]:
        return
    stored = write.holds
    if (holds.by_address, doubted, annex[1:]) == (stored.by_address, stored.doubted, stored.annex[1:]):
        annex = stored.annex
    annotate(write, HELD, encode(holds.by_address, doubted, annex))


def fits(write: Write) -> bool:
    annotations = metadata_map(write.result, "annotations")
    held = annotations.get(HELD)
    if held is None:
        return annotations is write.new_annotations or annotations_fit(annotations)
    stored = write.old_annotations.get(HELD, "")
    if held == stored and write.undone:
        return True
    # Holds that were stored over the budget stay, and grow only by their origin.
    origin = 0 if write.holds.annex.origin else len(f'"origin":"{write.place}/{write.salt}",')
    if held != stored and len(held.encode()) > max(MAX_HELD_BYTES, len(stored.encode()) + origin):
        return False
    return annotations_fit(annotations) and not _is_near_etcds_limit(write)


def _is_near_etcds_limit(write: Write) -> bool:
    """A custom resource is stored as JSON, so a larger one is refused anyway, or the limit is raised."""
    if len(orjson.dumps(write.result)) <= _ETCD_BYTES - 4 * MAX_HELD_BYTES:
        return False
    return (
        write.built_in
        or len(orjson.dumps(write.result | {"metadata": None})) <= _ETCD_BYTES + 4 * MAX_HELD_BYTES
    )


def annotate(write: Write, key: str, text: str | None) -> None:
    annotations = metadata_map(write.result, "annotations")
    if annotations.get(key) != text:
        draft = Draft(write.result)
        if text is None and len(annotations) == 1:
            draft.put(("metadata", "annotations"), ABSENT)
        else:
            draft.put(("metadata", "annotations", key), ABSENT if text is None else text)
        write.result = draft.root


def annotations_fit(annotations: dict[str, str]) -> bool:
    return len("".join([*annotations, *annotations.values()]).encode()) <= MAX_ANNOTATION_BYTES


def refuse_false_holds(write: Write) -> None:
    if write.unguarded or write.new_annotations.get(HELD) != write.old_annotations.get(HELD):
        annotate(write, HELD, None)


def carry_release_mark(write: Write) -> None:
    """The mark lasts until a deployer's real write, also across a controller that wipes annotations."""
    used = Cause.RELEASED in write.ended.values()
    if write.who.deployer and (write.who.style is not Style.ECHO or used):
        annotate(write, RELEASE, None)
    elif RELEASE not in write.new_annotations and (write.who.deployer or write.who.verified):
        annotate(write, RELEASE, write.old_annotations[RELEASE])
