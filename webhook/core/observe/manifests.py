"""What deployers have recorded on the stored object, for where managedFields does not tell."""

from collections.abc import Iterable

import orjson

from webhook.core.paths import select
from webhook.core.policy import Writer
from webhook.core.units import Field
from webhook.core.values import Json, equal, lookup
from webhook.core.write import Write


def _recorded(write: Write, writer: Writer) -> Json:
    """Return a deployer's manifest, unless it is another object's: annotations get copied."""
    try:
        manifest = orjson.loads(write.old_annotations.get(writer.manifest_annotation or "", "null"))
    except orjson.JSONDecodeError:
        return None
    own = all(lookup(manifest, at) == lookup(write.old, at) for at in (("kind",), ("metadata", "name")))
    return manifest if own else None


def declares(write: Write, writers: Iterable[Writer], field: Field) -> bool:
    """Whether the stored value is that of a recorded manifest, or one of the deployer's own records."""
    at = field.old_at or ()
    for writer in writers if int not in map(type, at) else ():
        if not writer.manifest_annotation:
            continue
        manifest = _recorded(write, writer)
        if manifest and equal(lookup(manifest, at), field.old):
            return True
        domain = writer.manifest_annotation.partition("/")[0]
        is_record = writer.marks and at[0] == "metadata" and str(at[-1]).startswith(f"{domain}/")
        if is_record and (manifest or _bears_marks(write, writer)):
            return True
    return False


def _bears_marks(write: Write, writer: Writer) -> bool:
    """A controller's own objects may have them from the object that they were made for."""
    owners = write.old["metadata"].get("ownerReferences") or ()
    marked = all(select(write.old, mark.steps) for mark in writer.marks)
    return marked and not any(owner.get("controller") for owner in owners)
