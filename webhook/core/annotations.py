"""Public names for writing fieldkeeper's own annotations into the result."""

from webhook.core._record import (
    MAX_ANNOTATION_BYTES,
    _complete,
    annotate,
    annotations_fit,
    carry_release_mark,
    refuse_false_holds,
    store,
)
from webhook.core.notes import note
from webhook.core.policy import Rule
from webhook.core.write import Write, only_drops_holds

__all__ = [
    "MAX_ANNOTATION_BYTES",
    "annotate",
    "annotations_fit",
    "carry_release_mark",
    "only_drops_holds",
    "refuse_false_holds",
    "store_holds",
]


def store_holds(write: Write, holding: list[Rule]) -> None:
    store(write, note(write, holding))
    if write.sight or write.removed:
        _complete(write, write.holds.doubted)
