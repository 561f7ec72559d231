"""Writing fieldkeeper's own annotations into the result."""

from webhook.core.decision import Cause
from webhook.core.draft import Draft
from webhook.core.holds import HELD, RELEASE, encode
from webhook.core.identity import Style, same_content
from webhook.core.notes import note
from webhook.core.policy import Rule
from webhook.core.values import ABSENT, metadata_map
from webhook.core.write import Write

MAX_ANNOTATION_BYTES = 256 * 1024
"""The API server's limit on all of an object's annotations, keys and values together."""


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


def store_holds(write: Write, holding: list[Rule]) -> None:
    if write.edited and not write.ended and not write.renewed and write.undone and _all_kept(write):
        return
    stored = write.old_annotations.get(HELD)
    holds = note(write, holding)
    if holds == write.holds.by_address:
        return annotate(write, HELD, stored if holds else None)
    annotate(write, HELD, stored)
    # Void holds are swept along with a real write, and are never the cause of one.
    if write.ended or write.renewed or not write.undone:
        annotate(write, HELD, encode(holds))


def _all_kept(write: Write) -> bool:
    """Whether each hold, or the list that it is in, has just proved its worth."""
    held = write.holds.by_address
    return bool(held) and all(at in write.kept or at.rpartition("[")[0] in write.kept for at in held)


def refuse_false_holds(write: Write) -> None:
    if write.unguarded or write.new_annotations.get(HELD) != write.old_annotations.get(HELD):
        annotate(write, HELD, None)


def only_drops_holds(write: Write) -> bool:
    rest = {key: text for key, text in write.old_annotations.items() if key not in (HELD, RELEASE)}
    return write.new_annotations == rest and same_content(write.old, write.new, ("labels",))


def carry_release_mark(write: Write) -> None:
    """The mark lasts until a deployer's real write, also across a controller that wipes annotations."""
    used = Cause.RELEASED in write.ended.values()
    if write.who.deployer and (write.who.style is not Style.ECHO or used):
        annotate(write, RELEASE, None)
    elif RELEASE not in write.new_annotations and write.who.names:
        annotate(write, RELEASE, write.old_annotations[RELEASE])
